// The nested L1 problem of Song et al.
#pragma once

#include <vector>

#include "coordinate_descent.hpp"
#include "projection.hpp"

namespace kerneltd {

/// Minimises |Phi w - Pi (r + gamma Phi_next w)|^2 / 2 + penalty(w), where Pi projects on the span
/// of the features: a Lasso with Gram matrix A'C^+ A and linear term A'C^+ b.
///
/// It starts with no data. Each signal is a column of b, and starts from its own last solution.
/// `add` and `solve` allocate nothing.
class NestedLasso {
 public:
  explicit NestedLasso(Index size, Index signals = 1)
      : projection_(checked(size, signals)), linear_(Vector::Zero(size)) {
    for (Index s = 0; s < signals; ++s) solvers_.emplace_back(size);
  }

  Index size() const { return projection_.size(); }
  Index signals() const { return projection_.signals(); }
  const Vector& weights(Index signal = 0) const { return solvers_.at(signal).weights(); }

  void start_from(const VectorView& weights, Index signal = 0) {
    solvers_.at(signal).start_from(weights);
  }

  /// Replaces the data by the sums C = Phi'Phi, A = Phi'(Phi - gamma Phi_next) and b = Phi'r, in
  /// O(n^3). If C is refused or the poll throws, assign again before solving.
  void assign(const MatrixView& covariance, const MatrixView& a, const MatrixView& b,
              const Poll& poll = {}) {
    require_size("covariance", covariance.rows(), size(), "rows");
    require_size("covariance", covariance.cols(), size(), "columns");
    require_size("a", a.rows(), size(), "rows");
    require_size("a", a.cols(), size(), "columns");
    require_size("b", b.rows(), size(), "rows");
    require_size("b", b.cols(), signals(), "columns");
    for (auto& solver : solvers_) solver.gram_changed();
    projection_.assign(covariance, a, b, poll);
  }

  /// Adds a transition in O(n^2). `difference` is features - gamma next_features.
  void add(const VectorView& features, const VectorView& difference, const VectorView& rewards) {
    require_size("features", features.size(), size());
    require_size("difference", difference.size(), size());
    require_size("reward", rewards.size(), signals());
    projection_.add(features, difference, rewards, [&](const auto& added, const auto& subtracted) {
      for (auto& solver : solvers_) solver.gram_changed(added, subtracted);
    });
  }

  /// The smallest l1 at which every penalised weight is zero.
  double largest_l1(const Penalty& penalty, Index signal = 0) {
    require_index("signal", signal, signals());
    const Matrix& gram = projection_.gram();
    check_l1_problem(size(), gram, linear_, penalty, {});
    Vector top = Vector::Zero(size());
    if (penalty.intercept && gram(0, 0) > 0) top[0] = projection_.linear()(0, signal) / gram(0, 0);
    projection_.refined_linear(signal, top, linear_);
    return largest_useful_l1(gram, linear_, penalty);
  }

  /// Refines the projection and solves the Lasso in turn, until the weights need no change.
  SolveReport solve(const Penalty& penalty, Index signal = 0, const Stopping& stopping = {},
                    const Poll& poll = {}) {
    require_index("signal", signal, signals());
    CoordinateDescent& solver = solvers_[signal];
    Index sweeps = 0;
    for (int pass = 1;; ++pass) {
      projection_.refined_linear(signal, solver.weights(), linear_);
      const SolveReport last = solver.solve(projection_.gram(), linear_, penalty, stopping, poll);
      sweeps += last.iterations;
      if (last.iterations == 0 || !last.converged || pass == kMaxPasses) {
        return {last.iterations == 0, sweeps, last.residual};
      }
    }
  }

 private:
  static constexpr int kMaxPasses = 100;

  static Projection checked(Index size, Index signals) {
    require_count("size", size, 1, kMaxSize + 1);
    require_count("signals", signals, 1);
    return {size, signals};
  }

  Projection projection_;
  std::vector<CoordinateDescent> solvers_;
  Vector linear_;  // scratch, not state
};

}  // namespace kerneltd
