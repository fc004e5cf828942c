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

  double discount(const Transition& transition) const {
    if (transition.outcome == Outcome::Terminated) return 0;
    return transition.duration == 1 ? gamma : std::pow(gamma, transition.duration);
  }

  /// What is left of a row's weight after this many steps.
  double fading(std::int64_t age) const {
    return forgetting < 1 ? std::pow(forgetting, double(age)) : 1;
  }

  double total_weight(std::int64_t steps) const {
    return forgetting < 1 ? (1 - fading(steps)) / (1 - forgetting) : double(steps);
  }

  /// `age` counts the steps that have passed since the transition.
  Row row(const Transition& transition, std::int64_t age = 0) const {
    const bool continued = transition.outcome == Outcome::Continued;
    return {discount(transition), continued ? discount(transition) * trace_decay : 0,
            transition.weight * fading(age)};
  }

  /// The rows of a log, as seen from its end.
  std::vector<Row> rows(const TransitionsView& data) const {
    std::vector<Row> rows(std::size_t(data.rows));
    for (Index t = 0; t < data.rows; ++t) rows[t] = row(data[t], data.rows - 1 - t);
    return rows;
  }
};

}  // namespace kerneltd
