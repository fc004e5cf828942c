// Discounted sums along trajectories.
#pragma once

#include "../base/checks.hpp"

namespace kerneltd {

/// sum_t = term_t + decay_t sum_successor(t), where a successor is a later row or -1.
/// On rewards this gives returns; on TD errors, lambda-returns less the values.
inline RowMatrix sum_ahead(RowMatrix terms, const IndexVector& successors,
                           const VectorView& decays) {
  require_size("successors", successors.size(), terms.rows());
  require_size("decays", decays.size(), terms.rows());
  for (Index t = terms.rows() - 1; t >= 0; --t) {
    if (successors[t] < 0) continue;
    require_count("a successor", successors[t], t + 1, terms.rows() - 1);
    terms.row(t) += decays[t] * terms.row(successors[t]);
  }
  return terms;
}

}  // namespace kerneltd
