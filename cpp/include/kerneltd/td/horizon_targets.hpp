// The lambda-returns of a log over the next k steps, for k = 1, 2, ... in turn.
#pragma once

#include "row.hpp"

namespace kerneltd {

/// With w a row's weight, t + 1 the row that continues it and V_0 = 0:
///   T_k(t) = w (r + discount V_k-1(s')) + trace_factor (T_k-1(t + 1) - w(t + 1) V_k-1(s')).
/// V_k is the regression of T_k / w. Rows are numbered by their place in `order`.
class HorizonTargets {
 public:
  HorizonTargets(const TransitionsView& data, const Discounting& discounting)
      : order(by_stream(data)),
        rewards_(data.signals, data.rows),
        targets_(Matrix::Zero(data.signals, data.rows)),
        earlier_(targets_) {
    for (Index t = 0; t < data.rows; ++t) {
      const Transition row = data[order[t]];
      if (row.duration != 1) refuse("horizon counts steps, so it cannot go with durations");
      rows.push_back(discounting.row(row, data.rows - 1 - order[t]));
      rewards_.col(t) = row.rewards;
      const bool continued = t + 1 < data.rows && row.leads_to(data[order[t + 1]]);
      const bool open = !continued && rows.back().discount > 0;
      successors_.push_back(continued ? kContinued : open ? Index(ends.size()) : kNone);
      if (open) ends.push_back(order[t]);
    }
  }

  std::vector<Index> order;
  std::vector<Row> rows;
  std::vector<Index> ends;  ///< the rows of the log whose next state is an open end

  /// signals x rows
  const Matrix& targets() const { return targets_; }
  const Matrix& rewards() const { return rewards_; }

  /// Moves on to the next k. Then `back_up` each row and signal, in any order and on any thread.
  void next_horizon() { targets_.swap(earlier_); }

  /// Sets and returns T_k. `following` is V_k-1 of row t + 1, and `at_ends` that of each open end.
  double back_up(Index t, Index signal, double following, const Matrix& at_ends) {
    const Row& row = rows[t];
    const Index successor = successors_[t];
    double target = row.weight * rewards_(signal, t);
    if (successor >= 0) target += row.weight * row.discount * at_ends(signal, successor);
    if (successor == kContinued) {
      target += row.weight * row.discount * following +
                row.trace_factor * (earlier_(signal, t + 1) - rows[t + 1].weight * following);
    }
    return targets_(signal, t) = target;
  }

  /// Whether a longer horizon would change nothing, as once gamma^k is negligible.
  bool settled() const {
    const auto largest = [](const auto& entries) {
      return entries.cwiseAbs().rowwise().maxCoeff().eval();
    };
    return (largest(targets_ - earlier_).array() <= 1e-12 * largest(targets_).array()).all();
  }

 private:
  static constexpr Index kContinued = -1, kNone = -2;

  std::vector<Index> successors_;  // one of those, or the number of an open end
  Matrix rewards_, targets_, earlier_;
};

}  // namespace kerneltd
