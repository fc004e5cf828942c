// What all models and learners share, and their files.
#include "common.hpp"

namespace kerneltd::python {

static py::object model_from_bytes(std::string_view bytes) {
  const auto loader = loaders.find(model_file::read_header(bytes, bytes.size()).kind);
  // For an unknown kind, any loader reports damage, a newer version or the kind, in that order.
  return (loader == loaders.end() ? loaders.begin() : loader)->second(bytes);
}

/// The arguments of `kerneltd.Transitions`, and each row's step.
static py::tuple sample_fields(const Learner& learner) {
  const Reservoir::Contents contents = learner.sample();
  const TransitionsView view = contents.transitions;
  const auto flags = [&](const std::uint8_t* data) {
    return Array<bool>(view.rows, reinterpret_cast<const bool*>(data));
  };
  const py::dict fields(
      "states"_a = Array<double>({view.rows, view.columns}, view.states),
      "rewards"_a = Array<double>({view.rows, view.signals}, view.rewards),
      "next_states"_a = Array<double>({view.rows, view.columns}, view.next_states),
      "duration"_a = py::array_t<double>(view.rows, view.durations),
      "weight"_a = py::array_t<double>(view.rows, view.weights),
      "terminated"_a = flags(view.terminated), "truncated"_a = flags(view.truncated),
      "stream"_a = Array<std::int64_t>(view.rows, view.streams));
  return py::make_tuple(fields, Array<std::int64_t>(view.rows, contents.steps.data()));
}

void bind_models(py::module_& module) {
  bind_class<Model>(module, "Model")
      .def_property_readonly("columns", &Model::columns)
      .def_property_readonly("signals", &Model::signals)
      .def_property_readonly("size", &Model::size)
      .def("predict",
           [](const Model& model, const RowMatrixView& states, Index threads) {
             return run_batch(threads, [&](auto& how) { return model.predict(states, how); });
           })
      .def("coefficients",
           [](const Model& model) {
             return run_batch(1, [&](auto& how) { return RowMatrix(model.coefficients(how)); });
           })
      .def("annotations", [](const Model& model) { return py::bytes(model.annotations()); })
      .def("annotate", &Model::annotate)
      .def("to_bytes", [](const Model& model) { return py::bytes(model.to_bytes()); })
      .def("save", &Model::save, py::call_guard<WithoutGil>());

  bind_class<Learner, Model>(module, "Learner")
      .def("update",
           [](Learner& learner, const VectorView& state, const VectorView& rewards,
              const VectorView& next_state, bool terminated, bool truncated, std::int64_t stream,
              double duration, double weight) {
             learner.update(state, rewards, next_state, outcome_of(terminated, truncated), stream,
                            duration, weight);
           })
      .def(
          "partial_fit",
          [](Learner& learner, const py::handle& data, Index threads, const py::object& progress) {
            const Log log(data);
            run_batch(threads, progress, [&](auto& how) { learner.partial_fit(log.view(), how); });
          },
          "data"_a, "threads"_a = 1, "progress"_a = py::none())
      .def("reserve", &Learner::reserve, py::call_guard<WithoutGil>())
      .def("sample", sample_fields)
      .def_property_readonly("steps", &Learner::steps)
      .def_property_readonly("unsampled_steps", &Learner::unsampled_steps)
      .def_property("next_search", &Learner::next_search, &Learner::schedule_search);

  module.def("from_bytes", model_from_bytes);
  module.def("load", [](const std::filesystem::path& path) {
    return model_from_bytes(model_file::read(path));
  });
}

}  // namespace kerneltd::python
