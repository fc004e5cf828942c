// The numerics behind the search for settings and the action-value estimators.
#include <kerneltd/features/metric_gradient.hpp>
#include <kerneltd/features/placement.hpp>
#include <kerneltd/td/action_statistics.hpp>
#include <kerneltd/td/returns.hpp>

#include "common.hpp"

namespace kerneltd::python {

static Centers centers_of(const Kernel& kernel, const Matrix& points) {
  return Centers(kernel, points.cols(), points);
}

static Matrix sums(const Basis& basis, const py::handle& data, double gamma, double trace_decay) {
  const Log log(data);
  require_size("states", log.view().columns, basis.columns(), "columns");
  Traces traces(basis.size(), basis.columns(), gamma * trace_decay);
  return run_batch(1, [&](auto& how) {
    const Discounting discounting{gamma, trace_decay};
    return Batch(log.view(), discounting.rows(log.view()), basis, &traces).sum(how);
  });
}

static RowMatrix predict(const Basis& basis, const MatrixView& weights,
                         const RowMatrixView& states) {
  require_size("weights", weights.rows(), basis.size(), "rows");
  require_size("states", states.cols(), basis.columns(), "columns");
  RowMatrix values(states.rows(), weights.cols());
  run_batch(
      1, [&](auto& how) { basis.predict(weights, states.transpose(), values.transpose(), how); });
  return values;
}

static Matrix sum_by_group(const Basis& basis, const RowMatrixView& states,
                           const MatrixView& factors, const IndexVector& groups, Index count) {
  require_size("states", states.cols(), basis.columns(), "columns");
  require_size("factors", factors.rows(), states.rows());
  require_size("groups", groups.size(), states.rows());
  for (const Index group : groups) require_index("a group", group, count);
  return run_batch(1, [&](auto& how) {
    return basis.sum_by_group(states.transpose(), factors, groups, count, how);
  });
}

/// (matrix + l2 penalty)^-1 rhs, for weights on `basis`.
static Matrix solve(const Basis& basis, const MatrixView& matrix, const MatrixView& penalty,
                    double l2, const Matrix& rhs) {
  for (const Index size :
       {matrix.rows(), matrix.cols(), penalty.rows(), penalty.cols(), rhs.rows()}) {
    require_size("the system", size, basis.size());
  }
  return run_batch(1, [&](auto& how) {
    return solve_system(matrix + l2 * penalty, basis.intercepts(), rhs, how);
  });
}

static Vector discounts(const py::handle& data, double gamma) {
  const Log log(data);
  const auto discount = [&](Index t) { return Discounting{gamma}.discount(log.view()[t]); };
  return Vector::NullaryExpr(log.view().rows, discount);
}

static Array<std::int64_t> sample_rows(const py::handle& data, Index capacity, Index run_rows) {
  const Log log(data);
  Reservoir reservoir(capacity, log.view().columns, log.view().signals, 1, run_rows);
  reservoir.offer(log.view(), 0);
  const std::vector<std::int64_t> steps = reservoir.contents().steps;
  return Array<std::int64_t>(Index(steps.size()), steps.data());
}

static void bind_bases(py::module_& module) {
  bind_class<Basis>(module, "Basis")
      .def_property_readonly("size", &Basis::size)
      .def_property_readonly("head", &Basis::head)
      .def_property_readonly("intercepts", &Basis::intercepts)
      .def("penalty", &Basis::penalty)
      .def("sums", sums)
      .def("predict", predict)
      .def("sum_by_group", sum_by_group)
      .def("solve", solve);
  bind_class<LinearBasis, Basis>(module, "LinearBasis").def(py::init<Index, bool>());
  bind_class<KernelBasis, Basis>(module, "KernelBasis")
      .def(
          py::init([](const Kernel& kernel, const Matrix& points, bool intercept, RidgeNorm ridge) {
            return KernelBasis(centers_of(kernel, points), intercept, ridge);
          }));
  bind_class<ActionBasis, Basis>(module, "ActionBasis")
      .def(py::init<const Basis&, Index, double, Index>(), py::keep_alive<1, 2>())
      .def("by_action", &ActionBasis::by_action);

  bind_class<ActionStatistics>(module, "ActionStatistics")
      .def(py::init([](const ActionBasis& basis, const py::handle& data, double gamma,
                       bool keep_features, Index threads) {
             const Log log(data);
             const auto actions = data.attr("actions").cast<IndexVector>();
             return run_batch(threads, [&](auto& how) {
               return ActionStatistics(basis, log.view(), actions, gamma, keep_features, how);
             });
           }),
           py::keep_alive<1, 2>())
      .def("sums", [](const ActionStatistics& self) { return self.sums(); })
      .def("set_policy",
           [](ActionStatistics& self, const RowMatrixView& policy, Index threads) {
             run_batch(threads, [&](auto& how) { self.set_policy(policy, how); });
           })
      .def("next_values", [](const ActionStatistics& self, const Matrix& weights, Index threads) {
        return run_batch(threads, [&](auto& how) { return self.next_values(weights, how); });
      });
}

/// The closure of a whole log, for fits that Python solves itself.
struct LogClosure {
  Closure closure;
  Extent bounds;

