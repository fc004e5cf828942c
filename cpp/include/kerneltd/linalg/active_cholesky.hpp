// The Cholesky factor of a principal submatrix, kept current in O(k^2) a change.
#pragma once

#include <algorithm>
#include <cmath>

#include "../base/types.hpp"
#include "active_set.hpp"
#include "rotations.hpp"

namespace kerneltd {

/// L L' = G[S, S] + diag(shifts) for an ordered set S of k coordinates.
/// Only the constructor allocates.
class ActiveCholesky {
 public:
  explicit ActiveCholesky(Index capacity)
      : members_(capacity), lower_(capacity, capacity), scratch_(Vector::Zero(capacity)) {}

  const ActiveSet& members() const { return members_; }
  Index size() const { return members_.size(); }
  void clear() { members_.clear(); }

  /// Adds coordinate j, or returns false and changes nothing if its squared pivot would not
  /// exceed `smallest_pivot`.
  bool append(const MatrixView& gram, Index j, double shift, double smallest_pivot) {
    const Index k = size();
    auto row = scratch_.head(k);
    for (Index i = 0; i < k; ++i) row[i] = gram(members_[i], j);
    lower_.topLeftCorner(k, k).triangularView<Eigen::Lower>().solveInPlace(row);
    const double pivot = gram(j, j) + shift - row.squaredNorm();
    if (!(pivot > smallest_pivot)) return false;
    lower_.row(k).head(k) = row.transpose();
    lower_(k, k) = std::sqrt(pivot);
    members_.append(j);
    return true;
  }

  void remove(Index position) {
    const Index k = size();
    for (Index c = 0; c < position; ++c) ActiveSet::erase(&lower_(0, c), position, k);
    // The departing column is folded into the trailing block, which moves up and left by one.
    scratch_.segment(position, k - position) = lower_.col(position).segment(position, k - position);
    for (Index c = position + 1; c < k; ++c) {
      fold_into_column(c);
      std::copy_n(&lower_(c, c), k - c, &lower_(c - 1, c - 1));
    }
    members_.remove(position);
  }

  /// Follows G += v v'.
  void add_outer_product(const VectorView& v) {
    gather(v);
    for (Index c = 0; c < size(); ++c) fold_into_column(c);
  }

  /// Follows G -= v v'. Empties the set if that would leave the factor singular.
  void subtract_outer_product(const VectorView& v) {
    gather(v);
    const Index k = size();
    for (Index c = 0; c < k; ++c) {
      const double sine = scratch_[c] / lower_(c, c);
      if (!(sine * sine < 1 - 1e-8)) return clear();
      const double cosine = std::sqrt(1 - sine * sine);
      auto column = lower_.col(c).segment(c, k - c);
      auto rest = scratch_.segment(c, k - c);
      column = (column - sine * rest) * (1 / cosine);
      rest = cosine * rest - sine * column;
    }
  }

  /// Overwrites the first k entries of x with (L L')^-1 times them.
  void solve_in_place(Vector& x) const {
    const auto lower = lower_.topLeftCorner(size(), size());
    auto head = x.head(size());
    lower.triangularView<Eigen::Lower>().solveInPlace(head);
    lower.transpose().triangularView<Eigen::Upper>().solveInPlace(head);
  }

 private:
  void gather(const VectorView& v) {
    for (Index i = 0; i < size(); ++i) scratch_[i] = v[members_[i]];
  }

  void fold_into_column(Index c) {
    Givens::zeroing(lower_(c, c), scratch_[c]).apply(&lower_(c, c), &scratch_[c], size() - c);
  }

  ActiveSet members_;
  Matrix lower_;  // Left uninitialised, so that a small set touches few pages.
  Vector scratch_;
};

}  // namespace kerneltd
