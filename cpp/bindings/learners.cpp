// The linear and kernel learners, and their options.
#include "common.hpp"

namespace kerneltd::python {

static void bind_learner_options(py::module_& module) {
  py::enum_<Admission>(module, "Admission", py::module_local())
      .value("never", Admission::Never)
      .value("distance", Admission::Distance)
      .value("scaled_distance", Admission::ScaledDistance)
      .value("ald", Admission::Ald);
  py::enum_<RidgeNorm>(module, "RidgeNorm", py::module_local())
      .value("rkhs", RidgeNorm::Rkhs)
      .value("identity", RidgeNorm::Identity);

  bind_class<Extent>(module, "Extent")
      .def(py::init<Index>())
      .def_readwrite("low", &Extent::low)
      .def_readwrite("high", &Extent::high)
      .def("clamp", [](const Extent& self, RowMatrix rows) {
        if (self.low.size() > 0) require_size("rows", rows.cols(), self.low.size(), "columns");
        self.clamp(rows.transpose());
        return rows;
      });
  bind_class<ExactValues>(module, "ExactValues")
      .def(py::init([](const RowMatrixView& states, const RowMatrixView& values) {
        require_size("values", values.rows(), states.rows(), "rows");
        ExactValues exact(states.cols(), values.cols());
        for (Index i = 0; i < states.rows(); ++i) {
          const Index number = exact.add(states.row(i).transpose());
          if (number >= 0) exact.values().col(number) = values.row(i).transpose();
        }
        return exact;
      }))
      .def("apply", [](const ExactValues& self, const RowMatrixView& states, RowMatrix values) {
        require_size("states", states.cols(), self.states().rows(), "columns");
        require_size("values", values.cols(), self.values().rows(), "columns");
        require_size("values", values.rows(), states.rows(), "rows");
        self.apply(states.transpose(), values.transpose());
        return values;
      });
  bind_options<Predictor::Options>(module, "PredictorOptions")
      .def_readwrite("kernel", &Predictor::Options::kernel)
      .def_readwrite("centers", &Predictor::Options::centers)
      .def_readwrite("coefficients", &Predictor::Options::coefficients)
      .def_readwrite("actions", &Predictor::Options::actions)
      .def_readwrite("excluded", &Predictor::Options::excluded)
      .def_readwrite("bounds", &Predictor::Options::bounds)
      .def_readwrite("horizon", &Predictor::Options::horizon)
      .def_readwrite("exact", &Predictor::Options::exact)
      .def_readwrite("preferences", &Predictor::Options::preferences)
      .def_readwrite("exact_preferences", &Predictor::Options::exact_preferences);
  bind_options<TdOptions>(module, "TdOptions")
      .def_readwrite("columns", &TdOptions::columns)
      .def_readwrite("signals", &TdOptions::signals)
      .def_readwrite("gamma", &TdOptions::gamma)
      .def_readwrite("l2", &TdOptions::l2)
      .def_readwrite("trace_decay", &TdOptions::trace_decay)
      .def_readwrite("forgetting", &TdOptions::forgetting)
      .def_readwrite("fit_intercept", &TdOptions::fit_intercept)
      .def_readwrite("sample_rows", &TdOptions::sample_rows);
  bind_options<KernelOptions, TdOptions>(module, "KernelOptions")
      .def("validate", &KernelOptions::validate)
      .def_readwrite("kernel", &KernelOptions::kernel)
      .def_readwrite("centers", &KernelOptions::centers)
      .def_readwrite("admission", &KernelOptions::admission)
      .def_readwrite("novelty", &KernelOptions::novelty)
      .def_readwrite("max_centers", &KernelOptions::max_centers)
      .def_readwrite("ridge", &KernelOptions::ridge)
      .def_readwrite("window", &KernelOptions::window)
      .def_readwrite("safeguard", &KernelOptions::safeguard)
      .def_readwrite("horizon", &KernelOptions::horizon)
      .def_readwrite("exact_states", &KernelOptions::exact_states)
      .def_property_readonly("endless_gamma", &KernelOptions::endless_gamma);
  bind_options<OskrlstdOptions>(module, "OskrlstdOptions")
      .def_readwrite("columns", &OskrlstdOptions::columns)
      .def_readwrite("signals", &OskrlstdOptions::signals)
      .def_readwrite("gamma", &OskrlstdOptions::gamma)
      .def_readwrite("kernel", &OskrlstdOptions::kernel)
      .def_readwrite("novelty", &OskrlstdOptions::novelty)
      .def_readwrite("eta", &OskrlstdOptions::eta)
      .def_readwrite("window", &OskrlstdOptions::window)
      .def_readwrite("as_published", &OskrlstdOptions::as_published);
  using L1 = OskrlstdL1::Options;
  bind_options<L1, OskrlstdOptions>(module, "OskrlstdL1Options")
      .def_readwrite("xi", &L1::xi)
      .def_readwrite("prune_threshold", &L1::prune_threshold)
      .def_readwrite("max_subiterations", &L1::max_subiterations)
      .def_readwrite("tolerance", &L1::tolerance);
}

template <class Type>
static void bind_paper_learner(py::module_& module) {
  bind_model<Type, Learner>(module)
      .def(py::init<const typename Type::Options&>())
      .def("options", &Type::options)
      .def("centers", [](const Type& self) { return RowMatrix(self.centers()); })
      .def("predictor", &Type::predictor)
      .def_property_readonly("subiterations", &Type::subiterations);
}

void bind_learners(py::module_& module) {
  bind_learner_options(module);

  bind_model<Predictor, Model>(module)
      .def(py::init<const Predictor::Options&>())
      .def("options", &Predictor::options)
      .def("kernel", [](const Predictor& self) { return self.options().kernel; })
      .def("at_horizon", &Predictor::at_horizon)
      .def("in_single_precision", &Predictor::in_single_precision)
      .def("act", [](const Predictor& self, const RowMatrixView& states,
                     const Predictor::Masks& allowed, Index threads) {
        return run_batch(threads, [&](auto& how) { return self.act_many(states, how, allowed); });
      });

  bind_model<LinearLstd, Learner>(module)
      .def(py::init([](const TdOptions& options) { return LinearLstd({options}); }))
      .def("options", [](const LinearLstd& self) { return TdOptions(self.options()); })
      .def("merge", &LinearLstd::merge);

  bind_model<KernelLstd, Learner>(module)
      .def(py::init([](const KernelOptions& options) {
        return run_batch(1, [&](auto& how) { return KernelLstd(options, how); });
      }))
      .def("options", &KernelLstd::options)
      .def("kernel", [](const KernelLstd& self) { return self.options().kernel; })
      .def("predictor", &KernelLstd::predictor)
      .def("condition", &KernelLstd::condition, py::call_guard<WithoutGil>())
      .def("safeguarded", &KernelLstd::safeguarded, py::call_guard<WithoutGil>())
      .def("exact_states", &KernelLstd::exact_states, py::call_guard<WithoutGil>())
      .def("evidence", &KernelLstd::evidence, py::call_guard<WithoutGil>())
      .def("limits", &KernelLstd::limits)
      .def("range", &KernelLstd::range)
      .def("merge", &KernelLstd::merge)
      .def("held_back",
           [](const KernelLstd& self) {
             return run_batch(1, [&](auto& how) { return self.held_back(how); });
           })
      .def("response", [](const KernelLstd& self, const MatrixView& sums) {
        return run_batch(1, [&](auto& how) { return self.response(sums, how); });
      });

  bind_paper_learner<OskrlstdL2>(module);
  bind_paper_learner<OskrlstdL1>(module);
}

}  // namespace kerneltd::python
