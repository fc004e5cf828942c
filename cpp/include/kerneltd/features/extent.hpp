// The least and greatest that each of several numbers has been.
#pragma once

#include <limits>

#include "../io/archive.hpp"

namespace kerneltd {

struct Extent {
  /// Stands for infinity, which a file cannot hold.
  static constexpr double kEndless = std::numeric_limits<double>::max();

  Vector low, high;

  explicit Extent(Index size = 0)
      : low(Vector::Constant(size, kEndless)), high(Vector::Constant(size, -kEndless)) {}

  void include(Index i, double value) {
    low[i] = std::min(low[i], value);
    high[i] = std::max(high[i], value);
  }

  void merge(const Extent& other) {
    low = low.cwiseMin(other.low);
    high = high.cwiseMax(other.high);
  }

  /// A side that no finite number has set does not limit anything.
  double clamp(Index i, double value) const {
    if (value < low[i] && std::abs(low[i]) < kEndless) return low[i];
    return value > high[i] && std::abs(high[i]) < kEndless ? high[i] : value;
  }

  /// Clamps each column. Minus infinity marks an excluded action, and stays.
  void clamp(MatrixRef columns) const {
    for (Index j = 0; j < columns.cols(); ++j) {
      for (Index i = 0; i < low.size(); ++i) {
        if (columns(i, j) >= -kEndless) columns(i, j) = clamp(i, columns(i, j));
      }
    }
  }

  bool holds(const VectorView& values) const {
    return (values.array() >= low.array() && values.array() <= high.array()).all();
  }

  void serialize(Archive& archive) {
    archive.entries(low);
    archive.entries(high);
  }
};

}  // namespace kerneltd
