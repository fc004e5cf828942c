// Plane rotations, from which the updatable factorisations are built.
#pragma once

#include <cmath>

#include "../base/types.hpp"

namespace kerneltd {

struct Givens {
  double cosine, sine;

  /// The rotation that takes (keep, zero) to (length, 0).
  static Givens zeroing(double keep, double zero) {
    double length = std::sqrt(keep * keep + zero * zero);
    // hypot is slow, so it serves only where the squares overflow or underflow.
    if (!(length > 1e-140 && length < 1e140)) length = std::hypot(keep, zero);
    return length > 0 ? Givens{keep / length, zero / length} : Givens{1, 0};
  }

  /// Rotates the pairs (kept[i], zeroed[i]) in place.
  void apply(double* kept, double* zeroed, Index count = 1) const {
    const double c = cosine, s = sine;
    for (Index i = 0; i < count; ++i) {
      const double x = kept[i], y = zeroed[i];
      kept[i] = c * x + s * y;
      zeroed[i] = c * y - s * x;
    }
  }
};

/// Q': rotations of the coordinates (i, i + 1), for i = first, first + 1, ... in turn.
struct Rotations {
  Index first;
  VectorView cosines, sines;

  /// matrix <- Q' matrix
  void apply_to_rows(MatrixRef matrix) const {
    // Each column is one dependent chain, so several advance together.
    for (Index left = 0; left < matrix.cols(); left += 8) {
      const Index right = std::min(left + 8, matrix.cols());
      for (Index r = 0; r < cosines.size(); ++r) {
        const Givens rotation{cosines[r], sines[r]};
        for (Index j = left; j < right; ++j) {
          rotation.apply(&matrix(first + r, j), &matrix(first + r + 1, j));
        }
      }
    }
  }

  /// matrix <- matrix Q
  void apply_to_columns(MatrixRef matrix) const {
    for (Index r = 0; r < cosines.size(); ++r) {
      const Givens rotation{cosines[r], sines[r]};
      rotation.apply(&matrix(0, first + r), &matrix(0, first + r + 1), matrix.rows());
    }
  }
};

}  // namespace kerneltd
