// Transitions: one, a view of many, and a log that owns them.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "io/archive.hpp"

namespace kerneltd {

/// A terminated transition does not bootstrap and a truncated one does. Both cut the trace.
enum class Outcome : std::uint8_t { Continued, Terminated, Truncated };

inline Outcome outcome_of(bool terminated, bool truncated) {
  return terminated ? Outcome::Terminated : truncated ? Outcome::Truncated : Outcome::Continued;
}

/// One transition, in memory that it does not own.
struct Transition {
  Eigen::Map<const Vector> state, rewards, next_state;
  Outcome outcome;
  std::int64_t stream;
  double duration = 1;  ///< the next state is discounted by gamma^duration
  double weight = 1;    ///< how many times it counts

  /// Whether `following`, a later row, carries this one's trajectory on.
  bool leads_to(const Transition& following) const {
    return outcome == Outcome::Continued && following.stream == stream &&
           following.state == next_state;
  }
};

inline void require_duration(double duration) {
  if (!(duration > 0 && duration <= 1e50)) refuse("a duration must be above 0 and at most 1e50");
}

inline void require_weight(double weight) {
  if (weight != 0 && !(weight >= 1e-50 && weight <= 1e50)) {
    refuse("a weight is ", weight, ", but must be 0, or from 1e-50 to 1e50");
  }
}

/// Contiguous row-major arrays that it does not own.
struct TransitionsView {
  Index rows = 0, columns = 0, signals = 1;
  const double* states = nullptr;            ///< rows x columns
  const double* rewards = nullptr;           ///< rows x signals
  const double* next_states = nullptr;       ///< rows x columns
  const std::uint8_t* terminated = nullptr;  ///< rows
  const std::uint8_t* truncated = nullptr;   ///< rows
  const std::int64_t* streams = nullptr;     ///< rows, or null for stream 0
  const double* durations = nullptr;         ///< rows, or null for 1
  const double* weights = nullptr;           ///< rows, or null for 1

  EIGEN_ALWAYS_INLINE Transition operator[](Index row) const {
    return {{states + row * columns, columns},
            {rewards + row * signals, signals},
            {next_states + row * columns, columns},
            outcome_of(terminated[row], truncated[row]),
            streams ? streams[row] : 0,
            durations ? durations[row] : 1,
            weights ? weights[row] : 1};
  }

  TransitionsView slice(Index begin, Index end) const {
    return {end - begin,
            columns,
            signals,
            states + begin * columns,
            rewards + begin * signals,
            next_states + begin * columns,
            terminated + begin,
            truncated + begin,
            streams ? streams + begin : nullptr,
            durations ? durations + begin : nullptr,
            weights ? weights + begin : nullptr};
  }

  void validate(Index model_columns, Index model_signals) const {
    using Rows = Eigen::Map<const RowMatrix>;
    if (rows == 0) refuse("the log is empty");
    require_rows("states", Rows(states, rows, columns), model_columns);
    require_rows("rewards", Rows(rewards, rows, signals), model_signals);
    require_rows("next_states", Rows(next_states, rows, columns), model_columns);
    if (durations) std::for_each_n(durations, rows, require_duration);
    if (weights) std::for_each_n(weights, rows, require_weight);
  }
};

/// The rows in the order of their streams, and within a stream in their own.
inline std::vector<Index> by_stream(const TransitionsView& data) {
  std::vector<Index> order(std::size_t(data.rows));
  std::iota(order.begin(), order.end(), 0);
  if (data.streams && !std::is_sorted(data.streams, data.streams + data.rows)) {
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return data.streams[a] < data.streams[b]; });
  }
  return order;
}

/// A log to fill and pass to `partial_fit`.
class Transitions {
 public:
  explicit Transitions(Index columns, Index signals = 1) : columns_(columns), signals_(signals) {}

  Index size() const { return Index(streams_.size()); }

