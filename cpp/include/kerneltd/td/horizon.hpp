// Values over the next k steps, for each k up to a horizon: fixed-horizon TD(lambda).
#pragma once

#include <optional>

#include "../features/extent.hpp"
#include "batch.hpp"
#include "horizon_targets.hpp"
#include "solve.hpp"
#include "tail_values.hpp"

namespace kerneltd {

/// Column (k - 1) signals + s of the weights, and that entry of the bounds, are for k steps.
struct HorizonValues {
  Matrix weights;
  Extent bounds;
};

/// TailValues for each horizon in turn.
class HorizonTails {
 public:
  /// `now` summarises the state of each row of `data`, and `ends` each open end.
  HorizonTails(const TransitionsView& data, Discounting discounting, const Matrix& now,
               const Matrix& ends)
      : returns_(data, {discounting.gamma, 1, discounting.forgetting}),
        at_ends_(Matrix::Zero(ends.rows(), ends.cols())) {
    for (Index s = 0; s < data.signals; ++s) {
      const Knots knots(now.row(s));
      Chain& chain = chains_.emplace_back();
      chain.masses = Vector::Constant(knots.size(), 1e-300);
      chain.values.setZero(knots.size());
      for (Index t = 0; t < data.rows; ++t) {
        chain.rows.push_back(knots.place(now(s, returns_.order[t])));
        chain.rows.back().add(returns_.rows[t].weight, chain.masses);
      }
      chain.rows.push_back(chain.rows.back());  // so that every row has a following one
      for (const double end : ends.row(s)) chain.ends.push_back(knots.place(end));
    }
  }

  /// signals x ends, starting from a horizon of 0.
  const Matrix& at_ends() const { return at_ends_; }

  void next_horizon() {
    returns_.next_horizon();
    for (Index s = 0; s < at_ends_.rows(); ++s) {
      Chain& chain = chains_[s];
      Vector sums = Vector::Zero(chain.values.size());
      for (Index t = 0; t < Index(returns_.rows.size()); ++t) {
        const double following = chain.rows[t + 1].value(chain.values);
        chain.rows[t].add(returns_.back_up(t, s, following, at_ends_), sums);
      }
      chain.values = sums.cwiseQuotient(chain.masses);
      for (Index e = 0; e < at_ends_.cols(); ++e)
        at_ends_(s, e) = chain.ends[e].value(chain.values);
    }
  }

 private:
  struct Chain {
    std::vector<Knots::Place> rows, ends;
    Vector masses, values;
  };

  HorizonTargets returns_;
  std::vector<Chain> chains_;
  Matrix at_ends_;
};

/// Each horizon is one regression on the one before, so it costs a pass of O(features) a row.
class HorizonFit {
 public:
  HorizonFit(const TransitionsView& data, const Basis& basis, const Discounting& discounting)
      : data_(data),
        basis_(basis),
        discounting_(discounting),
        targets_(data, discounting),
        states_(data.columns, data.rows + 1),
        ends_(data.columns, Index(targets_.ends.size())) {
    for (Index t = 0; t <= data.rows; ++t)
      states_.col(t) = data[targets_.order[t % data.rows]].state;
    for (Index e = 0; e < ends_.cols(); ++e) ends_.col(e) = data[targets_.ends[e]].next_state;
  }

  /// Moves open ends into `range`, and keeps values within what the rewards allow.
  void confine(const Extent& range) {
    range.clamp(ends_);
    confined_ = true;
  }

  /// Gives open ends their HorizonTails rather than the fit's own values. The `summary` weights
  /// say which states are alike.
  void close_ends(const MatrixView& summary, const Execution& execution) {
    Matrix now(data_.signals, data_.rows), ends(data_.signals, ends_.cols());
    basis_.predict(summary, Eigen::Map<const Matrix>(data_.states, data_.columns, data_.rows), now,
                   execution);
    basis_.predict(summary, ends_, ends, execution);
    tails_.emplace(data_, discounting_, now, ends);
  }

