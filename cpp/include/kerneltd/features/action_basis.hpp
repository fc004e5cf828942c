// A block of features for each discrete action.
#pragma once

#include "basis.hpp"

namespace kerneltd {

/// Its input is a state followed by the probability of each action, and block a of its features is
/// p(a) times the state's own. So weights give Q(s, a) for a certain action, and V(s) for a policy.
class ActionBasis final : public Basis {
 public:
  /// `sharing` is the prior correlation of two actions' values. `inner` must outlive this.
  ActionBasis(const Basis& inner, Index actions, double sharing)
      : inner_(inner), actions_(actions), sharing_(sharing) {
    require_count("the number of actions", actions, 1);
    require_count("the number of actions times centers", actions * inner.size(), 1);
    require_size("the basis of each action", inner.intercepts(), 1, "intercepts");
    require_between("sharing", sharing, 0, 0.999);
  }

  const Basis& inner() const { return inner_; }
  Index columns() const override { return inner_.columns() + actions_; }
  Index size() const override { return actions_ * inner_.size(); }
  Index intercepts() const override { return actions_; }

  void features_of_many(const MatrixView& inputs, MatrixRef out) const override {
    auto own = out.topRows(inner_.size());
    inner_.features_of_many(inputs.topRows(inner_.columns()), own);
    for (Index a = actions_ - 1; a >= 0; --a) {
      out.middleRows(a * own.rows(), own.rows()) =
          own * inputs.row(inner_.columns() + a).asDiagonal();
    }
  }

  /// Block (a, b) is the inner penalty times entry (a, b) of the inverse correlation matrix. The
  /// mean of the intercepts is free, and their differences from it are not.
  Matrix penalty() const override {
    const Matrix own = inner_.penalty();
    const Index n = own.rows();
    const double common = sharing_ / (1 + double(actions_ - 1) * sharing_);
    Matrix penalty(size(), size());
    for (Index b = 0; b < actions_; ++b) {
      for (Index a = 0; a < actions_; ++a) {
        penalty.block(a * n, b * n, n, n) = ((a == b) - common) / (1 - sharing_) * own;
        penalty(a * n, b * n) = ((a == b) - 1 / double(actions_)) / (1 - sharing_);
      }
    }
    return penalty;
  }

  void predict(const MatrixView& weights, const MatrixView& inputs, MatrixRef out,
               const Execution& execution) const override {
    Matrix by_action = weights;
    by_action.resize(inner_.size(), actions_ * weights.cols());  // keeps the entries in place
    Matrix table(by_action.cols(), inputs.cols());
    inner_.predict(by_action, inputs.topRows(inner_.columns()), table, execution);
    for (Index s = 0; s < weights.cols(); ++s) {
      const auto values = table.middleRows(s * actions_, actions_);
      out.row(s) = values.cwiseProduct(inputs.bottomRows(actions_)).colwise().sum();
    }
  }

 private:
  const Basis& inner_;
  Index actions_;
  double sharing_;
};

}  // namespace kerneltd
