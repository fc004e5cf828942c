// Sees when a fit feeds on its own extrapolation at the log's open ends, and closes them.
#pragma once

#include "batch.hpp"
#include "history.hpp"
#include "open_ends.hpp"
#include "solve.hpp"
#include "tail_values.hpp"

namespace kerneltd {

/// The mean value over a log's states is a weighted sum of its rewards, with the weights
/// omega = Z (A + ridge)^-T mean(phi). They are the future's expected visits to each row.
struct Reliance {
  /// sum |omega| / |sum omega|. It is 1 unless the fit extrapolates, which takes negative weights.
  double amplification = 1;
  /// mean(omega^2) / mean(omega)^2. It is large when the future lies where the log has few rows.
  double concentration = 1;
  /// The expected number of steps, discounted, that lead outside the range of the logged states.
  double exits = 0;

  /// Whether most rows are open ends. Such a log was not drawn along trajectories, so it is
  /// normal for the future to be concentrated, and to be extrapolated a little.
  bool single_steps = false;

  /// Much of the value rests on what lies beyond the log.
  bool is_wild() const { return !(amplification < (single_steps ? 5 : 1.3) && exits < 2); }
  /// On healthy trajectories the three are under 1.001, 1.4 and 0.02.
  bool is_unsafe() const {
    if (is_wild() || exits >= 0.05) return true;
    return !single_steps && (amplification >= 1.02 || concentration >= 1.6);
  }
};

/// Closing adds two priors to the sums, each in the form of rows (docs/method.md):
///  - beyond the logged range the value is flat: an end there is tied to the nearest point within;
///  - an end that the log does not cover is weakly anchored to its TailValues.
class Closure {
 public:
  Closure(History& history, OpenEnds& ends, const Discounting& discounting)
      : range_(ends.states),
        ends_(ends.sample(history.steps - 1)),
        log_(range_.low.size(), ends.values.low.size()) {
    const Reservoir::Contents sample = history.sample.contents();
    const TransitionsView data = sample.transitions;
    const std::vector<Index> order = by_stream(data);
    log_.reserve(data.rows);
    double sampled = 0, decay = 0, terminations = 0;
    Vector inside;
    for (Index i = 0; i < data.rows; ++i) {
      const Transition row = data[order[i]];
      const std::int64_t age = history.steps - 1 - sample.steps[order[i]];
      rows_.push_back(discounting.row(row, age));
      sampled += discounting.fading(age);
      kept_ += rows_.back().weight;
      decay += rows_.back().weight * (1 - rows_.back().discount);
      terminations += rows_.back().weight * (row.outcome == Outcome::Terminated);
      continued_.push_back(i + 1 < data.rows && row.leads_to(data[order[i + 1]]));
      exits_.push_back(!range_.holds(row.next_state));
      inside = row.next_state;
      range_.clamp(inside);
      log_.add(row.state, row.rewards, inside, row.outcome);
    }
    gamma_ = std::max(0.0, kept_ - decay) / std::max(kept_ - terminations, 1e-300);
    scale_ =
        discounting.total_weight(history.steps - history.unsampled) / std::max(sampled, 1e-300);
    // Where most rows are ends, anchors must stay weak beside the discount, or they would rule.
    const double per_end = scale_ / (ends_.weights.sum() + 1e-300);
    least_anchor_ = kAnchorShare * decay * per_end;
    mortal_anchor_ =
        terminations > decay / 2 && data.rows > 1 ? kTerminationShare * terminations * per_end : 0;
    usual_life_ = kept_ / decay;
    // An end counts for as many rows as its trace holds.
    ending_ = std::min(1.0, ends_.weights.sum() / (scale_ * kept_ + 1e-300));
    ends_.weights /= 1 - std::min(gamma_, 1.0) * discounting.trace_decay * (1 - ending_) + 1e-12;
  }

  Index columns() const { return range_.low.size(); }

