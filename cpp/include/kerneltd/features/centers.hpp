// A kernel's centres, in the states' own units and in bandwidths.
#pragma once

#include "../kernel.hpp"

namespace kerneltd {

/// Batches hold a state in each column, which is a row-major array's own memory order.
class Centers {
 public:
  /// `points` holds a centre in each row.
  Centers(Kernel kernel, Index columns, const Matrix& points = {})
      : kernel_(std::move(kernel)),
        points_(0, columns),
        scaled_(0, kernel_.encoding().width(columns)) {
    require_count("the number of columns", columns, 1);
    require_count("the number of centers", points.rows(), 0);
    kernel_.require_columns(columns);
    if (points.rows() > 0) require_rows("centers", points, columns);
    scratch_.resize(scaled_.cols(), 3);
    reserve(points.rows());
    for (Index i = 0; i < points.rows(); ++i) add(points.row(i).transpose());
  }

  const Kernel& kernel() const { return kernel_; }
  Index size() const { return size_; }
  Index columns() const { return points_.cols(); }
  MatrixView points() const { return points_.topRows(size_); }
  MatrixView scaled_points() const { return scaled_.topRows(size_); }

  void reserve(Index capacity) {
    for (Matrix* rows : {&points_, &scaled_}) {
      enlarge(*rows, padded_centers<double>(capacity), rows->cols());
    }
  }

  void add(const VectorView& state) {
    reserve(size_ + 1);
    points_.row(size_) = state.transpose();
    scaled_.row(size_++) = scale(state).transpose();
  }

  void remove(Index center) {
    erase_row(points_, center, size_);
    erase_row(scaled_, center, size_--);
  }

  /// Wakes the dormant columns (see Kernel) in which `states` have moved by more than rounding.
  /// Returns whether there was one.
  bool wake_where_moved(const MatrixView& states) {
    bool woke = false;
    for (Index c = 0; c < kernel_.warp().rows(); ++c) {
      if (kernel_.warp()(c, 1) >= 0) continue;
      const double usual = kernel_.warp()(c, 0);
      const auto farthest = [&](const auto& some) {
        double gap = 0;
        for (const auto& state : some)
          gap = std::max(gap, std::abs(kernel_.encoding().entry(c, state) - usual));
        return gap;
      };
      const double moved = farthest(states.colwise());
      if (moved <= 1e-9 * std::abs(usual) + 1e-60 || !kernel_.dormant(c)) continue;
      const MatrixView own = points();
      if (farthest(own.rowwise()) > 0) continue;
      kernel_.wake(c, std::min(moved, kMaxMagnitude));
      woke = true;
    }
    return woke;
  }

  /// out = k(state). Like every single-state method it allocates nothing and is not re-entrant.
  void features(const VectorView& state, VectorRef out) const {
    pair_up<Pairing::Kernel>(kernel_.family(), scaled_, scale(state), out);
  }

  /// out = the squared distance to each centre, in the states' own units or in bandwidths.
  void squared_distances(const VectorView& state, bool in_bandwidths, VectorRef out) const {
    pair_up<Pairing::SquaredDistance>(kernel_.family(), in_bandwidths ? scaled_ : points_,
                                      in_bandwidths ? scale(state) : state, out);
  }

  /// k(x, y)
  double between(const VectorView& x, const VectorView& y) const {
    kernel_.prepare(x, scratch_.middleCols(1, 1));
    kernel_.prepare(y, scratch_.rightCols(1));
    scratch_.col(1) -= scratch_.col(2);
    kernel_.scale(scratch_.middleCols(1, 1), scratch_.leftCols(1));
    return kernel_.of_squared_distance(scratch_.col(0).squaredNorm());
  }

  /// A column of `out` for each column of `states`, against the first `out.rows()` centres.
  void features_of_many(const MatrixView& states, MatrixRef out) const {
    pair_up<Pairing::Kernel>(kernel_.family(), scaled_, scale_many(states), out);
  }

  /// Likewise, the kernel's derivative in the squared distance.
  void slopes_of_many(const MatrixView& states, MatrixRef out) const {
    pair_up<Pairing::Slope>(kernel_.family(), scaled_, scale_many(states), out);
  }

  Matrix scale_many(const MatrixView& states) const {
    Matrix scaled(scaled_.cols(), states.cols());
    Matrix prepared(scaled_.cols(), kernel_.prepares() ? states.cols() : 0);
    scale_into(states, prepared, scaled);
    return scaled;
  }

 private:
  VectorView scale(const VectorView& state) const {
    scale_into(state, scratch_.middleCols(1, 1), scratch_.leftCols(1));
    return scratch_.col(0);
  }

  void scale_into(const MatrixView& states, MatrixRef prepared, MatrixRef out) const {
    if (!kernel_.prepares()) return kernel_.scale(states, out);
    kernel_.prepare(states, prepared);
    kernel_.scale(prepared, out);
  }

  Kernel kernel_;
  Index size_ = 0;
  Matrix points_, scaled_;  // padded to whole tiles
  mutable Matrix scratch_;  // not state
};

}  // namespace kerneltd
