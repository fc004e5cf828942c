// The fixed-point subiteration of Zhang, Zhu and Niu (equation 35).
#pragma once

#include "../linalg/deferred_matrix.hpp"

namespace kerneltd {

/// alpha <- mu + P (eta alpha - xi sign(alpha)), starting from alpha = mu.
class Subiteration {
 public:
  Subiteration(double eta, double xi, Index max_subiterations, double tolerance)
      : eta_(eta), xi_(xi), tolerance_(tolerance), max_subiterations_(max_subiterations) {
    require_nonnegative("eta", eta);
    require_nonnegative("xi", xi);
    require_nonnegative("tolerance", tolerance);
    require_count("max_subiterations", max_subiterations, 1);
  }

  void reserve(Index capacity) { enlarge(scratch_, capacity, 2); }

  /// Returns the rounds run: until alpha moves by no more than the tolerance, or else the cap,
  /// which is an ordinary end because the signs often cycle.
  Index run(const DeferredMatrix& inverse, const VectorView& mu, VectorRef alpha) {
    reserve(mu.size());
    auto pull = scratch_.col(0).head(mu.size()), next = scratch_.col(1).head(mu.size());
    alpha = mu;
    for (Index round = 1;; ++round) {
      pull = eta_ * alpha - xi_ * alpha.cwiseSign();
      inverse.multiply(pull, next);
      next += mu;
      const double change = (next - alpha).norm();
      if (!std::isfinite(change)) return round;
      alpha = next;
      if (change <= tolerance_ || round == max_subiterations_) return round;
    }
  }

 private:
  double eta_, xi_, tolerance_;
  Index max_subiterations_;
  Matrix scratch_;  // not state
};

}  // namespace kerneltd
