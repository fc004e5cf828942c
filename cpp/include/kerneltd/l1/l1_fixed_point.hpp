// The L1-regularised TD fixed point of Kolter and Ng.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "../base/types.hpp"
#include "../linalg/active_qr.hpp"
#include "l1_problem.hpp"

namespace kerneltd {

/// Finds w with b - (A + l2 S^2) w in l1 S d|w|_1.
///
/// A is not symmetric, so there is no objective to descend and plain iteration can diverge.
/// Instead the current weights are made exact for a nearby problem, by an offset to b and the
/// last l1, and the piecewise-linear path from there to the real problem is followed. If
/// A + A' is positive definite the path is unique and reaches its end. Otherwise it can turn
/// back, and is followed through the turn as in Lemke's method. If it never arrives, the result
/// is the fixed point for the smallest l1 on the path, and is reported as not converged.
///
/// A solve starts from the last one. Between solves b and the penalty may change freely; a change
/// of A is announced with `matrix_changed`. Only the constructor allocates.
class L1FixedPoint {
 public:
  explicit L1FixedPoint(Index size)
      : weights_(Vector::Zero(size)),
        factor_(size),
        signs_(weights_),
        slack_(weights_),
        offset_(weights_),
        slack_rate_(weights_),
        rhs_(weights_),
        direction_(weights_),
        furthest_(weights_) {}

  Index size() const { return weights_.size(); }
  const Vector& weights() const { return weights_; }

  /// Makes the next solve start from zero.
  void matrix_changed() { warm_ = false; }

  /// Follows A += left right' in O(k^2).
  void matrix_changed(const VectorView& left, const VectorView& right) {
    if (warm_) factor_.add_outer_product(left, right);
  }

  /// An iteration is a segment of the path.
  SolveReport solve(const MatrixView& a, const VectorView& b, const Penalty& penalty,
                    const Stopping& stopping = {}, const Poll& poll = {}) {
    check_l1_problem(size(), a, b, penalty, stopping);
    const Problem problem{a, b, penalty, {a, b, penalty, stopping.tolerance}, poll};
    const Index budget = std::min(stopping.max_iterations, kSegmentsPerFeature * size() + 100);
    const bool was_warm = warm_;
    warm_ = false;
    segments_ = 0;
    if (penalty.l1 == 0) {
      if (!was_warm) restart(problem);
      warm_ = solve_without_l1(problem);
    } else if (was_warm && l1_ > 0) {
      warm_ = follow_path(problem, budget, /*through_turns=*/false) && polish(problem);
    }
    if (!warm_) {
      restart(problem);
      warm_ = follow_path(problem, segments_ + budget, /*through_turns=*/true) && polish(problem);
      if (!warm_) weights_ = furthest_;
    }
    l1_ = penalty.l1;
    return {warm_, segments_, problem.test.residual(worst_violation(problem))};
  }

 private:
  static constexpr Index kSegmentsPerFeature = 50;
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  struct Problem {
    const MatrixView& a;
    const VectorView& b;
    const Penalty& penalty;
    OptimalityTest test;
    const Poll& poll;

    /// An undetermined intercept is held at zero, and its equation is dropped.
    bool is_held(Index j) const { return penalty.weight(j) == 0 && !determines_intercept(a(j, j)); }
  };

  /// The end of a segment: a coordinate joins or leaves, with the sign of its slack.
  struct Event {
    double distance = kInfinity;
    Index coordinate = -1;
    double sign = 0;
  };

  /// Moves to the top of the path, where only the intercept is active.
  void restart(const Problem& problem) {
    factor_.clear();
    weights_.setZero();
    if (problem.penalty.intercept && !problem.is_held(0)) {
      factor_.append(problem.a, problem.penalty, 0);
      weights_[0] = problem.b[0] / problem.a(0, 0);
    }
    l1_ = std::max(problem.penalty.l1, largest_useful_l1(problem.a, problem.b, problem.penalty));
    furthest_ = weights_;
  }

  bool solve_without_l1(const Problem& problem) {
    for (Index j = 0; j < size(); ++j) {
      if (factor_.members().contains(j) || problem.is_held(j)) continue;
      if (problem.poll) problem.poll(0);
      factor_.append_if_independent(problem.a, problem.penalty, j);
    }
    return polish(problem);
  }

  /// Chooses the offset for which the weights are a fixed point at `l1_`.
  void make_start_exact(const Problem& problem) {
    compute_slack(problem.a, problem.b, problem.penalty, weights_, slack_);
    for (Index j = 0; j < size(); ++j) {
      const double bound = l1_ * problem.penalty.weight(j);
      double start = slack_[j];
      if (factor_.members().contains(j)) {
        start = signs_[j] * bound;
      } else if (std::abs(start) > bound * (1 + 1e-9)) {
        start = 0;  // Well inside, so that violators do not all join at once.
      }
      offset_[j] = slack_[j] - start;
      slack_[j] = start;
    }
  }

