// Spreading centres over a set of candidate states.
#pragma once

#include <vector>

#include "centers.hpp"

namespace kerneltd {

/// Picks up to `count` of the `candidates`, each time the one with the greatest priority times
/// squared distance (in bandwidths) from those picked and from the rows of `taken`. Equal
/// priorities give farthest-point sampling. It stops early when only repeats are left.
inline std::vector<Index> spread_centers(const Centers& candidates, const VectorView& priorities,
                                         const RowMatrixView& taken, Index count,
                                         const Execution& execution = {}) {
  require_vector("priorities", priorities, candidates.size());
  require_rows("taken", taken, candidates.columns());
  Vector gaps = Vector::Constant(candidates.size(), 1e100), distances(candidates.size());
  const auto take = [&](const VectorView& center) {
    candidates.squared_distances(center, /*in_bandwidths=*/true, distances);
    gaps = gaps.cwiseMin(distances);
    execution.report();
  };
  for (Index i = 0; i < taken.rows(); ++i) take(taken.row(i).transpose());
  std::vector<Index> picked;
  while (Index(picked.size()) < std::min(count, candidates.size())) {
    distances = gaps.cwiseProduct(priorities);
    const Index best =
        std::find(distances.begin(), distances.end() - 1, distances.maxCoeff()) - distances.begin();
    if (!(gaps[best] > 1e-16)) break;
    picked.push_back(best);
    take(candidates.points().row(best).transpose());
  }
  return picked;
}

/// For each row of `states`, the nearest centre and the distance to it in bandwidths.
inline std::pair<IndexVector, Vector> nearest_centers(const Centers& centers,
                                                      const RowMatrixView& states,
                                                      const Execution& execution = {}) {
  require_count("the number of centers", centers.size(), 1);
  require_rows("states", states, centers.columns());
  IndexVector nearest(states.rows());
  Vector gaps(states.rows()), distances(centers.size());
  for (Index i = 0; i < states.rows(); ++i) {
    centers.squared_distances(states.row(i).transpose(), /*in_bandwidths=*/true, distances);
    nearest[i] =
        std::find(distances.begin(), distances.end() - 1, distances.minCoeff()) - distances.begin();
    gaps[i] = std::sqrt(distances[nearest[i]]);
    if (i % 64 == 0) execution.report(i);
  }
  return {nearest, gaps};
}

}  // namespace kerneltd
