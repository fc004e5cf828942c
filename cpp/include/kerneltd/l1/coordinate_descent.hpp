// The Lasso and the elastic net on a Gram matrix.
#pragma once

#include <algorithm>
#include <cmath>

#include "../base/types.hpp"
#include "../linalg/active_cholesky.hpp"
#include "l1_problem.hpp"

namespace kerneltd {

/// Minimises w'Gw / 2 - q'w + penalty(w) for a positive semidefinite G, singular or not.
///
/// Sweeps over the worst violators find the support. Once their cost rivals that of an exact
/// solve on that support, the exact solve is made. Well-conditioned problems thus never pay
/// for a large factor, and ill-conditioned ones never crawl. Both steps lower the objective.
///
/// A solve starts from the last one's weights and factor. Between solves q and the penalty may
/// change freely; a change of G is announced with `gram_changed`. Only the constructor allocates.
class CoordinateDescent {
 public:
  explicit CoordinateDescent(Index size)
      : weights_(Vector::Zero(size)),
        factor_(size),
        factored_ridges_(weights_),
        slack_(weights_),
        active_slack_(weights_),
        direction_(weights_) {}

  Index size() const { return weights_.size(); }
  const Vector& weights() const { return weights_; }

  void start_from(const VectorView& weights) {
    require_vector("start", weights, size());
    weights_ = weights;
  }

  void gram_changed() {
    factor_.clear();
    jitter_ = kSmallestJitter;
  }

  /// Follows G += added added' - subtracted subtracted' in O(k^2).
  void gram_changed(const VectorView& added, const VectorView& subtracted) {
    factor_.add_outer_product(added);
    factor_.subtract_outer_product(subtracted);
  }

  /// An iteration is a sweep. Throws, and resets the weights, if G proves indefinite.
  SolveReport solve(const MatrixView& gram, const VectorView& linear, const Penalty& penalty,
                    const Stopping& stopping = {}, const Poll& poll = {}) {
    check_l1_problem(size(), gram, linear, penalty, stopping);
    const OptimalityTest test(gram, linear, penalty, stopping.tolerance);
    drop_factor_if_ridges_moved(penalty);
    compute_slack(gram, linear, penalty, weights_, slack_);
    double sweep_flops = 0;
    for (Index iteration = 0;; ++iteration) {
      const double worst = worst_violation(penalty);
      const bool converged = test.is_close(worst) && worst <= test.allowance(weights_);
      if (converged || iteration == stopping.max_iterations) {
        return {converged, iteration, test.residual(worst)};
      }
      if (poll) poll(0);
      sweep_flops += sweep(gram, penalty, kWorkingFraction * worst);
      if (sweep_flops >= kPatience * exact_solve_flops()) {
        factor_support(gram, penalty, poll);
        solve_on_support(penalty, poll);
        compute_slack(gram, linear, penalty, weights_, slack_);
        sweep_flops = 0;
      }
    }
  }

 private:
  // The working set: coordinates whose violation is at least this fraction of the worst.
  static constexpr double kWorkingFraction = 0.5;
  // Sweeps may spend this fraction of an exact solve's flops before it is made.
  static constexpr double kPatience = 0.2;
  // The factor's diagonal is raised by this fraction, which makes the exact solve a proximal
  // step. Along a null direction of G that step is so long that it ends at a sign change, which
  // removes one of the dependent columns. The slack never sees the jitter, so it adds no bias.
  static constexpr double kSmallestJitter = 1e-14;
  static constexpr double kLargestJitter = 1e-3;

  [[noreturn]] void refuse_gram() {
    weights_.setZero();
    gram_changed();
    refuse("gram must be positive semidefinite, and scaled so that the weights do not overflow");
  }

  double worst_violation(const Penalty& penalty) {
    if (!std::isfinite(slack_.sum())) refuse_gram();
    double worst = 0;
    for (Index j = 0; j < size(); ++j) {
      worst = std::max(worst, penalty.violation(j, weights_[j], slack_[j]));
    }
    return worst;
  }

