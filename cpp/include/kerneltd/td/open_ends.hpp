// Where a log stops: its open ends, the range of its states, and the values that its rewards allow.
#pragma once

#include "../features/extent.hpp"
#include "reservoir.hpp"
#include "traces.hpp"

namespace kerneltd {

/// An open end is a next state that is not terminal and that no row continues. It is live while it
/// is the latest of its stream, and dead once the stream has gone on elsewhere or been truncated.
class OpenEnds {
 public:
  /// A sample of them, a column each, with weights that stand for them all.
  struct Sample {
    Matrix states;
    Vector weights;
  };

  OpenEnds(Index columns, Index signals, const Discounting& discounting)
      : states(columns),
        values(signals),
        discounting_(discounting),
        live_(0, columns, 1),
        dead_(kKept, columns, 0, discounting.forgetting, kRun) {}

  void reserve(Index streams) {
    live_.reserve(0, streams);
    dead_.reserve();
  }

  void observe(const Transition& transition, std::int64_t step) {
    include(transition);
    resume(transition, step);
    suspend(transition, step);
  }

  void observe(const TransitionsView& data, std::int64_t first_step) {
    for (Index t = 0; t < data.rows; ++t) {
      const Transition transition = data[t];
      include(transition);
      if (t == 0) resume(transition, first_step);
      const bool goes_on = t + 1 < data.rows && transition.outcome == Outcome::Continued &&
                           (!data.streams || data.streams[t + 1] == transition.stream);
      if (goes_on) {
        const double* end = transition.next_state.data();
        const bool continued = std::equal(end, end + data.columns, data[t + 1].state.data());
        if (!continued) bury(end, transition.weight, first_step + t);
      } else {
        suspend(transition, first_step + t);
        if (t + 1 < data.rows) resume(data[t + 1], first_step + t + 1);
      }
    }
  }

  /// Traces do not cross from one log to another, so all of the other's ends are dead.
  void merge(const OpenEnds& other, std::int64_t first_step) {
    states.merge(other.states);
    values.merge(other.values);
    dead_.merge(other.dead_, first_step);
    dead_weight_ += other.dead_weight_;
    for (const auto& stream : other.live_.streams()) {
      bury(other.live_.next_state(stream).data(), stream.factor, first_step + stream.last_step);
    }
  }

  Sample sample(std::int64_t now) {
    const Reservoir::Contents dead = dead_.contents();
    const TransitionsView rows = dead.transitions;
    const auto& live = live_.streams();
    const Index stride = 1 + Index(live.size()) / kKept;
    const Index count = rows.rows + (Index(live.size()) + stride - 1) / stride;
    Sample sample{Matrix(rows.columns, count), Vector(count)};
    for (Index i = 0; i < rows.rows; ++i) {
      sample.states.col(i) = rows[i].state;
      sample.weights[i] = rows[i].weight * discounting_.fading(now - dead.steps[i]);
    }
    auto kept = sample.weights.head(rows.rows);
    kept *= dead_weight_ * discounting_.fading(now - latest_) / std::max(kept.sum(), 1e-300);
    for (Index i = rows.rows; i < count; ++i) {
      const Traces::Stream& stream = live[(i - rows.rows) * stride];
      sample.states.col(i) = live_.next_state(stream);
      sample.weights[i] =
          double(stride) * stream.factor * discounting_.fading(now - stream.last_step);
    }
    return sample;
  }

  void serialize(Archive& archive) {
    states.serialize(archive);
    values.serialize(archive);
    OpenEnds none(states.low.size(), values.low.size(), discounting_);
    OpenEnds& ends = archive.drops_data() ? none : *this;
    archive.number(ends.dead_weight_);
    archive.step(ends.latest_);
    ends.live_.serialize(archive);
    ends.dead_.serialize(archive);
  }

  Extent states;  ///< of the rows' own states, and not their next states
  Extent values;  ///< a value is an average of the rows' reward / (1 - discount)

 private:
  static constexpr Index kKept = 2048, kRun = 8;

  EIGEN_ALWAYS_INLINE void include(const Transition& transition) {
    for (Index c = 0; c < transition.state.size(); ++c) states.include(c, transition.state[c]);
    const double share = 1 - discounting_.discount(transition);
    for (Index s = 0; s < transition.rewards.size(); ++s) {
      const double reward = transition.rewards[s];
      if (share > 0) values.include(s, reward / share);
      if (share == 0 && reward != 0) values.include(s, std::copysign(Extent::kEndless, reward));
    }
  }

  /// Takes up a stream, whose live end dies unless `transition` starts there.
  void resume(const Transition& transition, std::int64_t step) {
    const Traces::Stream* stream = live_.open(transition.stream);
    if (stream && live_.next_state(*stream) != transition.state) {
      bury(live_.next_state(*stream).data(), stream->factor, step - 1);
    }
  }

  /// Leaves a stream at `transition`.
  void suspend(const Transition& transition, std::int64_t step) {
    if (transition.outcome == Outcome::Truncated) {
      bury(transition.next_state.data(), transition.weight, step);
    }
    const double stays_live = transition.outcome == Outcome::Continued;
    live_.keep(transition, {1, stays_live * transition.weight, 1}, step,
               Eigen::Map<const Vector>(nullptr, 0));
  }

  void bury(const double* end, double weight, std::int64_t step) {
    const Eigen::Map<const Vector> state(end, states.low.size()), none(nullptr, 0);
    dead_.offer(Transition{state, none, state, Outcome::Truncated, 0, 1, weight}, step);
    dead_weight_ = dead_weight_ * discounting_.fading(step - latest_) + weight;
    latest_ = step;
  }

  Discounting discounting_;
  Traces live_;  // of no features: they hold next states, and each one's weight as its factor
  Reservoir dead_;
  double dead_weight_ = 0;  // their total, faded to the step `latest_`
  std::int64_t latest_ = 0;
};

}  // namespace kerneltd
