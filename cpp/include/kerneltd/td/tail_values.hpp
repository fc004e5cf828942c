// A crude estimate of values that cannot run wild, for the states at which a log stops.
#pragma once

#include "../linalg/lu.hpp"
#include "row.hpp"

namespace kerneltd {

/// The values of a Markov chain on one number that summarises a state. The chain's states are
/// quantiles of that number, between which it interpolates, and each of its moves is the rest of a
/// trajectory. Every value is thus an average of logged returns, whatever the summary.
class TailValues {
 public:
  /// `log` holds each trajectory's rows in turn; `now` and `next` summarise their states.
  TailValues(const TransitionsView& log, const std::vector<Row>& rows,
             const std::vector<bool>& continued, Index signal, const Vector& now,
             const Vector& next) {
    std::vector<double> sorted(now.begin(), now.end());
    std::sort(sorted.begin(), sorted.end());
    for (Index k = 0; k <= kQuantiles; ++k)
      knots_.push_back(sorted[(log.rows - 1) * k / kQuantiles]);
    knots_.erase(std::unique(knots_.begin(), knots_.end()), knots_.end());

    const auto size = Index(knots_.size());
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

  double operator()(double summary) const { return shares(summary).dot(values_); }

 private:
  static constexpr Index kQuantiles = 25;

  /// The weights of the knots on either side of `summary`.
  Vector shares(double summary) const {
    const auto size = Index(knots_.size());
    const Index above = std::upper_bound(knots_.begin(), knots_.end(), summary) - knots_.begin();
    if (above == 0 || above == size) return Vector::Unit(size, std::max<Index>(0, above - 1));
    const double share = (summary - knots_[above - 1]) / (knots_[above] - knots_[above - 1]);
    return share * Vector::Unit(size, above) + (1 - share) * Vector::Unit(size, above - 1);
  }

  std::vector<double> knots_;
  Vector values_;
};

}  // namespace kerneltd
