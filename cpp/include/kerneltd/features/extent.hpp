// The least and greatest that each of several numbers has been.
#pragma once

#include <limits>

#include "../io/archive.hpp"

namespace kerneltd {

/// An empty cell is within any extent.
struct Extent {
  /// Stands for infinity, which a file cannot hold.
  static constexpr double kEndless = std::numeric_limits<double>::max();

  Vector low, high;

  explicit Extent(Index size = 0)
      : low(Vector::Constant(size, kEndless)), high(Vector::Constant(size, -kEndless)) {}

  void include(Index i, double value) {
    if (value == kEmpty) return;
    low[i] = std::min(low[i], value);
    high[i] = std::max(high[i], value);
  }

  /// Some of the entries, or none if it is empty.
  Extent part(Index first, Index count) const {
    Extent part;
    if (low.size() == 0) return part;
    part.low = low.segment(first, count);
    part.high = high.segment(first, count);
    return part;
  }

  void merge(const Extent& other) {
    low = low.cwiseMin(other.low);
    high = high.cwiseMax(other.high);
  }

  /// A side that no finite number has set does not limit anything.
  double clamp(Index i, double value) const {
    if (value < low[i] && value != kEmpty && std::abs(low[i]) < kEndless) return low[i];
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
    const auto entries = values.array();
    return ((entries >= low.array() && entries <= high.array()) || entries == kEmpty).all();
  }

  void serialize(Archive& archive) {
    archive.entries(low);
    archive.entries(high);
  }
};

}  // namespace kerneltd
