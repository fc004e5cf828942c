// The L1 solvers, SparseLstd, and the parts from which Python searches for its settings.
#include "common.hpp"

namespace kerneltd::python {
namespace {

/// A C-ordered square array as a column-major matrix: its transpose, with no copy.
Eigen::Map<const Matrix> transposed_square(const char* name, const Array<double>& array) {
  if (array.ndim() != 2 || array.shape(0) != array.shape(1)) {
    refuse(name, " has shape ", std::string(py::str(array.attr("shape"))), ", but must be square");
  }
  require_count((std::string("the size of ") + name).c_str(), array.shape(0), 1, kMaxSize + 1);
  return {array.data(), array.shape(0), array.shape(0)};
}

Vector checked_vector(const char* name, const Array<double>& array, Index size) {
  if (array.ndim() != 1) refuse(name, " has ", array.ndim(), " dimensions, but must have 1");
  const Eigen::Map<const Vector> vector(array.data(), array.size());
  require_vector(name, vector, size);
  return vector;
}

using OptionalArray = std::optional<Array<double>>;

/// What the two Lasso classes share: the penalty's shape, the last report, and a lock.
struct LassoHost {
  LassoHost(Index size, const OptionalArray& scales, bool intercept) : shape(size) {
    if (scales) shape.scales = checked_vector("scales", *scales, size);
    require_scales(shape.scales, size);
    shape.intercept = intercept;
  }

  template <class Solver, class Solve>
  Vector run(Solver& solver, double l1, double l2, const Stopping& stopping,
             const OptionalArray& start, const Solve& solve) {
    const std::unique_lock lock(exclusive);
    Penalty penalty = shape;
    penalty.l1 = l1;
    penalty.l2 = l2;
    require_settings(penalty, stopping);
    if (start) solver.start_from(checked_vector("start", *start, solver.size()));
    report = run_batch(1, [&](auto& how) { return solve(penalty, how.poll); });
    if (!report.converged) warn(stopping);
    return solver.weights();
  }

  void warn(const Stopping& stopping) const {
    std::ostringstream message;
    message << "stopped after " << report.iterations << " sweeps at a KKT residual of "
            << report.residual << " (tol is " << stopping.tolerance
            << "); raise max_iter or tol, or check that the objective is bounded below";
    const auto category = py::module_::import("sklearn.exceptions").attr("ConvergenceWarning");
    if (PyErr_WarnEx(category.ptr(), message.str().c_str(), 1) != 0) throw py::error_already_set();
  }

  Penalty shape;
  SolveReport report;
  Exclusive exclusive;
};

struct GramLasso : LassoHost {
  GramLasso(const Array<double>& matrix, const Array<double>& vector, const OptionalArray& scales,
            bool intercept, bool check_input)
      : LassoHost(transposed_square("gram", matrix).rows(), scales, intercept),
        owner(matrix),
        gram(transposed_square("gram", owner)),
        linear(checked_vector("linear", vector, gram.rows())),
        solver(gram.rows()) {
    if (check_input) require_symmetric("gram", gram);
  }

  Vector solve(double l1, double l2, double tol, Index max_iter, const OptionalArray& start) {
    const Stopping stopping{tol, max_iter};
    return run(solver, l1, l2, stopping, start, [&](const Penalty& penalty, const Poll& poll) {
      return solver.solve(gram, linear, penalty, stopping, poll);
    });
  }

  double largest_l1() const { return largest_useful_l1(gram, linear, shape); }

  Array<double> owner;
  Eigen::Map<const Matrix> gram;
  Vector linear;
  CoordinateDescent solver;
};

struct SumsLasso : LassoHost {
  SumsLasso(const Array<double>& covariance, const Array<double>& a, const Array<double>& b,
            const OptionalArray& scales, bool intercept)
      : LassoHost(transposed_square("covariance", covariance).rows(), scales, intercept),
        solver(shape.scales.size()) {
    const auto symmetric = transposed_square("covariance", covariance);
    const Matrix matrix = transposed_square("a", a).transpose();
    const Vector vector = checked_vector("b", b, solver.size());
    require_symmetric("covariance", symmetric);
    require_finite("a", matrix);
    run_batch(1, [&](auto& how) { solver.assign(symmetric, matrix, vector, how.poll); });
  }

  Vector solve(double l1, double l2, double tol, Index max_iter, const OptionalArray& start) {
    const Stopping stopping{tol, max_iter};
    return run(solver, l1, l2, stopping, start, [&](const Penalty& penalty, const Poll& poll) {
      return solver.solve(penalty, 0, stopping, poll);
    });
  }

  void add(const Array<double>& features, const Array<double>& difference, double reward) {
    const Vector rewards = Vector::Constant(1, reward);
    require_finite("reward", rewards);
    const std::unique_lock lock(exclusive);
    solver.add(checked_vector("features", features, solver.size()),
               checked_vector("difference", difference, solver.size()), rewards);
  }

  double largest_l1() {
    const std::unique_lock lock(exclusive);
    return solver.largest_l1(shape);
  }

