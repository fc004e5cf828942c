// The LSTD-Q sums for discrete actions, kept up to date as the evaluated policy changes.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "../features/action_basis.hpp"
#include "batch.hpp"

namespace kerneltd {

/// With psi the features of an ActionBasis, A = sum psi(s, a) (psi(s, a) - discount psi(s', pi))'.
/// A row touches only the features of its own action, and a new policy only the rows it changes.
class ActionStatistics {
 public:
  /// `actions` count from 0. `basis` must outlive this. With `keep_features`, the log is turned
  /// into features once, rather than for each policy.
  ActionStatistics(const ActionBasis& basis, const TransitionsView& data,
                   const IndexVector& actions, double gamma, bool keep_features,
                   const Execution& execution = {})
      : basis_(basis),
        size_(basis.inner().size()),
        count_(basis.intercepts()),
        discounting_{gamma},
        rows_of_(std::size_t(count_)),
        policy_(RowMatrix::Zero(data.rows, count_)),
        sums_(Matrix::Zero(basis.size(), basis.size() + 1)) {
    data.validate(basis.inner().columns(), 1);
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
      add(action, basis_.places(action), sums.leftCols(size_));
      add(action, IndexVector::Constant(1, basis_.size()), sums.rightCols(1));
    });
  }

  /// [A b]. Until a policy is set, A is the features' covariance.
  const Matrix& sums() const { return sums_; }

  /// `policy` holds pi(. | s') for each row. If the poll throws, the sums are no longer valid.
  void set_policy(const RowMatrixView& policy, const Execution& execution = {}) {
    require_size("policy", policy.rows(), policy_.rows(), "rows");
    require_rows("policy", policy, count_);
    for_each_action(execution, [&](Index action, const Execution& part) {
      // Rows are sorted by the next action that gains most, so that a block has few of them.
      std::vector<std::pair<Index, Index>> changed;
      for (Index i = 0; i < logs_[action].size(); ++i) {
        const auto change = policy.row(rows_of_[action][i]) - policy_.row(rows_of_[action][i]);
        if (change.isZero(0)) continue;
        Index gains, loses;
        change.maxCoeff(&gains);
        const bool lost = change.minCoeff(&loses) < 0;
        changed.emplace_back(gains * count_ + (lost ? loses : 0), i);
      }
      std::sort(changed.begin(), changed.end());
      Multiplier multiplier;
      for (std::size_t first = 0; first < changed.size(); first += kBlock) {
        std::vector<Index> block;
        for (std::size_t i = first; i < std::min(changed.size(), first + kBlock); ++i)
          block.push_back(changed[i].second);
        bootstrap(action, block, policy, multiplier);
        part.report();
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
      values(rows_of_[action], Eigen::indexing::all) = own.transpose();
    }
    return values;
  }

 private:
  static constexpr std::size_t kBlock = 256;

  /// The basis of the states in `logs_`.
  const Basis& on() const { return kept_ ? *kept_ : basis_.inner(); }

  /// Adds `terms`, with a row for each inner feature, to these columns of the sums.
  void add(Index action, const IndexVector& columns, const MatrixView& terms) {
    const std::lock_guard lock(*adding_);
    for (Index j = 0; j < columns.size(); ++j) {
      auto column = sums_.col(columns[j]);
      column(Eigen::seqN(action, basis_.own(), count_)) += terms.col(j).head(basis_.own());
      column.tail(basis_.shared()) += terms.col(j).tail(basis_.shared());
    }
  }

  /// Adds the change in -weight discount psi(s, a) psi(s', pi)' of some rows of one action.
  void bootstrap(Index action, const std::vector<Index>& rows, const RowMatrixView& policy,
                 Multiplier& multiplier) {
    const TransitionsView log = logs_[action];
    const Index count = Index(rows.size()), own = basis_.own();
    Matrix now(size_, count), next(size_, count), changes(count_, count);
    for (auto [states, features] : {std::pair(log.states, &now), {log.next_states, &next}}) {
      const Eigen::Map<const Matrix> all(states, log.columns, log.rows);
      on().features_of_many(Matrix(all(Eigen::indexing::all, rows)), *features);
    }
    for (Index j = 0; j < count; ++j) {
      const Row row = discounting_.row(log[rows[j]]);
      const Index t = rows_of_[action][rows[j]];
      changes.col(j) = row.weight * row.discount * (policy_.row(t) - policy.row(t));
    }
    const auto add_product = [&](const IndexVector& columns, const Matrix& targets) {
      Matrix terms = Matrix::Zero(size_, targets.rows());
      multiplier.add_product(terms, now, targets);
      add(action, columns, terms);
    };
    std::vector<Index> live;
    for (Index a = 0; a < count_; ++a) {
      if (!changes.row(a).isZero(0)) live.push_back(a);
    }
    Matrix targets(Index(live.size()) * own, count);
    IndexVector columns(targets.rows());
    for (Index i = 0; i < Index(live.size()); ++i) {
      targets.middleRows(i * own, own) = next.topRows(own) * changes.row(live[i]).asDiagonal();
      columns.segment(i * own, own) = basis_.places(live[i]).head(own);
    }
    add_product(columns, targets);
    const Vector totals = changes.colwise().sum();
    if (basis_.shared() == 0 || totals.isZero(0)) return;
    add_product(basis_.places(0).tail(basis_.shared()),
                next.bottomRows(basis_.shared()) * totals.asDiagonal());
  }

  void fill_log(Index action, const TransitionsView& data, const Execution& execution) {
    Transitions& log = logs_[action];
    log.reserve(Index(rows_of_[action].size()));
    Matrix states(data.columns, 2), features(size_, 2);
    const Matrix& stored = kept_ ? features : states;
    for (const Index row : rows_of_[action]) {
      const Transition transition = data[row];
      states << transition.state, transition.next_state;
      if (kept_) basis_.inner().features_of_many(states, features);
      log.add(stored.col(0), transition.rewards, stored.col(1), transition.outcome, 0,
              transition.duration, transition.weight);
      if (log.size() % 256 == 0) execution.report();
    }
  }

  template <class Work>
  void for_each_action(const Execution& execution, const Work& work) {
    const double work_per_action = double(policy_.rows()) * double(size_ * size_) / double(count_);
    for_each_slice(count_, useful_threads(execution, count_, work_per_action), execution,
                   [&](Index, Index begin, Index end, auto&& advance) {
                     const Execution part{1, [&](Index) { advance(0); }};
                     for (Index action = begin; action < end; ++action) work(action, part);
                   });
  }

  const ActionBasis& basis_;
  Index size_, count_;
  std::optional<LinearBasis> kept_;
  Discounting discounting_;
  std::vector<std::vector<Index>> rows_of_;  // each action
  std::vector<Transitions> logs_;            // those rows, as states or as features
  RowMatrix policy_;
  Matrix sums_;
  std::unique_ptr<std::mutex> adding_ = std::make_unique<std::mutex>();
};

}  // namespace kerneltd