  void add(const VectorView& state, const VectorView& rewards, const VectorView& next_state,
           Outcome outcome, std::int64_t stream = 0, double duration = 1, double weight = 1) {
    require_size("state", state.size(), columns_);
    require_size("reward", rewards.size(), signals_);
    require_size("next_state", next_state.size(), columns_);
    const std::uint8_t terminated = outcome == Outcome::Terminated;
    const std::uint8_t truncated = outcome == Outcome::Truncated;
    add({1, columns_, signals_, state.data(), rewards.data(), next_state.data(), &terminated,
         &truncated, &stream, &duration, &weight});
  }

  void add(const VectorView& state, double reward, const VectorView& next_state, Outcome outcome,
           std::int64_t stream = 0, double duration = 1, double weight = 1) {
    add(state, Eigen::Map<const Vector>(&reward, 1), next_state, outcome, stream, duration, weight);
  }

  void add(const Transition& row) {
    add(row.state, row.rewards, row.next_state, row.outcome, row.stream, row.duration, row.weight);
  }

  /// Adds rows of the same shape.
  void add(const TransitionsView& data) {
    const auto extend = [&](auto& array, const auto* from, Index width) {
      array.insert(array.end(), from, from + data.rows * width);
    };
    extend(states_, data.states, columns_);
    extend(rewards_, data.rewards, signals_);
    extend(next_states_, data.next_states, columns_);
    extend(terminated_, data.terminated, 1);
    extend(truncated_, data.truncated, 1);
    if (data.streams) extend(streams_, data.streams, 1);
    streams_.resize(terminated_.size());
    if (data.durations) extend(durations_, data.durations, 1);
    durations_.resize(terminated_.size(), 1);
    if (data.weights) extend(weights_, data.weights, 1);
    weights_.resize(terminated_.size(), 1);
  }

  void reserve(Index rows) {
    for_each_array([&](auto& array, Index width) { array.reserve(std::size_t(rows * width)); });
  }

  void resize(Index rows) {
    for_each_array([&](auto& array, Index width) { array.resize(std::size_t(rows * width)); });
  }

  /// Copies `count` rows to a place no later than their own.
  void move_up(Index from, Index to, Index count) {
    if (from == to) return;
    for_each_array([&](auto& array, Index width) {
      std::copy_n(array.begin() + from * width, count * width, array.begin() + to * width);
    });
  }

  void serialize(Archive& archive, Index rows) {
    archive.expect(rows * (2 * columns_ + signals_));
    resize(rows);
    for (auto* numbers : {&states_, &rewards_, &next_states_, &durations_, &weights_}) {
      archive.entries(Eigen::Map<Vector>(numbers->data(), Index(numbers->size())));
    }
    for (Index row = 0; row < rows; ++row) {
      Outcome outcome = outcome_of(terminated_[row], truncated_[row]);
      archive.integer(outcome, 0, 2);
      terminated_[row] = outcome == Outcome::Terminated;
      truncated_[row] = outcome == Outcome::Truncated;
      archive.label(streams_[row]);
      archive.require(durations_[row] > 0 && weights_[row] > 0,
                      "a duration or weight is not positive");
    }
  }

  operator TransitionsView() const {
    return {size(),
            columns_,
            signals_,
            states_.data(),
            rewards_.data(),
            next_states_.data(),
            terminated_.data(),
            truncated_.data(),
            streams_.data(),
            durations_.data(),
            weights_.data()};
  }

 private:
  template <class Action>
  void for_each_array(const Action& action) {
    action(states_, columns_);
    action(rewards_, signals_);
    action(next_states_, columns_);
    action(terminated_, 1);
    action(truncated_, 1);
    action(streams_, 1);
    action(durations_, 1);
    action(weights_, 1);
  }

  Index columns_, signals_;
  std::vector<double> states_, rewards_, next_states_, durations_, weights_;
  std::vector<std::uint8_t> terminated_, truncated_;
  std::vector<std::int64_t> streams_;
};

}  // namespace kerneltd
