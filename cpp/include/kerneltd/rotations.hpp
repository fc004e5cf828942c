// The change of coordinates that removing a centre causes in whitened features.
#pragma once

#include "types.hpp"

namespace kerneltd {

/// Q': Givens rotations of the coordinates (i, i + 1), for i = first, first + 1, ... in turn.
struct Rotations {
  Index first;
  VectorView cosines, sines;

  /// matrix <- Q' matrix
  void apply_to_rows(MatrixRef matrix) const {
    // Each column is one dependent chain, so several advance together.
    for (Index left = 0; left < matrix.cols(); left += 8) {
      const Index right = std::min(left + 8, matrix.cols());
      for (Index r = 0; r < cosines.size(); ++r) {
        for (Index j = left; j < right; ++j) {
          rotate(matrix(first + r, j), matrix(first + r + 1, j), cosines[r], sines[r]);
        }
      }
    }
  }

  /// matrix <- matrix Q
  void apply_to_columns(MatrixRef matrix) const {
    for (Index r = 0; r < cosines.size(); ++r) {
      rotate(matrix.col(first + r), matrix.col(first + r + 1), cosines[r], sines[r]);
    }
  }

  static void rotate(double& x, double& y, double cosine, double sine) {
    const double rotated = cosine * x + sine * y;
    y = cosine * y - sine * x;
    x = rotated;
  }

  static void rotate(VectorRef x, VectorRef y, double cosine, double sine) {
    for (Index i = 0; i < x.size(); ++i) rotate(x[i], y[i], cosine, sine);
  }
};

}  // namespace kerneltd
