// What every learner can do: take in transitions, singly or in batches.
#pragma once

#include "model.hpp"
#include "td/history.hpp"

namespace kerneltd {

class Learner : public Model {
 public:
  /// Learns from one transition. `stream` tells interleaved trajectories apart. The reward is
  /// paid at the start, and the next state is discounted by gamma^duration. It counts `weight`
  /// times, so with a weight of 0 it is left out.
  void update(const VectorView& state, double reward, const VectorView& next_state, Outcome outcome,
              std::int64_t stream = 0, double duration = 1, double weight = 1) {
    update(state, Eigen::Map<const Vector>(&reward, 1), next_state, outcome, stream, duration,
           weight);
  }

  void update(const VectorView& state, const VectorView& rewards, const VectorView& next_state,
              Outcome outcome, std::int64_t stream = 0, double duration = 1, double weight = 1) {
    require_duration(duration);
    require_weight(weight);
    require_vector("state", state, columns());
    require_vector("reward", rewards, signals());
    require_vector("next_state", next_state, columns());
    const auto lock = exclusive();
    require_settled();
    if (weight == 0) return;
    learn({{state.data(), columns()},
           {rewards.data(), signals()},
           {next_state.data(), columns()},
           outcome,
           stream,
           duration,
           weight});
  }

  /// Equals `update` on each row in turn. If the poll throws, the model has learned a prefix.
  void partial_fit(const TransitionsView& data, const Execution& execution = {}) {
    data.validate(columns(), signals());
    if (data.weights && std::count(data.weights, data.weights + data.rows, 0.0) > 0) {
      Transitions counted(columns(), signals());
      for (Index row = 0; row < data.rows; ++row) {
        if (data.weights[row] > 0) counted.add(data[row]);
      }
      if (counted.size() > 0) partial_fit(counted, execution);
      return;
    }
    const auto lock = exclusive();
    require_settled();
    // Polls count from the start of the log, whichever piece of it is running.
    const std::int64_t first = history().steps;
    const auto poll = [&](Index done) { execution.report(Index(history().steps - first) + done); };
    if (learn_batch(data, {execution.threads, poll})) return;
    for (Index row = 0; row < data.rows; ++row) {
      learn(data[row]);
      poll(0);
    }
  }

  /// Does all allocation and pending work now: `update` and `value` then allocate nothing.
  void reserve(Index streams = 1) {
    require_count("streams", streams, 1);
    const auto lock = exclusive();
    reserve_all(streams);
  }

  /// Transitions learned so far.
  std::int64_t steps() const {
    const auto lock = exclusive();
    return history().steps;
  }

  /// The random sample of transitions that `sample_rows` asks for.
  Reservoir::Contents sample() const {
    const auto lock = exclusive();
    return history().sample.contents();
  }

  /// The transitions that `sample` is not drawn from, as they were saved without their data.
  std::int64_t unsampled_steps() const {
    const auto lock = exclusive();
    return history().unsampled;
  }

  /// For a cold stream, the step at which Python next searches for settings; 0 once settled.
  std::int64_t next_search() const {
    const auto lock = exclusive();
    return history().next_search;
  }

  /// Ends a cold stream's search and keeps its present settings.
  void freeze() { schedule_search(0); }

  /// For the owner of the search, who may then go on feeding the model.
  void schedule_search(std::int64_t step) {
    const auto lock = exclusive();
    history().next_search = step;
    search_attended_ = true;
  }

 protected:
  using Model::Model;

  /// Subclasses record each transition here as they learn it.
  virtual History& history() const = 0;
  virtual void learn(const Transition&) = 0;
  /// Returns false, having done nothing, where single steps are quicker or the only way.
  virtual bool learn_batch(const TransitionsView&, const Execution&) = 0;
  virtual void reserve_all(Index streams) = 0;

 private:
  void require_settled() const {
    if (history().next_search == 0 || search_attended_) return;
    throw std::logic_error(
        "this model is a cold stream whose search for settings runs in Python: "
        "call freeze() to keep its present settings before updating it");
  }

  bool search_attended_ = false;  // not saved: a loaded model has nobody to run its search
};

}  // namespace kerneltd
