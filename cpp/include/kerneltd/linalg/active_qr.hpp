// The QR factors of a non-symmetric principal submatrix, kept current in O(k^2) a change.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "../base/types.hpp"
#include "active_set.hpp"
#include "rotations.hpp"

namespace kerneltd {

/// Solves with M = (A + diag(penalty.ridge(j)))[J, J] for an ordered set J of k coordinates.
///
/// The factors are Q'(U M U) = R, where the diagonal U removes the features' units. Unlike an
/// inverse, they pass through a singular M unharmed. Only the constructor allocates.
template <class Penalty>
class ActiveQr {
 public:
  explicit ActiveQr(Index capacity)
      : members_(capacity),
        q_transposed_(capacity, capacity),
        r_(capacity, capacity),
        units_(Vector::Zero(capacity)),
        gathered_(units_),
        rotated_(units_),
        residual_(units_) {}

  const ActiveSet& members() const { return members_; }
  Index size() const { return members_.size(); }
  void clear() { members_.clear(); }

  void append(const MatrixView& a, const Penalty& penalty, Index j) {
    members_.append(j);
    border(a, penalty, size() - 1);
  }

  /// Appends j unless that would make M singular.
  void append_if_independent(const MatrixView& a, const Penalty& penalty, Index j) {
    append(a, penalty, j);
    const Index last = size() - 1;
    if (!(std::abs(r_(last, last)) > kDependent * r_.col(last).head(size()).norm())) remove(last);
  }

  void remove(Index position) {
    const Index k = size();
    // Once this column of Q' is e_0, row 0 of the factors holds all of M's departing row.
    rotated_.head(k) = q_transposed_.col(position).head(k);
    collapse_rotated();
    for (Index i = 1; i < k; ++i) {
      move_row_up(q_transposed_, i, position);
      move_row_up(r_, i, position);
    }
    members_.remove(position);
    restore_triangle(position);
  }

  /// Follows A += left right'.
  void add_outer_product(const VectorView& left, const VectorView& right) {
    const Index k = size();
    if (k == 0) return;
    for (Index i = 0; i < k; ++i) gathered_[i] = unit(i) * left[members_[i]];
    rotate_gathered(k);
    collapse_rotated();
    for (Index i = 0; i < k; ++i) r_(0, i) += rotated_[0] * unit(i) * right[members_[i]];
    restore_triangle(0);
  }

  /// x = M^-1 rhs, both in the set's order. Refinement against A itself absorbs drift in the
  /// factors and in the ridge; where it does not, the factors are rebuilt.
  void solve(const MatrixView& a, const Penalty& penalty, const Vector& rhs, Vector& x) {
    if (refine(a, penalty, rhs, x)) return;
    for (Index i = 0; i < size(); ++i) border(a, penalty, i);
    refine(a, penalty, rhs, x);
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  static constexpr double kDependent = 1e-12;
  static constexpr int kRefinements = 10;

  double unit(Index position) const { return units_[members_[position]]; }

  /// Extends the factors of the first k members by member k.
  void border(const MatrixView& a, const Penalty& penalty, Index k) {
    const Index j = members_[k];
    const double magnitude = std::abs(a(j, j)) + penalty.ridge(j);
    units_[j] = magnitude > 0 ? 1 / std::sqrt(magnitude) : 1;
    for (Index i = 0; i < k; ++i) {
      gathered_[i] = unit(i) * a(members_[i], j) * units_[j];
      r_(k, i) = unit(i) * a(j, members_[i]) * units_[j];
    }
    rotate_gathered(k);
    r_.col(k).head(k) = rotated_.head(k);
    r_(k, k) = units_[j] * (a(j, j) + penalty.ridge(j)) * units_[j];
    q_transposed_.row(k).head(k).setZero();
    q_transposed_.col(k).head(k).setZero();
    q_transposed_(k, k) = 1;
    for (Index i = 0; i < k; ++i) {
      rotate_rows(Givens::zeroing(r_(i, i), r_(k, i)), i, k, k + 1);
      r_(k, i) = 0;
    }
  }

  void rotate_gathered(Index k) {
    rotated_.head(k).noalias() = q_transposed_.topLeftCorner(k, k) * gathered_.head(k);
  }

  void rotate_rows(const Givens& rotation, Index upper, Index lower, Index k) {
    rotation.apply(&r_(upper, upper), &r_(lower, upper), k - upper);
    rotation.apply(&q_transposed_(upper, 0), &q_transposed_(lower, 0), k);
  }

  /// Rotates `rotated_` onto e_0, which gives R one subdiagonal.
  void collapse_rotated() {
    for (Index i = size() - 1; i > 0; --i) {
      const Givens rotation = Givens::zeroing(rotated_[i - 1], rotated_[i]);
      rotation.apply(&rotated_[i - 1], &rotated_[i]);
      rotate_rows(rotation, i - 1, i, size());
    }
  }

  /// Clears R's subdiagonal from column `first` on.
  void restore_triangle(Index first) {
    for (Index i = first; i + 1 < size(); ++i) {
      rotate_rows(Givens::zeroing(r_(i, i), r_(i + 1, i)), i, i + 1, size());
      r_(i + 1, i) = 0;
    }
  }

  void move_row_up(RowMatrix& matrix, Index row, Index skipped_column) const {
    const double* source = &matrix(row, 0);
    double* rest = std::copy(source, source + skipped_column, &matrix(row - 1, 0));
    std::copy(source + skipped_column + 1, source + size(), rest);
  }

  /// Returns whether the residual came down to rounding.
  bool refine(const MatrixView& a, const Penalty& penalty, const Vector& rhs, Vector& x) {
    const Index k = size();
    x.head(k).setZero();
    residual_.head(k) = rhs.head(k);
    for (int pass = 0; pass < kRefinements; ++pass) {
      add_correction(x);
      residual_.head(k) = rhs.head(k);
      double terms = 0, error = 0;
      for (Index c = 0; c < k; ++c) {
        const Index j = members_[c];
        for (Index i = 0; i < k; ++i) residual_[i] -= a(members_[i], j) * x[c];
        residual_[c] -= penalty.ridge(j) * x[c];
        terms +=
            std::abs(x[c] * (a(j, j) + penalty.ridge(j))) * unit(c) + std::abs(rhs[c]) * unit(c);
      }
      for (Index i = 0; i < k; ++i) error = std::max(error, std::abs(residual_[i]) * unit(i));
      if (error <= 64 * kEpsilon * terms) return true;
    }
    return false;
  }

  /// x += M^-1 residual. A zero pivot is read as a tiny one, which yields a long null vector.
  void add_correction(Vector& x) {
    const Index k = size();
    for (Index i = 0; i < k; ++i) gathered_[i] = unit(i) * residual_[i];
    rotate_gathered(k);
    for (Index i = k - 1; i >= 0; --i) {
      const Index rest = k - i - 1;
      const double known = r_.row(i).segment(i + 1, rest).dot(rotated_.segment(i + 1, rest));
      const double pivot = std::copysign(std::max(std::abs(r_(i, i)), kEpsilon), r_(i, i));
      rotated_[i] = (rotated_[i] - known) / pivot;
      x[i] += unit(i) * rotated_[i];
    }
  }

  ActiveSet members_;
  RowMatrix q_transposed_;  // Both are left uninitialised, so that a small set touches few pages.
  RowMatrix r_;
  Vector units_;

  // Scratch, not state.
  Vector gathered_;
  Vector rotated_;
  Vector residual_;
};

}  // namespace kerneltd