  NestedLasso solver;
};

constexpr const char* kSolveDoc = R"(The minimising weights, starting from the last solve's.

Args:
    l1: The L1 penalty.
    l2: The ridge.
    tol: Stop at this KKT residual relative to `l1` (to the largest linear term if `l1` is 0), or
        at the rounding error of the gradient if that is larger.
    max_iter: The most sweeps. Reaching it issues a `ConvergenceWarning`.
    start: Weights to start from instead.
)";

template <class Host>
py::class_<Host> bind_lasso(py::module_& module, const char* name, const char* doc) {
  return bind_class<Host>(module, name, doc)
      .def("solve", &Host::solve, "l1"_a, "l2"_a = 0.0, "tol"_a = Stopping{}.tolerance,
           "max_iter"_a = Stopping{}.max_iterations, "start"_a = py::none(), kSolveDoc)
      .def_property_readonly("largest_l1", &Host::largest_l1,
                             "The smallest `l1` at which every penalised weight is zero.")
      .def_property_readonly(
          "iterations", [](const Host& host) { return host.report.iterations; },
          "The sweeps that the last solve took.")
      .def_property_readonly(
          "residual", [](const Host& host) { return host.report.residual; },
          "The last solve's KKT residual, on the scale of `tol`.");
}

void bind_lassos(py::module_& module) {
  using Floats = const Array<double>&;
  bind_lasso<GramLasso>(module, "CoordinateDescent",
                        R"(Minimises `w'Gw/2 - q'w + l1 |S w|_1 + l2 |S w|^2 / 2`.

Args:
    gram: `G`, `(n, n)`, positive semidefinite and possibly singular. A C-ordered float64 array is
        not copied, and must not change while the solver is in use.
    linear: `q`, `(n,)`.
    scales: The positive diagonal of `S`; ones by default.
    intercept: Whether weight 0 goes unpenalised.
    check_input: Whether to check that `gram` is finite and symmetric. That reads all of it, which
        can take longer than a sparse solve.
)")
      .def(py::init<Floats, Floats, const OptionalArray&, bool, bool>(), "gram"_a, "linear"_a,
           py::kw_only(), "scales"_a = py::none(), "intercept"_a = false, "check_input"_a = true);

  bind_lasso<SumsLasso>(module, "NestedLasso",
                        R"(Minimises `(b - A w)' C^+ (b - A w) / 2 + l1 |S w|_1 + l2 |S w|^2 / 2`.

Args:
    covariance: `C = sum phi phi'`, `(n, n)`, possibly singular. Zeros start with no data.
    a: `A = sum phi (phi - gamma phi_next)'`, `(n, n)`.
    b: `b = sum phi r`, `(n,)`.
    scales: The positive diagonal of `S`; ones by default.
    intercept: Whether weight 0 goes unpenalised.
)")
      .def(py::init<Floats, Floats, Floats, const OptionalArray&, bool>(), "covariance"_a, "a"_a,
           "b"_a, py::kw_only(), "scales"_a = py::none(), "intercept"_a = false)
      .def("add", &SumsLasso::add, "features"_a, "difference"_a, "reward"_a,
           "Adds a transition in O(n^2). `difference` is `features - gamma * next_features`.");
}

/// A solver tied to sums that no longer change.
struct SparsePath {
  const SparseStatistics& sums;
  SparseSolver solver;
};

void bind_sparse_search(py::module_& module) {
  bind_class<SparseStatistics>(module, "SparseStatistics")
      .def(py::init<Index, Index, double, bool>())
      .def("emptied", &SparseStatistics::emptied)
      .def("merge", &SparseStatistics::merge)
      .def("subtract_from", &SparseStatistics::subtract_from)
      .def("add", [](SparseStatistics& sums, const py::handle& data) {
        const Log log(data);
        log.view().validate(sums.basis().columns(), sums.signals());
        run_batch(1, [&](auto& how) {
          for_each_piece(log.view(), [&](const TransitionsView& piece) { sums.add(piece, how); });
        });
      });

  bind_class<SparsePath>(module, "SparsePath")
      .def(py::init(
               [](const SparseStatistics& sums, SparseMethod method, double l2, bool standardize) {
                 return SparsePath{sums, {sums, method, l2, standardize}};
               }),
           py::keep_alive<1, 2>())
      .def("largest_l1",
           [](SparsePath& path, Index signal) {
             return run_batch(
                 1, [&](auto& how) { return path.solver.largest_l1(path.sums, signal, how.poll); });
           })
      .def("solve", [](SparsePath& path, Index signal, double l1, bool refit) {
        Vector penalised(1 + path.sums.basis().columns()), refitted;
        const bool converged = run_batch(1, [&](auto& how) {
          const bool reached = path.solver.solve(path.sums, signal, l1, penalised, how.poll);
          refitted = penalised;
          if (refit) path.solver.refit(path.sums, signal, refitted, how.poll);
          return reached;
        });
        return std::tuple(penalised, refitted, converged);
      });
}

}  // namespace

void bind_sparse(py::module_& module) {
  py::enum_<SparseMethod>(module, "SparseMethod", py::module_local())
      .value("nested", SparseMethod::Nested)
      .value("fixed_point", SparseMethod::FixedPoint);
  bind_lassos(module);
  bind_sparse_search(module);

  using Options = SparseLstd::Options;
  bind_options<Options>(module, "SparseOptions")
      .def_readwrite("columns", &Options::columns)
      .def_readwrite("signals", &Options::signals)
      .def_readwrite("gamma", &Options::gamma)
      .def_readwrite("signal_l1", &Options::signal_l1)
      .def_readwrite("l2", &Options::l2)
      .def_readwrite("method", &Options::method)
      .def_readwrite("refit", &Options::refit)
      .def_readwrite("standardize", &Options::standardize)
      .def_readwrite("fit_intercept", &Options::fit_intercept)
      .def_readwrite("sample_rows", &Options::sample_rows);

  bind_model<SparseLstd, Learner>(module)
      .def(py::init<const Options&>())
      .def("options", [](const SparseLstd& self) { return self.options(); })
      .def("with_options", &SparseLstd::with_options)
      .def("converged", [](const SparseLstd& self) {
        return run_batch(1, [&](auto& how) { return self.converged(how); });
      });
}

}  // namespace kerneltd::python
