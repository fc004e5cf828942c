// Features of a state and a discrete action.
#pragma once

#include <Eigen/Cholesky>

#include "basis.hpp"

namespace kerneltd {

/// Its input is a state followed by the probability of each action. Each action has a copy of the
/// first `own` inner features, times its probability, and all share the rest. So weights give
/// Q(s, a) for a certain action, and V(s) for a policy.
class ActionBasis final : public Basis {
 public:
  /// `sharing` is the prior correlation of two actions' values. `inner` must outlive this.
  ActionBasis(const Basis& inner, Index actions, double sharing, Index own)
      : inner_(inner), actions_(actions), own_(own), sharing_(sharing) {
    require_count("the number of actions", actions, 1);
    require_size("the basis of each action", inner.intercepts(), 1, "intercepts");
    require_count("the features of each action", own, 1, inner.size());
    require_count("the number of weights", size(), 1);
    require_between("sharing", sharing, 0, 0.99999);
  }

  const Basis& inner() const { return inner_; }
  Index own() const { return own_; }
  Index shared() const { return inner_.size() - own_; }
  Index columns() const override { return inner_.columns() + actions_; }
  Index size() const override { return actions_ * own_ + shared(); }
  Index intercepts() const override { return actions_; }

  /// Where each inner feature is for this action.
  IndexVector places(Index action) const {
    return IndexVector::NullaryExpr(inner_.size(), [&](Index j) {
      return j < own_ ? j * actions_ + action : j + (actions_ - 1) * own_;
    });
  }

  /// One column of weights, as a column for each action on the inner basis.
  Matrix by_action(const VectorView& weights) const {
    require_size("weights", weights.size(), size());
    Matrix table(inner_.size(), actions_);
    for (Index a = 0; a < actions_; ++a) table.col(a) = weights(places(a));
    return table;
  }

  void features_of_many(const MatrixView& inputs, MatrixRef out) const override {
    Matrix features(inner_.size(), inputs.cols());
    inner_.features_of_many(inputs.topRows(inner_.columns()), features);
    for (Index j = 0; j < inputs.cols(); ++j) {
      const auto chances = inputs.col(j).tail(actions_);
      Eigen::Map<Matrix>(out.col(j).data(), actions_, own_).noalias() =
          chances.lazyProduct(features.col(j).head(own_).transpose());
      out.col(j).tail(shared()) = chances.sum() * features.col(j).tail(shared());
    }
  }

  /// A value function is split into its projection on the first `own` features, whose penalty is
  /// weighted by the inverse of the actions' correlation matrix, and a remainder that all actions
  /// share. The mean of the intercepts is free, and their differences from it are not.
  Matrix penalty() const override {
    const Matrix inner = inner_.penalty();
    const auto head = inner.topLeftCorner(own_, own_);
    const auto cross = inner.topRightCorner(own_, shared());
    const double common = 1 / (1 + double(actions_ - 1) * sharing_);
    const Matrix identity = Matrix::Identity(actions_, actions_);
    const Matrix precision = (identity.array() - sharing_ * common) / (1 - sharing_);
    Matrix penalty(size(), size());
    for (Index j = 0; j < own_; ++j) {
      for (Index i = 0; i < own_; ++i)
        penalty.block(i * actions_, j * actions_, actions_, actions_) = head(i, j) * precision;
      penalty.rightCols(shared()).middleRows(j * actions_, actions_).rowwise() =
          common * cross.row(j);
    }
    penalty.topLeftCorner(actions_, actions_) =
        (identity.array() - 1 / double(actions_)) / (1 - std::min(sharing_, kInterceptSharing));
    if (shared() == 0) return penalty;
    const Index copies = actions_ * own_;
    penalty.bottomLeftCorner(shared(), copies) =
        penalty.topRightCorner(copies, shared()).transpose();
    penalty.bottomRightCorner(shared(), shared()) =
        inner.bottomRightCorner(shared(), shared()) +
        (double(actions_) * common - 1) * cross.transpose() * head.ldlt().solve(cross);
    return penalty;
  }

  void predict(const MatrixView& weights, const MatrixView& inputs, MatrixRef out,
               const Execution& execution) const override {
    std::vector<Matrix> heads;
    for (Index a = 0; a < actions_; ++a)
      heads.emplace_back(weights(places(a).head(own_), Eigen::indexing::all));
    const auto predict_slice = [&](Index, Index begin, Index end, const auto& advance) {
      Matrix features(inner_.size(), kBlock);
      for (Index first = begin; first < end; first += kBlock) {
        const Index count = std::min(kBlock, end - first);
        const auto block = inputs.middleCols(first, count);
        inner_.features_of_many(block.topRows(inner_.columns()), features.leftCols(count));
        for (Index j = 0; j < count; ++j) {
          const auto chances = block.col(j).tail(actions_);
          const auto own = features.col(j).head(own_), rest = features.col(j).tail(shared());
          auto values = out.col(first + j);
          values.noalias() = chances.sum() * (weights.bottomRows(shared()).transpose() * rest);
          for (Index a = 0; a < actions_; ++a) {
            if (chances[a] != 0) values.noalias() += chances[a] * (heads[a].transpose() * own);
          }
        }
        advance(count);
      }
    };
    const double work = double(inner_.size()) * double(20 + weights.cols());
    for_each_slice(inputs.cols(), useful_threads(execution, inputs.cols(), work), execution,
                   predict_slice);
  }

 private:
  static constexpr Index kBlock = 16;
  /// Actions often differ by a constant however alike their values' shapes are.
  static constexpr double kInterceptSharing = 0.9;

  const Basis& inner_;
  Index actions_, own_;
  double sharing_;
};

}  // namespace kerneltd
