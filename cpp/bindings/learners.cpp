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
      .def_readwrite("window", &KernelOptions::window);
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

/// The arguments of `kerneltd.Transitions`, and each row's step.
py::tuple sample_fields(const Reservoir::Contents& contents) {
  const TransitionsView view = contents.transitions;
  const auto flags = [&](const std::uint8_t* data) {
    return Array<bool>(view.rows, reinterpret_cast<const bool*>(data));
  };
  const py::dict fields(
      "states"_a = Array<double>({view.rows, view.columns}, view.states),
      "rewards"_a = Array<double>({view.rows, view.signals}, view.rewards),
      "next_states"_a = Array<double>({view.rows, view.columns}, view.next_states),
      "terminated"_a = flags(view.terminated), "truncated"_a = flags(view.truncated),
      "stream"_a = Array<std::int64_t>(view.rows, view.streams));
  return py::make_tuple(fields, Array<std::int64_t>(view.rows, contents.steps.data()));
}

void bind_learners(py::module_& module) {
  bind_learner_options(module);

  bind_model<Predictor, Model>(module, ModelKind::Predictor)
      .def(py::init([](const Kernel& kernel, const Matrix& centers, const Matrix& coefficients,
                       const std::vector<std::int64_t>& actions) {
        return Predictor({kernel, centers, coefficients, actions});
      }))
      .def_property_readonly("kernel", [](const Predictor& self) { return self.options().kernel; })
      .def_property_readonly(
          "centers", [](const Predictor& self) { return RowMatrix(self.options().centers); })
      .def_property_readonly("actions",
                             [](const Predictor& self) { return self.options().actions; });

  bind_class<TdLearner, Learner>(module, "TdLearner")
      .def("condition", &TdLearner::condition, py::call_guard<py::gil_scoped_release>())
      .def("sample", [](const TdLearner& self) { return sample_fields(self.sample()); });

  bind_model<LinearLstd, TdLearner>(module, ModelKind::LinearLstd)
      .def(py::init([](const TdOptions& options) { return LinearLstd({options}); }))
      .def("options", [](const LinearLstd& self) { return TdOptions(self.options()); })
      .def("merge", &LinearLstd::merge);

  bind_class<KernelLearner, TdLearner>(module, "KernelLearner")
      .def_property_readonly("dictionary_size", &KernelLearner::dictionary_size)
      .def("options", &KernelLearner::kernel_options)
      .def("predictor", &KernelLearner::predictor);

  bind_model<KernelLstd, KernelLearner>(module, ModelKind::KernelLstd)
      .def(py::init([](const KernelOptions& options) {
        return run_batch(1, [&](auto& how) { return KernelLstd(options, how); });
      }))
      .def("merge", &KernelLstd::merge)
      .def("sensitivity", [](const KernelLstd& self, const RowMatrixView& states) {
        return run_batch(1, [&](auto& how) { return self.sensitivity(states, how); });
      });

  bind_model<OskrlstdL2, KernelLearner>(module, ModelKind::OskrlstdL2)
      .def(py::init<const OskrlstdOptions&>())
      .def("paper_options", &OskrlstdL2::options);

  bind_model<OskrlstdL1, KernelLearner>(module, ModelKind::OskrlstdL1)
      .def(py::init<const OskrlstdL1::Options&>())
      .def("paper_options", &OskrlstdL1::options)
      .def_property_readonly("subiterations", &OskrlstdL1::subiterations);
}

}  // namespace kerneltd::python
