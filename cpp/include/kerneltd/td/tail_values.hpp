// A crude estimate of values that cannot run wild, for the states at which a log stops.
#pragma once

#include "../linalg/lu.hpp"
#include "row.hpp"

namespace kerneltd {

/// Quantiles of one number that summarises a state. They are the states of a Markov chain.
class Knots {
 public:
  explicit Knots(const Vector& summaries) {
    std::vector<double> sorted(summaries.begin(), summaries.end());
    std::sort(sorted.begin(), sorted.end());
    for (Index k = 0; k <= kQuantiles; ++k) {
      knots_.push_back(sorted[(summaries.size() - 1) * k / kQuantiles]);
    }
    // In a heavy tail the last few states hold much of the value, and differ widely.
    for (Index rank = summaries.size() / kQuantiles / 2; rank >= kFewestRows; rank /= 2) {
      knots_.insert(knots_.end(), {sorted[rank], sorted[summaries.size() - 1 - rank]});
    }
    std::sort(knots_.begin(), knots_.end());
    knots_.erase(std::unique(knots_.begin(), knots_.end()), knots_.end());
  }

  /// A summary lies between two knots, and `share` of the way to the upper one.
  struct Place {
    Index lower, upper;
    double share;

    double value(const VectorView& at_knots) const {
      return (1 - share) * at_knots[lower] + share * at_knots[upper];
    }

    void add(double amount, VectorRef at_knots) const {
      at_knots[lower] += (1 - share) * amount;
      at_knots[upper] += share * amount;
    }
  };

  Index size() const { return Index(knots_.size()); }

  Place place(double summary) const {
    const Index above = std::upper_bound(knots_.begin(), knots_.end(), summary) - knots_.begin();
    const Index lower = std::max<Index>(0, above - 1), upper = std::min(above, size() - 1);
    if (lower == upper) return {lower, upper, 0};
    return {lower, upper, (summary - knots_[lower]) / (knots_[upper] - knots_[lower])};
  }

 private:
  static constexpr Index kQuantiles = 25, kFewestRows = 32;

  std::vector<double> knots_;
};

/// The values of a Markov chain on Knots, each of whose moves is the rest of a trajectory. Every
/// value is thus an average of logged returns, whatever the summary.
class TailValues {
 public:
  /// `log` holds each trajectory's rows in turn; `now` and `next` summarise their states.
  TailValues(const TransitionsView& log, const std::vector<Row>& rows,
             const std::vector<bool>& continued, Index signal, const Vector& now,
             const Vector& next)
      : knots_(now) {
    const Index size = knots_.size();
    Matrix system = 1e-300 * Matrix::Identity(size, size);
    Vector sums = Vector::Zero(size), end;
    // With gamma = 1 a part of the chain may never terminate. The log cannot show a longer life.
    const double most_discount = 1 - 1 / double(log.rows + 1000);
    double total = 0, discount = 0;
    for (Index t = log.rows - 1; t >= 0; --t) {
      if (!continued[t]) {
        end = shares(next[t]);
        total = 0;
        discount = most_discount;
      }
      total = log[t].rewards[signal] + rows[t].discount * total;
      discount *= rows[t].discount;
      const Vector start = rows[t].weight * shares(now[t]);
      for (Index k = 0; k < size; ++k) {
        if (start[k] == 0) continue;
        sums[k] += start[k] * total;
        system(k, k) += start[k];
        system.row(k) -= start[k] * discount * end.transpose();
      }
    }
    const Vector masses = system.diagonal();
    values_ = Lu(masses.cwiseInverse().asDiagonal() * system).solve(sums.cwiseQuotient(masses));
  }

  double operator()(double summary) const { return knots_.place(summary).value(values_); }

 private:
  Vector shares(double summary) const {
    Vector shares = Vector::Zero(knots_.size());
    knots_.place(summary).add(1, shares);
    return shares;
  }

  Knots knots_;
  Vector values_;
};

}  // namespace kerneltd
