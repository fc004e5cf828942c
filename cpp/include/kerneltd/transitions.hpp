// Transitions: one, a view of many, and a log that owns them.
#pragma once

#include <vector>

#include "checks.hpp"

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

  bool bootstraps() const { return outcome != Outcome::Terminated; }
};

/// Contiguous row-major arrays that it does not own.
struct TransitionsView {
  Index rows = 0, columns = 0, signals = 1;
  const double* states = nullptr;            ///< rows x columns
  const double* rewards = nullptr;           ///< rows x signals
  const double* next_states = nullptr;       ///< rows x columns
  const std::uint8_t* terminated = nullptr;  ///< rows
  const std::uint8_t* truncated = nullptr;   ///< rows
  const std::int64_t* streams = nullptr;     ///< rows, or null for stream 0

  EIGEN_ALWAYS_INLINE Transition operator[](Index row) const {
    return {{states + row * columns, columns},
            {rewards + row * signals, signals},
            {next_states + row * columns, columns},
            outcome_of(terminated[row], truncated[row]),
            streams ? streams[row] : 0};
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
            streams ? streams + begin : nullptr};
  }

  void validate(Index model_columns, Index model_signals) const {
    using Rows = Eigen::Map<const RowMatrix>;
    if (rows == 0) refuse("the log is empty");
    require_rows("states", Rows(states, rows, columns), model_columns);
    require_rows("rewards", Rows(rewards, rows, signals), model_signals);
    require_rows("next_states", Rows(next_states, rows, columns), model_columns);
  }
};

/// A log to fill and pass to `partial_fit`.
class Transitions {
 public:
  explicit Transitions(Index columns, Index signals = 1) : columns_(columns), signals_(signals) {}

  Index size() const { return Index(streams_.size()); }

  void add(const VectorView& state, const VectorView& rewards, const VectorView& next_state,
           Outcome outcome, std::int64_t stream = 0) {
    require_size("state", state.size(), columns_);
    require_size("reward", rewards.size(), signals_);
    require_size("next_state", next_state.size(), columns_);
    states_.insert(states_.end(), state.data(), state.data() + columns_);
    rewards_.insert(rewards_.end(), rewards.data(), rewards.data() + signals_);
    next_states_.insert(next_states_.end(), next_state.data(), next_state.data() + columns_);
    terminated_.push_back(outcome == Outcome::Terminated);
    truncated_.push_back(outcome == Outcome::Truncated);
    streams_.push_back(stream);
  }

  void add(const VectorView& state, double reward, const VectorView& next_state, Outcome outcome,
           std::int64_t stream = 0) {
    add(state, Eigen::Map<const Vector>(&reward, 1), next_state, outcome, stream);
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
            streams_.data()};
  }

 private:
  Index columns_, signals_;
  std::vector<double> states_, rewards_, next_states_;
  std::vector<std::uint8_t> terminated_, truncated_;
  std::vector<std::int64_t> streams_;
};

}  // namespace kerneltd
