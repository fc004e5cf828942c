// How a transition enters the sums. Nothing past this point knows gamma, lambda or an episode's
// end.
#pragma once

#include <vector>

#include "../transitions.hpp"

namespace kerneltd {

/// With z the row's trace: A += weight z (phi(s) - discount phi(s'))' and b += weight z r'.
struct Row {
  double discount;
  double trace_factor;  ///< a row that continues this one has the trace trace_factor z + phi(s)
  double weight;
};

struct Discounting {
  double gamma, trace_decay = 0, forgetting = 1;

  /// `age` counts the steps that have passed since the transition.
  Row row(const Transition& transition, std::int64_t age = 0) const {
    const double discount = transition.outcome == Outcome::Terminated ? 0 : gamma;
    const double weight = forgetting < 1 ? std::pow(forgetting, double(age)) : 1;
    return {discount, transition.outcome == Outcome::Continued ? discount * trace_decay : 0,
            weight};
  }

  /// The rows of a log, as seen from its end.
  std::vector<Row> rows(const TransitionsView& data) const {
    std::vector<Row> rows(std::size_t(data.rows));
    for (Index t = 0; t < data.rows; ++t) rows[t] = row(data[t], data.rows - 1 - t);
    return rows;
  }
};

}  // namespace kerneltd
