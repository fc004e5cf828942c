// The numerics behind the search for settings and the action-value estimators.
#include <kerneltd/action_statistics.hpp>
#include <kerneltd/metric_gradient.hpp>
#include <kerneltd/placement.hpp>
#include <kerneltd/returns.hpp>

#include "common.hpp"

namespace kerneltd::python {

static Centers centers_of(const Kernel& kernel, const Matrix& points) {
  return Centers(kernel, points.cols(), points);
}

/// [A b] in the raw features [1; k(s)].
static Matrix td_sums(const Kernel& kernel, const Matrix& points, const py::handle& data,
                      double gamma, double trace_decay) {
  const Centers centers = centers_of(kernel, points);
  const Log log(data);
  log.view().validate(centers.columns(), log.view().signals);
  const FeatureMap features{1 + centers.size(), [&](const MatrixView& states, MatrixRef out) {
                              out.row(0).setOnes();
                              centers.features_of_many(states, out.bottomRows(centers.size()));
                            }};
  Traces traces(features.size, centers.columns(), gamma * trace_decay);
  return run_batch(
      1, [&](auto& how) { return Batch(log.view(), features, gamma, 1, traces).sum(0, how); });
}

static Matrix solve(Matrix matrix, const Matrix& rhs) {
  require_size("matrix", matrix.cols(), matrix.rows(), "columns");
  require_size("rhs", rhs.rows(), matrix.rows(), "rows");
  return run_batch(1, [&](auto& how) { return Lu(std::move(matrix), how).solve(rhs); });
}

/// Keeps the log alive for as long as the statistics read it.
struct LoggedActionStatistics {
  Log log;
  ActionStatistics statistics;
};

static void bind_action_statistics(py::module_& module) {
  using Logged = LoggedActionStatistics;
  bind_class<Logged>(module, "ActionStatistics")
      .def(py::init([](const Kernel& kernel, const Matrix& points, const py::handle& data,
                       Index count, double gamma, bool keep_features, Index threads) {
        const Log log(data);
        const auto actions = data.attr("actions").cast<IndexVector>();
        return new Logged{log, run_batch(threads, [&](auto& how) {
                            return ActionStatistics(centers_of(kernel, points), log.view(), actions,
                                                    count, gamma, keep_features, how);
                          })};
      }))
      .def("sums", [](const Logged& self) { return self.statistics.sums(); })
      .def("set_policy",
           [](Logged& self, const RowMatrixView& policy, Index threads) {
             run_batch(threads, [&](auto& how) { self.statistics.set_policy(policy, how); });
           })
      .def("next_values", [](const Logged& self, const Matrix& coefficients, Index threads) {
        return run_batch(threads,
                         [&](auto& how) { return self.statistics.next_values(coefficients, how); });
      });
}

void bind_search(py::module_& module) {
  module.attr("GRAM_JITTER") = GramFactor::kJitter;
  module.def("td_sums", td_sums);
  module.def("solve", solve);
  module.def("sum_ahead", sum_ahead);
  module.def(
      "spread_centers", [](const Kernel& kernel, const Matrix& candidates,
                           const VectorView& priorities, const RowMatrixView& taken, Index count) {
        return run_batch(1, [&](auto& how) {
          return spread_centers(centers_of(kernel, candidates), priorities, taken, count, how);
        });
      });
  module.def("nearest_distances",
             [](const Kernel& kernel, const Matrix& points, const RowMatrixView& states) {
               return run_batch(1, [&](auto& how) {
                 return nearest_distances(centers_of(kernel, points), states, how);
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
  bind_action_statistics(module);
}

}  // namespace kerneltd::python
