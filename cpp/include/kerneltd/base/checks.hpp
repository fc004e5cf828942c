// Limits on input, and errors that give the field, its value and the rule.
#pragma once

#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>

#include "types.hpp"

namespace kerneltd {

/// The most centres, features, columns or signals. One matrix of this order takes 2 GiB.
constexpr Index kMaxSize = 16384;
/// Larger numbers are refused, so that no product of inputs can overflow.
constexpr double kMaxMagnitude = 1e50;
/// What a state holds in an empty cell. Unlike NaN it equals itself, so trajectories still link.
constexpr double kEmpty = -kMaxMagnitude;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

inline void require_between(const char* name, double value, double low, double high) {
  if (!(value >= low && value <= high)) {
    refuse(name, " is ", value, ", but must be between ", low, " and ", high);
  }
}

inline void require_nonnegative(const char* name, double value) {
  if (value < 0) refuse(name, " is ", value, ", but must not be negative");
  require_between(name, value, 0, kMaxMagnitude);
}

inline void require_count(const char* name, Index value, Index low, Index high = kMaxSize) {
  if (value < low) refuse(name, " is ", value, ", but must be at least ", low);
  if (value > high) refuse(name, " is ", value, ", but the limit is ", high);
}

inline void require_size(const char* name, Index size, Index expected,
                         const char* unit = "entries") {
  if (size != expected) refuse(name, " has ", size, " ", unit, ", but needs ", expected);
}

inline void require_index(const char* name, Index index, Index size) {
  if (index < 0 || index >= size) refuse(name, " is ", index, ", but there are ", size, " entries");
}

/// Requires every entry to be finite and within kMaxMagnitude.
template <class Derived>
void require_finite(const char* name, const Eigen::MatrixBase<Derived>& values) {
  // One vectorised sum clears ordinary data; NaN and overflow both fail the comparison.
  if (values.squaredNorm() <= kMaxMagnitude * kMaxMagnitude) return;
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      if (std::abs(values(i, j)) <= kMaxMagnitude) continue;
      refuse(name, " holds ", values(i, j), Derived::ColsAtCompileTime == 1 ? " at " : " in row ",
             i, ", but must be finite and at most ", kMaxMagnitude, " in magnitude");
    }
  }
}

/// `options`, once checked: for a constructor's list of members.
template <class Options>
const Options& validated(const Options& options) {
  options.validate();
  return options;
}

inline void require_vector(const char* name, const VectorView& values, Index size) {
  require_size(name, values.size(), size);
  require_finite(name, values);
}

template <class Derived>
void require_rows(const char* name, const Eigen::MatrixBase<Derived>& rows, Index columns) {
  require_size(name, rows.cols(), columns, "columns");
  require_finite(name, rows);
}

}  // namespace kerneltd
