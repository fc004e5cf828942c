// The LSTD-Q system for discrete actions, kept up to date as the evaluated policy changes.
#pragma once

#include <numeric>
#include <vector>

#include "centers.hpp"
#include "products.hpp"
#include "transitions.hpp"

namespace kerneltd {

/// Each action has its own copy of the features [1; k(s)], so A has a block for each pair:
///   A(a, a') = sum over rows with action a of  k (delta(a, a') k - gamma pi(a' | s') k')'.
/// A row touches only the blocks of its own action, and a new policy only the rows it changes.
class ActionStatistics {
 public:
  /// `actions` are 0 to `count` - 1. With `keep_features`, k(s) and k(s') are computed once.
  ActionStatistics(Centers centers, const TransitionsView& data, IndexVector actions, Index count,
                   double gamma, bool keep_features, const Execution& execution = {})
      : centers_(std::move(centers)),
        data_(data),
        actions_(std::move(actions)),
        size_(1 + centers_.size()),
        count_(count),
        gamma_(gamma) {
    data.validate(centers_.columns(), 1);
    require_between("gamma", gamma, 0, 1);
    require_size("actions", actions_.size(), data.rows);
    require_count("the number of actions", count, 1);
    require_count("the number of actions times centers", count * size_, 1);
    for (const Index action : actions_) require_index("an action", action, count);
    if (keep_features) {
      std::vector<Index> rows(std::size_t(data.rows));
      std::iota(rows.begin(), rows.end(), 0);
      kept_ = {features(rows, Side::Now), features(rows, Side::Next)};
    }
    sums_.setZero(count * size_, count * size_ + 1);
    policy_.setZero(data.rows, count);
    for_each_action(execution, [&](Index action, Multiplier& multiplier, auto&& advance) {
      auto block = sums_.block(action * size_, action * size_, size_, size_);
      for_each_block([&](Index row) { return actions_[row] == action; },
                     [&](const std::vector<Index>& rows) {
                       const Matrix now = features(rows, Side::Now);
                       multiplier.add_product(block, now, now, Multiplier::Part::Lower);
                       for (Index j = 0; j < now.cols(); ++j) {
                         sums_.rightCols(1).middleRows(action * size_, size_) +=
                             data_.rewards[rows[j]] * now.col(j);
                       }
                       advance(0);
                     });
      block = Matrix(block.selfadjointView<Eigen::Lower>());
    });
  }

  /// [A b]
  const Matrix& sums() const { return sums_; }

  /// `policy` holds pi(. | s') for each row. If the poll throws, the sums are no longer valid.
  void set_policy(const RowMatrixView& policy, const Execution& execution = {}) {
    require_size("policy", policy.rows(), data_.rows, "rows");
    require_rows("policy", policy, count_);
    // What all actions gain or lose alike, as under epsilon-greedy, takes one product for all.
    RowMatrix changes = policy - policy_;
    const Vector common =
        changes.rowwise().minCoeff().cwiseMax(0) + changes.rowwise().maxCoeff().cwiseMin(0);
    changes.colwise() -= common;
    for_each_action(execution, [&](Index action, Multiplier& multiplier, auto&& advance) {
      const auto add = [&](MatrixRef block, const Vector& chances) {
        for_each_block(
            [&](Index row) {
              return actions_[row] == action && !data_.terminated[row] && chances[row] != 0;
            },
            [&](const std::vector<Index>& rows) {
              Matrix after = features(rows, Side::Next);
              for (Index j = 0; j < after.cols(); ++j) after.col(j) *= -gamma_ * chances[rows[j]];
              multiplier.add_product(block, features(rows, Side::Now), after);
              advance(0);
            });
      };
      Matrix shared = Matrix::Zero(size_, size_);
      add(shared, common);
      for (Index next = 0; next < count_; ++next) {
        auto block = sums_.block(action * size_, next * size_, size_, size_);
        block += shared;
        add(block, changes.col(next));
      }
    });
    policy_ = policy;
  }

  /// Q(s', .) for each row, given (1 + centres) x actions coefficients.
  RowMatrix next_values(const Matrix& coefficients, const Execution& execution = {}) const {
    require_size("coefficients", coefficients.rows(), size_, "rows");
    RowMatrix values(data_.rows, coefficients.cols());
    if (kept_.empty()) {
      centers_.predict(coefficients, states(Side::Next), values.transpose(), execution);
    } else {
      values.transpose().noalias() = coefficients.transpose() * kept_[Side::Next];
    }
    return values;
  }

 private:
  enum Side { Now, Next };

  Eigen::Map<const Matrix> states(Side side) const {
    return {side == Now ? data_.states : data_.next_states, data_.columns, data_.rows};
  }

  static Matrix gather(const MatrixView& from, const std::vector<Index>& columns) {
    Matrix gathered(from.rows(), Index(columns.size()));
    for (Index j = 0; j < gathered.cols(); ++j) gathered.col(j) = from.col(columns[j]);
    return gathered;
  }

  Matrix features(const std::vector<Index>& rows, Side side) const {
    if (!kept_.empty()) return gather(kept_[side], rows);
    Matrix features(size_, Index(rows.size()));
    features.row(0).setOnes();
    centers_.features_of_many(gather(states(side), rows), features.bottomRows(size_ - 1));
    return features;
  }

  /// Actions write to different rows of the sums, so they can run side by side.
  template <class Work>
  void for_each_action(const Execution& execution, const Work& work) {
    const double work_per_action = double(data_.rows) * double(size_ * size_) / double(count_);
    for_each_slice(count_, useful_threads(execution, count_, work_per_action), execution,
                   [&](Index, Index begin, Index end, auto&& advance) {
                     Multiplier multiplier;
                     for (Index action = begin; action < end; ++action) {
                       work(action, multiplier, advance);
                     }
                   });
  }

  template <class Select, class Work>
  void for_each_block(const Select& selected, const Work& work) const {
    std::vector<Index> rows;
    for (Index row = 0; row < data_.rows; ++row) {
      if (selected(row)) rows.push_back(row);
      if (rows.size() == 256 || (row + 1 == data_.rows && !rows.empty())) {
        work(rows);
        rows.clear();
      }
    }
  }

  Centers centers_;
  TransitionsView data_;  // the caller keeps it alive
  IndexVector actions_;
  Index size_, count_;
  double gamma_;
  std::vector<Matrix> kept_;
  Matrix sums_;
  RowMatrix policy_;
};

}  // namespace kerneltd