  HorizonValues solve(Index horizon, double l2, const Execution& execution) {
    const Index size = basis_.size(), signals = data_.signals;
    const Matrix ridge = l2 * basis_.penalty();
    const std::vector<Row> rows = Discounting{0, 0, discounting_.forgetting}.rows(data_);
    Matrix system = Batch(data_, rows, basis_).sum(execution).leftCols(size) + ridge;
    const bool held = make_solvable(system, basis_.intercepts());
    const Lu lu(std::move(system), execution);
    if (size * states_.cols() <= kMostKept) {
      kept_.resize(size, states_.cols());
      basis_.features_of_many(states_, kept_);
    }

    HorizonValues found{Matrix(size, signals * horizon), Extent(confined_ ? signals * horizon : 0)};
    Matrix weights = Matrix::Zero(size, signals), at_ends(signals, ends_.cols());
    Extent bounds(signals);
    bounds.low.setZero();
    bounds.high.setZero();
    for (Index k = 0, settled = false; k < horizon; ++k) {
      if (!settled) {
        if (tails_) at_ends = tails_->at_ends();
        if (!tails_) basis_.predict(weights, ends_, at_ends, execution);
        if (confined_) bounds.clamp(at_ends);
        weights = solve_factored(lu, held, basis_.intercepts(), sweep(weights, at_ends, execution));
        if (tails_) tails_->next_horizon();
        bounds = widened(bounds);
        settled = targets_.settled();
      }
      found.weights.middleCols(k * signals, signals) = weights;
      if (!confined_) continue;
      found.bounds.low.segment(k * signals, signals) = bounds.low;
      found.bounds.high.segment(k * signals, signals) = bounds.high;
    }
    return found;
  }

 private:
  /// The features of a log are computed once if they are at most this many numbers.
  static constexpr Index kMostKept = 1 << 25;
  static constexpr Index kBlockRows = 32;

  /// The bounds of one more step.
  Extent widened(const Extent& bounds) const {
    Extent wider(data_.signals);
    for (Index s = 0; s < data_.signals; ++s) {
      for (Index t = 0; t < data_.rows; ++t) {
        const double reward = targets_.rewards()(s, t), discount = targets_.rows[t].discount;
        wider.include(s, reward + discount * bounds.low[s]);
        wider.include(s, reward + discount * bounds.high[s]);
      }
    }
    return wider;
  }

  /// The sum of phi T_k', given the weights of V_k-1.
  Matrix sweep(const Matrix& weights, const Matrix& at_ends, const Execution& execution) {
    targets_.next_horizon();
    const Index parts = useful_threads(execution, data_.rows, 20 * double(basis_.size()));
    std::vector<Matrix> sums(std::size_t(parts), Matrix::Zero(weights.rows(), weights.cols()));
    const auto sweep_slice = [&](Index part, Index begin, Index end, const auto& advance) {
      Matrix scratch(basis_.size(), kBlockRows + 1);
      Vector values(kBlockRows);
      for (Index first = begin; first < end; first += kBlockRows) {
        const Index count = std::min(kBlockRows, end - first);
        const MatrixView features = features_of(first, scratch.leftCols(count + 1));
        for (Index s = 0; s < data_.signals; ++s) {
          auto own = values.head(count);
          own.noalias() = features.rightCols(count).transpose() * weights.col(s);
          for (Index j = 0; j < count; ++j)
            own[j] = targets_.back_up(first + j, s, own[j], at_ends);
          sums[part].col(s).noalias() += features.leftCols(count) * own;
        }
        advance(0);
      }
    };
    for_each_slice(data_.rows, parts, execution, sweep_slice);
    return std::accumulate(sums.begin() + 1, sums.end(), sums[0]);
  }

  /// Those of as many rows from `first` as `scratch` has columns.
  MatrixView features_of(Index first, MatrixRef scratch) const {
    if (kept_.size() > 0) return kept_.middleCols(first, scratch.cols());
    basis_.features_of_many(states_.middleCols(first, scratch.cols()), scratch);
    return scratch;
  }

  const TransitionsView data_;
  const Basis& basis_;
  Discounting discounting_;
  HorizonTargets targets_;
  Matrix states_, ends_;  // a last state is spare, so that every row has a following one
  Matrix kept_;
  bool confined_ = false;
  std::optional<HorizonTails> tails_;
};

}  // namespace kerneltd
