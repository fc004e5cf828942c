// The LSTD-Q sums for discrete actions, kept up to date as the evaluated policy changes.
#pragma once

#include <optional>

#include "../features/action_basis.hpp"
#include "batch.hpp"

namespace kerneltd {

/// In an ActionBasis, A has a block for each pair of actions:
///   A(a, a') = sum over rows with action a of  phi (delta(a, a') phi - discount pi(a' | s')
///   phi')'.
/// A row touches only the blocks of its own action, and a new policy only the rows that it changes.
class ActionStatistics {
 public:
  /// `actions` count from 0. `basis` must outlive this. With `keep_features`, the log is turned
  /// into features once, rather than for each policy.
  ActionStatistics(const ActionBasis& basis, const TransitionsView& data,
                   const IndexVector& actions, double gamma, bool keep_features,
                   const Execution& execution = {})
      : size_(basis.inner().size()),
        count_(basis.intercepts()),
        inner_(basis.inner()),
        discounting_{gamma},
        rows_of_(std::size_t(count_)),
        policy_(RowMatrix::Zero(data.rows, count_)),
        sums_(Matrix::Zero(basis.size(), basis.size() + 1)) {
    data.validate(inner_.columns(), 1);
    require_between("gamma", gamma, 0, 1);
    require_size("actions", actions.size(), data.rows);
    for (Index row = 0; row < data.rows; ++row) {
      require_index("an action", actions[row], count_);
      rows_of_[actions[row]].push_back(row);
    }
    if (keep_features) kept_.emplace(size_, /*intercept=*/false);
    logs_.assign(std::size_t(count_), Transitions(on().columns()));
    for_each_action(execution, [&](Index action, const Execution& part) {
      fill_log(action, data, part);
      const TransitionsView log = logs_[action];
      const Matrix sums = Batch(log, Discounting{0}.rows(log), on()).sum(part);
      block(action, action) = sums.leftCols(size_);
      sums_.rightCols(1).middleRows(action * size_, size_) = sums.rightCols(1);
    });
  }

  /// [A b]. Until a policy is set, A is the features' covariance.
  const Matrix& sums() const { return sums_; }

  /// `policy` holds pi(. | s') for each row. If the poll throws, the sums are no longer valid.
  void set_policy(const RowMatrixView& policy, const Execution& execution = {}) {
    require_size("policy", policy.rows(), policy_.rows(), "rows");
    require_rows("policy", policy, count_);
    // What all actions gain or lose alike, as under epsilon-greedy, takes one product for all.
    RowMatrix changes = policy - policy_;
    const Vector common =
        changes.rowwise().minCoeff().cwiseMax(0) + changes.rowwise().maxCoeff().cwiseMin(0);
    changes.colwise() -= common;
    for_each_action(execution, [&](Index action, const Execution& part) {
      const TransitionsView log = logs_[action];
      const std::vector<Row> plain = discounting_.rows(log);
      const auto bootstrap = [&](const auto& chances) -> Matrix {
        std::vector<Row> rows = plain;
        for (Index i = 0; i < log.rows; ++i) rows[i].weight *= chances[rows_of_[action][i]];
        return Batch(log, std::move(rows), on()).sum_bootstraps(part);
      };
      const Matrix shared = bootstrap(common);
      for (Index next = 0; next < count_; ++next) {
        block(action, next) += shared + bootstrap(changes.col(next));
      }
    });
    policy_ = policy;
  }

  /// rows x columns of `weights`: the value of each next state under weights on the inner basis.
  RowMatrix next_values(const Matrix& weights, const Execution& execution = {}) const {
    require_size("weights", weights.rows(), size_, "rows");
    RowMatrix values(policy_.rows(), weights.cols());
    for (Index action = 0; action < count_; ++action) {
      const TransitionsView log = logs_[action];
      Matrix own(weights.cols(), log.rows);
      on().predict(weights, Eigen::Map<const Matrix>(log.next_states, log.columns, log.rows), own,
                   execution);
      values(rows_of_[action], Eigen::all) = own.transpose();
    }
    return values;
  }

 private:
  /// The basis of the states in `logs_`.
  const Basis& on() const { return kept_ ? *kept_ : inner_; }
  MatrixRef block(Index a, Index b) { return sums_.block(a * size_, b * size_, size_, size_); }

  void fill_log(Index action, const TransitionsView& data, const Execution& execution) {
    Transitions& log = logs_[action];
    log.reserve(Index(rows_of_[action].size()));
    Matrix states(data.columns, 2), features(size_, 2);
    const Matrix& stored = kept_ ? features : states;
    for (const Index row : rows_of_[action]) {
      const Transition transition = data[row];
      states << transition.state, transition.next_state;
      if (kept_) inner_.features_of_many(states, features);
      log.add(stored.col(0), transition.rewards, stored.col(1), transition.outcome, 0,
              transition.duration, transition.weight);
      if (log.size() % 256 == 0) execution.report();
    }
  }

  /// Actions write to different rows of the sums, so they can run side by side.
  template <class Work>
  void for_each_action(const Execution& execution, const Work& work) {
    const double work_per_action = double(policy_.rows()) * double(size_ * size_) / double(count_);
    for_each_slice(count_, useful_threads(execution, count_, work_per_action), execution,
                   [&](Index, Index begin, Index end, auto&& advance) {
                     const Execution part{1, [&](Index) { advance(0); }};
                     for (Index action = begin; action < end; ++action) work(action, part);
                   });
  }

  Index size_, count_;
  const Basis& inner_;
  std::optional<LinearBasis> kept_;
  Discounting discounting_;
  std::vector<std::vector<Index>> rows_of_;  // each action
  std::vector<Transitions> logs_;            // those rows, as states or as features
  RowMatrix policy_;
  Matrix sums_;
};

}  // namespace kerneltd
