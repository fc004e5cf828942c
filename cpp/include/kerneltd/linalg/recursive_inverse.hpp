// The inverse of a changing matrix, and the solution that goes with it, in O(n^2) a change.
#pragma once

#include "deferred_matrix.hpp"
#include "lu.hpp"

namespace kerneltd {

/// What a new feature adds to a system M w = b.
struct Border {
  VectorView column, row;  ///< against the old features
  double corner;
  VectorView rhs;  ///< one entry a signal
};

/// P = M^-1 (size x size, not symmetric) and mu = P b (size x signals).
///
/// Each change returns whether it kept its accuracy; one that would overflow is skipped. A feature
/// may be switched off: its row and column of P and its row of mu are then zero.
class RecursiveInverse {
 public:
  /// Starts with every feature switched off.
  RecursiveInverse(Index size, Index signals) {
    require_count("size", size, 0, kMaxSize + 1);
    require_count("signals", signals, 1);
    errors_.resize(signals);
    reserve(size);
    inverse_.grow(size);
  }

  Index size() const { return inverse_.size(); }
  Index signals() const { return errors_.size(); }
  DeferredMatrix& inverse() { return inverse_; }
  MatrixRef solution() { return solution_.topRows(size()); }

  void reserve(Index capacity) {
    inverse_.reserve(capacity);
    enlarge(solution_, capacity, signals());
    enlarge(gain_, capacity);
    enlarge(row_, capacity);
    enlarge(swaps_, capacity);
  }

  /// M += u v' and b += u r' (equations 20 and 21).
  bool update(const VectorView& u, const VectorView& v, const VectorView& rewards) {
    inverse_.multiply_both(u, v, gain(), row());
    for (Index s = 0; s < signals(); ++s) errors_[s] = rewards[s] - v.dot(solution().col(s));
    return absorb_rank_one(v.dot(gain()));
  }

  /// Straight after `update`, the new P u is the first times the second.
  std::pair<VectorView, double> last_gain() { return {gain(), factor_}; }

  /// M(i, i) += amount, which needs no sweep.
  bool add_to_diagonal(Index i, double amount) {
    take_cross(i);
    gain() *= amount;
    errors_ = -solution_.row(i).transpose();
    return absorb_rank_one(gain_[i]);
  }

  /// Given row i of M and of b, makes that row of M P = I and of M mu = b exact again. Updates keep
  /// exact rows exact, so a round of all the rows is a Newton step on the inverse.
  template <class Rhs>
  bool refine_row(Index i, const VectorView& entries, const Rhs& rhs) {
    inverse_.multiply_both(entries, entries, gain(), row());
    inverse_.get_column(i, gain());
    row() = -row();
    row_[i] += 1;
    for (Index s = 0; s < signals(); ++s) errors_[s] = rhs[s] - entries.dot(solution().col(s));
    return absorb(1, +1);
  }

  /// M and b are both multiplied by `factor`.
  void fade(double factor) { inverse_.rescale(1 / factor); }

  /// Gives M a last row and column (equations 24 and 25).
  bool append(const Border& border) {
    reserve(size() + 1);
    const double explained = multiply_border(border);
    inverse_.grow(1);
    return absorb_border(size() - 1, border.corner, explained);
  }

  /// Switches feature i on. The border's own entries at i play no part.
  bool switch_on(Index i, const Border& border) {
    return absorb_border(i, border.corner, multiply_border(border));
  }

  /// The Schur downdate P -= P e e' P / P(i, i), which also corrects mu.
  bool switch_off(Index i) {
    take_cross(i);
    errors_ = -solution_.row(i).transpose();
    const double pivot = gain_[i];
    const bool accurate = gain().norm() * row().norm() < kMostLost * kMostLost * pivot * pivot;
    const bool applied = absorb(pivot, -1);
    inverse_.clear_row(i);
    inverse_.clear_column(i);
    solution_.row(i).setZero();
    return applied && accurate;
  }

  /// Deletes row and column i of P. Only after `switch_off` is that the inverse of a part of M.
  void erase(Index i) {
    erase_row(solution_, i, size());
    inverse_.erase(i);
  }

  void rotate(const Rotations& rotations) {
    inverse_.rotate(rotations);
    rotations.apply_to_rows(solution_);
  }

  /// Replaces the matrix that the caller has put in `inverse()` by its inverse, allocating nothing:
  /// Gauss-Jordan elimination with partial pivoting, whose steps are held-back rank-one updates.
  /// Returns false, leaving nothing of use, if the matrix is singular.
  bool invert(const Execution& execution = {}) {
    for (Index j = 0; j < size(); ++j) {
      Index best;
      inverse_.get_column(j, gain());
      const double largest = gain().tail(size() - j).cwiseAbs().maxCoeff(&best);
      if (!(largest > kLeastPivot)) return false;
      best += j;
      swaps_[j] = best;
      inverse_.swap_rows(j, best);
      std::swap(gain_[j], gain_[best]);
      const double pivot = gain_[j];
      inverse_.get_row(j, row());
      inverse_.clear_row(j);
      inverse_.clear_column(j);
      gain_[j] = -1;
      row_[j] = 1;
      inverse_.add_outer(-1 / pivot, gain(), row());
      execution.report();
    }
    MatrixRef entries = inverse_.dense();
    for (Index j = size() - 1; j >= 0; --j) entries.col(j).swap(entries.col(swaps_[j]));
    return true;
  }

 private:
  /// A change may amplify rounding by this much and still count as accurate.
  static constexpr double kMostLost = 1e8;

  VectorRef gain() { return gain_.head(size()); }
  VectorRef row() { return row_.head(size()); }

  void take_cross(Index i) {
    inverse_.get_column(i, gain());
    inverse_.get_row(i, row());
  }

  /// Sets gain = P h, row = P' g and errors = g' mu - q, and returns g' P h.
  double multiply_border(const Border& border) {
    inverse_.multiply_both(border.column, border.row, gain(), row());
    for (Index s = 0; s < signals(); ++s) {
      errors_[s] = border.row.dot(solution().col(s)) - border.rhs[s];
    }
    return border.row.dot(gain());
  }

  bool absorb_border(Index i, double corner, double explained) {
    gain_[i] = row_[i] = -1;
    const double pivot = corner - explained;
    return absorb(pivot, +1) && std::abs(corner) < kMostLost * std::abs(pivot);
  }

  bool absorb_rank_one(double leverage) {
    const double pivot = 1 + leverage;
    return absorb(pivot, -1) && std::abs(pivot) < kMostLost && std::abs(pivot) * kMostLost > 100;
  }

  /// P += sign gain row' / pivot and mu += gain errors' / pivot: the form of every change.
  bool absorb(double pivot, double sign) {
    const double factor = 1 / pivot;
    factor_ = factor;
    const double change = gain().squaredNorm() * factor * factor;
    if (!(change * (row().squaredNorm() + errors_.squaredNorm()) < 1e280)) return false;
    inverse_.add_outer(sign * factor, gain(), row());
    for (Index s = 0; s < signals(); ++s) solution().col(s) += errors_[s] * factor * gain();
    return true;
  }

  DeferredMatrix inverse_;
  Matrix solution_;

  // Scratch, not state.
  Vector gain_, row_, errors_;
  double factor_ = 0;
  IndexVector swaps_;
};

}  // namespace kerneltd