  Vector mean_features(const Basis& basis, const Execution& execution) const {
    const Vector weights =
        Vector::NullaryExpr(log_.size(), [&](Index t) { return rows_[t].weight; });
    return basis.sum_by_group(states(), weights / weights.sum(), IndexVector::Zero(log_.size()), 1,
                              execution);
  }

  /// `adjoint` is (A + ridge)^-T mean_features, as weights on `basis`.
  Reliance reliance(const Basis& basis, const Vector& adjoint, const Execution& execution) const {
    const Vector visits = values(basis, adjoint, states(), execution).row(0);
    double trace = 0, count = 0, sum = 0, absolute = 0, squares = 0, exits = 0;
    for (Index t = 0; t < log_.size(); ++t) {
      trace = visits[t] + (t > 0 && continued_[t - 1] ? rows_[t - 1].trace_factor * trace : 0);
      const double omega = rows_[t].weight * trace;
      count += rows_[t].weight;
      sum += omega;
      absolute += std::abs(omega);
      squares += omega * trace;
      exits += exits_[t] * rows_[t].discount * std::abs(omega);
    }
    if (absolute == 0) return {};
    return {absolute / std::abs(sum), squares * count / (sum * sum), scale_ * exits, ending_ > 0.6};
  }

  /// [G g] in `summed`, to add to [A b]. `basis` spans the same functions, and has the weights
  /// `adjoint` and the ridge `l2`.
  Matrix prior(const Basis& basis, const Basis& summed, const Vector& adjoint,
               const Reliance& reliance, double l2, const Execution& execution) const {
    const TransitionsView log = log_;
    Matrix inside = ends_.states;
    range_.clamp(inside);
    const Matrix tails = tail_values(basis, inside, l2, execution);
    const Vector visits = values(basis, adjoint, ends_.states, execution).row(0).cwiseAbs();
    const double typical = values(basis, adjoint, states(), execution).cwiseAbs().mean();

    Transitions priors(log.columns, log.signals);
    std::vector<Row> rows, stronger;
    const Vector none = Vector::Zero(log.signals);
    for (Index e = 0; e < inside.cols(); ++e) {
      const VectorView end = ends_.states.col(e);
      const bool outside = end != inside.col(e);
      // Where the log has its share of rows, as all over a shuffled one, they hold the value.
      const double excess =
          std::max<double>(outside, 2 * (visits[e] / (kUsualVisits * typical + 1e-300) - 1));
      const double anchor = least_anchor_ * (reliance.is_wild() ? excess : std::min(1.0, excess));
      priors.add(end, tails.col(e), end, Outcome::Terminated);
      rows.push_back({0, 0, ends_.weights[e] * std::min(kAnchor, anchor)});
      stronger.push_back(rows.back());
      stronger.back().weight += ends_.weights[e] * mortal_anchor_ * std::min(1.0, excess);
      if (!outside) continue;
      // The two rows sum to (phi(end) - phi(inside)) (phi(end) - phi(inside))'.
      priors.add(end, none, inside.col(e), Outcome::Truncated);
      priors.add(inside.col(e), none, end, Outcome::Truncated);
      rows.insert(rows.end(), 2, {1, 0, kTie * ends_.weights[e]});
      stronger.insert(stronger.end(), 2, rows.back());
    }
    // The rows around an end may hold no termination by chance, and then little else holds it.
    if (mortal_anchor_ > 0) {
      const Matrix weak = Batch(priors, rows, basis).sum(execution);
      if (!(std::abs(mean_life(basis, weak, l2, execution)) < kLongLife * usual_life_))
        rows = stronger;
    }
    return Batch(priors, std::move(rows), summed).sum(execution);
  }

