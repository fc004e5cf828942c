// A Cholesky factorisation that can be interrupted, and whose caller judges each pivot.
#pragma once

#include <cmath>

#include "../base/types.hpp"

namespace kerneltd {

/// How many columns of an O(size^3) job to do between polls.
inline Index panel_width(Index size) {
  return std::clamp<Index>((1 << 30) / (size * size + 1), 8, 128);
}

/// Overwrites the lower triangle of `matrix` with L, where L L' = matrix. `pivot(j, square)` gives
/// the square of L(j, j) to use; one that is not positive ends the work and returns false.
template <class Pivot>
bool factor_cholesky(MatrixRef matrix, const Pivot& pivot, const Poll& poll) {
  const Index size = matrix.rows();
  for (Index first = 0; first < size; first += panel_width(size)) {
    if (poll) poll(0);
    const Index width = std::min(panel_width(size), size - first);
    auto panel = matrix.block(first, first, size - first, width);
    panel.noalias() -= matrix.block(first, 0, size - first, first) *
                       matrix.block(first, 0, width, first).transpose();
    for (Index j = 0; j < width; ++j) {
      auto column = panel.col(j).tail(panel.rows() - j);
      column.noalias() -=
          panel.bottomLeftCorner(column.size(), j) * panel.row(j).head(j).transpose();
      column[0] = pivot(first + j, column[0]);
      if (!(column[0] > 0)) return false;
      column /= std::sqrt(column[0]);
    }
  }
  return true;
}

}  // namespace kerneltd
