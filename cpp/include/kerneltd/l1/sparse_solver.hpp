// From sums to sparse coefficients, by either L1 method.
#pragma once

#include <optional>
#include <vector>

#include "l1_fixed_point.hpp"
#include "nested_lasso.hpp"
#include "sparse_statistics.hpp"
#include "support_refit.hpp"

namespace kerneltd {

/// Stored in files: never renumber.
enum class SparseMethod { Nested, FixedPoint };

/// A cache of factors and warm starts for one SparseStatistics, which every call is given.
class SparseSolver {
 public:
  SparseSolver(const SparseStatistics& sums, SparseMethod method, double l2, bool standardize)
      : penalty_(sums.size()), standardize_(standardize), refitted_(Vector::Zero(sums.size())) {
    require_nonnegative("l2", l2);
    penalty_.l2 = l2;
    penalty_.intercept = sums.basis().intercepts();
    if (method == SparseMethod::Nested) nested_.emplace(sums.size(), sums.signals());
    for (Index s = 0; s < sums.signals(); ++s) {
      if (!nested_) fixed_points_.emplace_back(sums.size());
      refits_.emplace_back(sums.size());
    }
  }

  /// The sums have changed by more than one transition.
  void invalidate() { current_ = false; }

  /// The sums have just taken in one transition. O(n^2).
  void follow_step(const SparseStatistics& sums) {
    if (!current_) return;
    if (nested_) nested_->add(sums.features(), sums.difference(), sums.rewards());
    for (auto& solver : fixed_points_) solver.matrix_changed(sums.features(), sums.difference());
    for (auto& refit : refits_) refit.matrix_changed(sums.features(), sums.difference());
  }

  double largest_l1(const SparseStatistics& sums, Index signal, const Poll& poll) {
    prepare(sums, signal, poll);
    return nested_ ? nested_->largest_l1(penalty_, signal)
                   : largest_useful_l1(sums.a(), sums.b().col(signal), penalty_);
  }

  /// Writes the intercept and the weights to `out`, and returns whether the solver converged.
  bool solve(const SparseStatistics& sums, Index signal, double l1, VectorRef out,
             const Poll& poll) {
    prepare(sums, signal, poll);
    penalty_.l1 = l1;
    const bool converged = nested_ ? solve_nested(sums, signal, poll)
                                   : fixed_points_[signal]
                                         .solve(sums.a(), sums.b().col(signal), penalty_, {}, poll)
                                         .converged;
    sums.to_coefficients(weights(signal), out);
    return converged;
  }

  /// Writes the LSTD solution on the support of the signal's last solve.
  void refit(const SparseStatistics& sums, Index signal, VectorRef out, const Poll& poll) {
    refitted_ = weights(signal);
    refits_[signal].solve(sums.a(), sums.b().col(signal), penalty_, refitted_, poll);
    sums.to_coefficients(refitted_.allFinite() ? refitted_ : weights(signal), out);
  }

 private:
  const Vector& weights(Index signal) const {
    return nested_ ? nested_->weights(signal) : fixed_points_[signal].weights();
  }

  void prepare(const SparseStatistics& sums, Index signal, const Poll& poll) {
    require_index("signal", signal, sums.signals());
    if (standardize_) sums.get_scales(penalty_.scales);
    if (current_) return;
    if (nested_) nested_->assign(sums.covariance(), sums.a(), sums.b(), poll);
    for (auto& solver : fixed_points_) solver.matrix_changed();
    for (auto& refit : refits_) refit.matrix_changed();
    current_ = true;
  }

  bool solve_nested(const SparseStatistics& sums, Index signal, const Poll& poll) {
    try {
      return nested_->solve(penalty_, signal, kStopping, poll).converged;
    } catch (const std::invalid_argument&) {
      // Rounding in the recursion has left the Gram matrix indefinite. The sums are the truth.
      invalidate();
      prepare(sums, signal, poll);
      return nested_->solve(penalty_, signal, kStopping, poll).converged;
    }
  }

  static constexpr Stopping kStopping{1e-10, 20000};

  Penalty penalty_;
  bool standardize_;
  bool current_ = false;
  std::optional<NestedLasso> nested_;
  std::vector<L1FixedPoint> fixed_points_;
  std::vector<SupportRefit> refits_;
  Vector refitted_;  // scratch, not state
};

}  // namespace kerneltd