  /// At `remaining` = t, the problem has b - t offset and l1 + t (l1_ - l1). Runs t from 1 to 0.
  bool follow_path(const Problem& problem, Index last_segment, bool through_turns) {
    make_start_exact(problem);
    const double fall = l1_ - problem.penalty.l1;
    double remaining = 1, least_remaining = 1;
    Event event;
    while (segments_++ < last_segment) {
      if (problem.poll) problem.poll(0);
      const double heading = find_direction(problem, fall, event);
      if (heading < 0 && !through_turns) return false;
      const double reach = heading > 0 ? remaining : kInfinity;
      event = next_event(problem, problem.penalty.l1 + remaining * fall, heading * fall, reach);
      const double distance = std::min(event.distance, reach);
      if (!std::isfinite(distance * slack_rate_.sum())) return false;
      const ActiveSet& members = factor_.members();
      for (Index i = 0; i < members.size(); ++i) weights_[members[i]] += distance * direction_[i];
      if (event.distance >= reach) return true;
      slack_ += distance * slack_rate_;
      remaining -= heading * distance;
      pivot(problem, event);
      if (remaining < least_remaining) {
        least_remaining = remaining;
        furthest_ = weights_;
      }
    }
    return false;
  }

  /// Sets the rates of the weights and the slack. Returns 1 towards the goal and -1 away from it:
  /// the heading on which the last event's coordinate moves off the boundary that it just met.
  double find_direction(const Problem& problem, double fall, const Event& last) {
    const ActiveSet& members = factor_.members();
    const Index k = members.size();
    for (Index i = 0; i < k; ++i) {
      const Index j = members[i];
      rhs_[i] = offset_[j] + fall * signs_[j] * problem.penalty.weight(j);
    }
    factor_.solve(problem.a, problem.penalty, rhs_, direction_);
    slack_rate_ = offset_;
    for (Index i = 0; i < k; ++i) {
      slack_rate_ -= direction_[i] * problem.a.col(members[i]);
      slack_rate_[members[i]] -= direction_[i] * problem.penalty.ridge(members[i]);
    }
    if (last.coordinate < 0) return 1;
    const Index j = last.coordinate;
    const double progress = members.contains(j)
                                ? last.sign * direction_[k - 1]
                                : -last.sign * slack_rate_[j] - fall * problem.penalty.weight(j);
    if (progress >= 0) return 1;
    direction_.head(k) *= -1;
    slack_rate_ *= -1;
    return -1;
  }

  Event next_event(const Problem& problem, double l1, double fall, double reach) const {
    Event first;
    const ActiveSet& members = factor_.members();
    for (Index i = 0; i < members.size(); ++i) {
      const Index j = members[i];
      if (problem.penalty.weight(j) == 0 || signs_[j] * direction_[i] >= 0) continue;
      const double distance = std::max(0.0, -weights_[j] / direction_[i]);
      if (distance < first.distance) first = {distance, j, signs_[j]};
    }
    const double allowance = problem.test.allowance(weights_);
    for (Index j = 0; j < size(); ++j) {
      const double weight = problem.penalty.weight(j);
      if (weight == 0 || members.contains(j)) continue;
      for (const double sign : {1.0, -1.0}) {
        const double gap = l1 * weight - sign * slack_[j];
        const double closing = sign * slack_rate_[j] + fall * weight;
        // A copy of an active feature rides along its bound, and must not join on rounding.
        if (closing <= 1e-11 * std::abs(slack_rate_[j])) continue;
        if (closing * std::min(reach, 1.0) <= 0.25 * allowance * weight) continue;
        const double distance = std::max(0.0, gap / closing);
        if (distance < first.distance) first = {distance, j, sign};
      }
    }
    return first;
  }

  void pivot(const Problem& problem, const Event& event) {
    const Index j = event.coordinate;
    weights_[j] = 0;
    signs_[j] = event.sign;
    if (!factor_.members().contains(j)) return factor_.append(problem.a, problem.penalty, j);
    Index position = 0;
    while (factor_.members()[position] != j) ++position;
    factor_.remove(position);
  }

  /// Removes the error gathered along the path. Returns whether the result is a fixed point.
  bool polish(const Problem& problem) {
    const ActiveSet& members = factor_.members();
    for (int pass = 0;; ++pass) {
      if (worst_violation(problem) <= problem.test.allowance(weights_)) return true;
      if (pass == 2) return false;
      for (Index i = 0; i < members.size(); ++i) {
        rhs_[i] = slack_[members[i]] - signs_[members[i]] * problem.penalty.bound(members[i]);
      }
      factor_.solve(problem.a, problem.penalty, rhs_, direction_);
      for (Index i = 0; i < members.size(); ++i) {
        const Index j = members[i];
        weights_[j] += direction_[i];
        // A weight that ends the path at zero can land on either side of it.
        if (weights_[j] * signs_[j] * problem.penalty.bound(j) < 0) weights_[j] = 0;
      }
    }
  }

  double worst_violation(const Problem& problem) {
    compute_slack(problem.a, problem.b, problem.penalty, weights_, slack_);
    if (!slack_.allFinite()) return kInfinity;
    double worst = 0;
    for (Index j = 0; j < size(); ++j) {
      if (problem.is_held(j)) continue;
      worst = std::max(worst, problem.penalty.violation(j, weights_[j], slack_[j]));
    }
    return worst;
  }

  Vector weights_;
  ActiveQr<Penalty> factor_;
  Vector signs_;
  double l1_ = 0;      // The penalty at which the weights were last a fixed point.
  bool warm_ = false;  // Whether the weights, signs and factor belong together.

  // Scratch, not state.
  Vector slack_;
  Vector offset_;
  Vector slack_rate_;
  Vector rhs_;
  Vector direction_;
  Vector furthest_;
  Index segments_ = 0;
};

}  // namespace kerneltd
