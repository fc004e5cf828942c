// The numerics behind a model's trend and its table of exact states.
#include <kerneltd/features/network_trainer.hpp>

#include "common.hpp"

namespace kerneltd::python {

static void bind_trainer(py::module_& module) {
  using Table = Eigen::Ref<const NetworkTrainer::Table>;
  bind_class<NetworkTrainer>(module, "NetworkTrainer")
      .def(py::init<const Trend::Network&, double, double>())
      .def("network", &NetworkTrainer::network)
      .def("train",
           [](NetworkTrainer& self, const Table& inputs, const Table& targets,
              const IndexVector& rows, const VectorView& rates) {
             run_batch(1, [&](auto& how) { self.train(inputs, targets, rows, rates, how); });
           })
      .def("predict", [](NetworkTrainer& self, const Table& inputs) {
        return run_batch(1, [&](auto& how) { return self.predict(inputs, how); });
      });
}

static void bind_table(py::module_& module) {
  bind_class<StateTable>(module, "StateTable")
      .def(py::init<Index, Index, double, double>())
      .def_property_readonly("in_use", &StateTable::in_use)
      .def("states",
           [](const StateTable& self) { return RowMatrix(self.exact().states().transpose()); })
      .def("count",
           [](StateTable& self, const py::handle& data) {
             const Log log(data);
             log.view().validate(self.exact().states().rows(), self.exact().values().rows());
             for (Index t = 0; t < log.view().rows; ++t) self.count(log.view()[t]);
           })
      .def("solve", [](StateTable& self, const RowMatrixView& priors) {
        require_size("priors", priors.rows(), self.exact().size(), "rows");
        require_rows("priors", priors, self.exact().values().rows());
        run_batch(1, [&](auto& how) { self.solve(priors.transpose(), how); });
        return RowMatrix(self.exact().values().transpose());
      });
}

static Matrix chain_values(const IndexVector& from, const IndexVector& to,
                           const VectorView& amounts, const Matrix& rhs) {
  require_size("from", from.size(), amounts.size());
  require_size("to", to.size(), amounts.size());
  Moves moves;
  for (Index i = 0; i < amounts.size(); ++i) {
    for (const Index state : {from[i], to[i]}) require_index("a state", state, rhs.rows());
    if (amounts[i] != 0) moves.emplace_back(int(from[i]), int(to[i]), amounts[i]);
  }
  return run_batch(1, [&](auto& how) { return solve_chain(moves, rhs, how); });
}

void bind_capacity(py::module_& module) {
  bind_trainer(module);
  bind_table(module);
  module.def("solve_chain", chain_values);
}

}  // namespace kerneltd::python