  /// Only the first `state_columns` are states. The others are an ActionBasis's probabilities.
  static LogClosure of(const py::handle& data, double gamma, double trace_decay,
                       Index state_columns) {
    const Log log(data);
    const TransitionsView& view = log.view();
    const Discounting discounting{gamma, trace_decay};
    History history{{Safeguard::kSampleRows, view.columns, view.signals, 1}};
    OpenEnds ends(view.columns, view.signals, discounting);
    history.record(view);
    ends.observe(view, 0);
    for (Index c = std::max<Index>(0, state_columns); c < view.columns; ++c) {
      for (const double probability : {0, 1}) ends.states.include(c, probability);
    }
    return {{history, ends, discounting}, ends.values};
  }

  const Closure& on(const Basis& basis, Index weights) const {
    require_size("the basis", basis.columns(), closure.columns(), "columns");
    require_size("adjoint", weights, basis.size());
    return closure;
  }
};

static void bind_closure(py::module_& module) {
  bind_class<Reliance>(module, "Reliance")
      .def_property_readonly("is_unsafe", &Reliance::is_unsafe)
      .def_property_readonly("is_wild", &Reliance::is_wild);
  bind_class<LogClosure>(module, "Closure")
      .def(py::init(&LogClosure::of))
      .def_readonly("bounds", &LogClosure::bounds)
      .def("mean_features",
           [](const LogClosure& self, const Basis& basis) {
             return run_batch(1, [&](auto& how) {
               return self.on(basis, basis.size()).mean_features(basis, how);
             });
           })
      .def("reliance",
           [](const LogClosure& self, const Basis& basis, const Vector& adjoint) {
             return run_batch(1, [&](auto& how) {
               return self.on(basis, adjoint.size()).reliance(basis, adjoint, how);
             });
           })
      .def("prior", [](const LogClosure& self, const Basis& basis, const Vector& adjoint,
                       const Reliance& reliance, double l2) {
        return run_batch(1, [&](auto& how) {
          return self.on(basis, adjoint.size()).prior(basis, basis, adjoint, reliance, l2, how);
        });
      });
}

void bind_search(py::module_& module) {
  bind_bases(module);
  bind_closure(module);
  module.def("discounts", discounts);
  module.def("sample_rows", sample_rows);
  module.def("sum_ahead", sum_ahead);
  module.def(
      "spread_centers", [](const Kernel& kernel, const Matrix& candidates,
                           const VectorView& priorities, const RowMatrixView& taken, Index count) {
        return run_batch(1, [&](auto& how) {
          return spread_centers(centers_of(kernel, candidates), priorities, taken, count, how);
        });
      });
  module.def("nearest_centers",
             [](const Kernel& kernel, const Matrix& points, const RowMatrixView& states) {
               return run_batch(1, [&](auto& how) {
                 return nearest_centers(centers_of(kernel, points), states, how);
               });
             });
  module.def("metric_gradient", [](const Kernel& kernel, const Matrix& points,
                                   const RowMatrixView& states, const RowMatrixView& targets,
                                   const VectorView& weights, double l2, Index threads) {
    return run_batch(threads, [&](auto& how) {
      const MetricGradient gradient(centers_of(kernel, points), states, targets, weights, l2, how);
      return std::pair(gradient.loss, gradient.metric);
    });
  });
}

}  // namespace kerneltd::python