 private:
  /// The weights of a tie and of the strongest anchor, for each end.
  static constexpr double kTie = 100, kAnchor = 0.03;
  /// Unless the fit is wild, all anchors together weigh at most this share of the discounting.
  static constexpr double kAnchorShare = 0.1;
  /// If states still live this many times as long as usual, anchors gain this share of the
  /// terminations' weight.
  static constexpr double kLongLife = 1.5, kTerminationShare = 0.3;
  /// An end is anchored where the future visits rows more than this many times as often as usual.
  static constexpr double kUsualVisits = 1.5;
  /// Values under this discount summarise a state. They see too few steps ahead to run wild.
  static constexpr double kSummaryGamma = 0.7;

  Eigen::Map<const Matrix> states(bool next = false) const {
    const TransitionsView log = log_;
    return {next ? log.next_states : log.states, log.columns, log.rows};
  }

  static Matrix values(const Basis& basis, const MatrixView& weights, const MatrixView& states,
                       const Execution& execution) {
    Matrix out(weights.cols(), states.cols());
    basis.predict(weights, states, out, execution);
    return out;
  }

  /// The mean number of discounted steps from a state to a termination or an anchor.
  double mean_life(const Basis& basis, const Matrix& prior, double l2,
                   const Execution& execution) const {
    std::vector<Row> untraced = rows_;
    for (Row& row : untraced) row.trace_factor = 0;
    const Matrix sums = scale_ * Batch(log_, untraced, basis).sum(execution) + prior;
    const Matrix ridge = l2 * basis.penalty();
    const Vector mean = mean_features(basis, execution);
    const Vector weights =
        solve_system(sums.leftCols(basis.size()) + ridge, basis.intercepts(), mean, execution);
    return scale_ * kept_ * mean.dot(weights);
  }

  /// signals x ends
  Matrix tail_values(const Basis& basis, const Matrix& ends, double l2,
                     const Execution& execution) const {
    const TransitionsView log = log_;
    const Matrix ridge = l2 * basis.penalty();
    Matrix now(log.signals, log.rows), next(log.signals, log.rows);
    Matrix tails = Matrix::Zero(log.signals, ends.cols());
    // Where terminations do the discounting, each half is summarised by a fit to the other. Its
    // own would have learned its luck, so that the chain's best states would never terminate.
    const Index parts = mortal_anchor_ > 0 ? 2 : 1;
    const auto start = [&](Index part) { return part * log.rows / parts; };
    for (Index part = 0; part < parts; ++part) {
      const Index first = start(part), count = start(part + 1) - first, fitted = parts - 1 - part;
      std::vector<Row> near(rows_.begin() + start(fitted), rows_.begin() + start(fitted + 1));
      for (Row& row : near) row.discount *= std::min(1.0, kSummaryGamma / gamma_);
      const TransitionsView other = log.slice(start(fitted), start(fitted + 1));
      const Matrix sums = Batch(other, std::move(near), basis).sum(execution);
      const Matrix summary = solve_system(sums.leftCols(basis.size()) + ridge, basis.intercepts(),
                                          sums.rightCols(log.signals), execution);
      now.middleCols(first, count) =
          values(basis, summary, states().middleCols(first, count), execution);
      next.middleCols(first, count) =
          values(basis, summary, states(/*next=*/true).middleCols(first, count), execution);
      tails += values(basis, summary, ends, execution) / double(parts);
    }
    for (Index s = 0; s < log.signals; ++s) {
      const TailValues chain(log, rows_, continued_, s, now.row(s), next.row(s));
      tails.row(s) = tails.row(s).unaryExpr(std::cref(chain));
      execution.report();
    }
    return tails;
  }

  double gamma_;                         // the mean discount of a step, whatever the unit of time
  double ending_;                        // the share of rows that are open ends
  double least_anchor_, mortal_anchor_;  // for an end outside the range
  double usual_life_;                    // the discounted steps to come, were all states alike
  Extent range_;
  OpenEnds::Sample ends_;
  Transitions log_;  // the sample by stream, with next states moved into the range
  std::vector<Row> rows_;
  std::vector<bool> continued_, exits_;  // by the following row; the range
  double kept_ = 0;                      // the sample's total weight
  double scale_;                         // the rows that one of the sample stands for
};

}  // namespace kerneltd
