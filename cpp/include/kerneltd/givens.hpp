// Plane rotations, from which the updatable factorisations are built.
#pragma once

#include <cmath>

#include "types.hpp"

namespace kerneltd {

/// The rotation that takes (keep, zero) to (length, 0).
class Givens {
 public:
  Givens(double keep, double zero) {
    double length = std::sqrt(keep * keep + zero * zero);
    // hypot is slow, so it serves only where the squares overflow or underflow.
    if (!(length > 1e-140 && length < 1e140)) length = std::hypot(keep, zero);
    if (length > 0) {
      cosine_ = keep / length;
      sine_ = zero / length;
    }
  }

  /// Rotates the pairs (kept[i], zeroed[i]) in place.
  void apply(double* kept, double* zeroed, Index count) const {
    const double cosine = cosine_, sine = sine_;
    for (Index i = 0; i < count; ++i) {
      const double x = kept[i], y = zeroed[i];
      kept[i] = cosine * x + sine * y;
      zeroed[i] = cosine * y - sine * x;
    }
  }

 private:
  double cosine_ = 1;
  double sine_ = 0;
};

}  // namespace kerneltd
