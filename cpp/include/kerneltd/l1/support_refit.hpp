// LSTD on a chosen subset of the features.
#pragma once

#include "../base/types.hpp"
#include "../linalg/active_qr.hpp"
#include "l1_problem.hpp"

namespace kerneltd {

/// Solves (A + l2 S^2) w = b on a support, which undoes the L1 penalty's shrinkage. Features that
/// depend on the others get weight zero. The factors carry over from one solve to the next, so a
/// change of A is announced with `matrix_changed`. Only the constructor allocates.
class SupportRefit {
 public:
  explicit SupportRefit(Index size)
      : factor_(size), rhs_(Vector::Zero(size)), solution_(Vector::Zero(size)) {}

  void matrix_changed() { factor_.clear(); }

  /// Follows A += left right' in O(k^2).
  void matrix_changed(const VectorView& left, const VectorView& right) {
    factor_.add_outer_product(left, right);
  }

  /// Refits `weights` in place, on the intercept and the entries that are not zero.
  void solve(const MatrixView& a, const VectorView& b, const Penalty& penalty, VectorRef weights,
             const Poll& poll = {}) {
    const ActiveSet& members = factor_.members();
    const auto wanted = [&](Index j) { return weights[j] != 0 || penalty.weight(j) == 0; };
    for (Index i = members.size() - 1; i >= 0; --i) {
      if (!wanted(members[i])) factor_.remove(i);
    }
    for (Index j = 0; j < weights.size(); ++j) {
      if (!wanted(j) || members.contains(j)) continue;
      if (poll) poll(0);
      factor_.append_if_independent(a, penalty, j);
    }
    for (Index i = 0; i < members.size(); ++i) rhs_[i] = b[members[i]];
    factor_.solve(a, penalty, rhs_, solution_);
    weights.setZero();
    for (Index i = 0; i < members.size(); ++i) weights[members[i]] = solution_[i];
  }

 private:
  ActiveQr<Penalty> factor_;

  // Scratch, not state.
  Vector rhs_;
  Vector solution_;
};

}  // namespace kerneltd