  /// Minimises along each coordinate that violates by `threshold` or more. Returns the flops.
  double sweep(const MatrixView& gram, const Penalty& penalty, double threshold) {
    Index updates = 0;
    for (Index j = 0; j < size(); ++j) {
      if (penalty.violation(j, weights_[j], slack_[j]) < threshold) continue;
      const double curvature = gram(j, j) + penalty.ridge(j);
      const double pull = slack_[j] + curvature * weights_[j];
      const double excess = std::abs(pull) - penalty.bound(j);
      const double next = excess > 0 && curvature > 0 ? std::copysign(excess, pull) / curvature : 0;
      const double change = next - weights_[j];
      weights_[j] = next;
      slack_ -= change * gram.col(j);
      slack_[j] -= change * penalty.ridge(j);
      ++updates;
    }
    constexpr Index kScanInUpdates = 10;  // Two scalar scans, against vectorised updates.
    return 2.0 * static_cast<double>(size() * (updates + kScanInUpdates));
  }

  double exact_solve_flops() const {
    Index support = 0, changes = 0;
    for (Index j = 0; j < size(); ++j) {
      support += weights_[j] != 0;
      changes += (weights_[j] != 0) != factor_.members().contains(j);
    }
    const auto k = static_cast<double>(support);
    return static_cast<double>(changes + 2) * k * k + 2 * k * static_cast<double>(size());
  }

  // A factor with slightly stale ridges still gives a descent step that removes most of the
  // error, so scales that drift online do not force a new factor at every step.
  void drop_factor_if_ridges_moved(const Penalty& penalty) {
    for (Index i = 0; i < factor_.size(); ++i) {
      const Index j = factor_.members()[i];
      if (std::abs(penalty.ridge(j) - factored_ridges_[j]) > 0.05 * factored_ridges_[j]) {
        return factor_.clear();
      }
    }
  }

  void factor_support(const MatrixView& gram, const Penalty& penalty, const Poll& poll) {
    for (Index i = factor_.size() - 1; i >= 0; --i) {
      if (weights_[factor_.members()[i]] == 0) factor_.remove(i);
    }
    while (!append_support(gram, penalty, poll)) {
      factor_.clear();
      jitter_ *= 10;
      if (jitter_ > kLargestJitter) refuse_gram();
    }
  }

  /// Returns false if rounding in G outweighs the jitter.
  bool append_support(const MatrixView& gram, const Penalty& penalty, const Poll& poll) {
    for (Index j = 0; j < size(); ++j) {
      if (weights_[j] == 0 || factor_.members().contains(j)) continue;
      const double ridge = factored_ridges_[j] = penalty.ridge(j);
      if (gram(j, j) + ridge <= 0) continue;
      const double jitter = jitter_ * (gram(j, j) + ridge);
      if (!factor_.append(gram, j, ridge + jitter, 0.75 * jitter)) return false;
      if (poll) poll(0);
    }
    return true;
  }

  /// Newton steps with the signs held. A weight that reaches zero leaves, and the rest go on.
  void solve_on_support(const Penalty& penalty, const Poll& poll) {
    const ActiveSet& members = factor_.members();
    for (Index i = 0; i < members.size(); ++i) {
      const Index j = members[i];
      active_slack_[i] = slack_[j] - std::copysign(penalty.bound(j), weights_[j]);
    }
    while (members.size() > 0) {
      const Index k = members.size();
      direction_.head(k) = active_slack_.head(k);
      factor_.solve_in_place(direction_);
      double step = 1;
      Index leaving = -1;
      for (Index i = 0; i < k; ++i) {
        const double w = weights_[members[i]];
        const bool shrinks = std::signbit(w) != std::signbit(direction_[i]);
        if (shrinks && std::abs(w) < step * std::abs(direction_[i]) &&
            penalty.bound(members[i]) > 0) {
          step = -w / direction_[i];
          leaving = i;
        }
      }
      for (Index i = 0; i < k; ++i) weights_[members[i]] += step * direction_[i];
      if (leaving < 0) return;
      weights_[members[leaving]] = 0;
      active_slack_.head(k) *= 1 - step;
      ActiveSet::erase(active_slack_.data(), leaving, k);
      factor_.remove(leaving);
      if (poll) poll(0);
    }
  }

  Vector weights_;
  ActiveCholesky factor_;
  Vector factored_ridges_;
  double jitter_ = kSmallestJitter;

  // Scratch, not state.
  Vector slack_;
  Vector active_slack_;
  Vector direction_;
};

}  // namespace kerneltd
