// LSTD(lambda) on any features: the part that linear and kernel learners share.
#pragma once

#include "batch.hpp"
#include "learner.hpp"
#include "reservoir.hpp"
#include "td_options.hpp"
#include "td_system.hpp"

namespace kerneltd {

class TdLearner : public Learner {
 public:
  /// The 1-norm condition number of the system that the weights solve. Costs O(n^3).
  double condition() const {
    const auto lock = exclusive();
    return system_.condition();
  }

  /// The random sample of transitions that `sample_rows` asks for.
  Reservoir::Contents sample() const {
    const auto lock = exclusive();
    return reservoir_.contents();
  }

 protected:
  /// `features` does not count the intercept, which comes first when there is one.
  TdLearner(const TdOptions& options, Index features, bool as_published = false)
      : Learner(options.columns, options.signals),
        td_((options.validate(), options)),
        system_(offset() + features, options.signals,
                {options.l2, options.forgetting, options.fit_intercept, as_published}),
        traces_(size(), options.columns, options.gamma * options.trace_decay),
        reservoir_(options.sample_rows, options.columns, options.signals, options.forgetting) {
    enlarge(step_, size(), 4);
  }

  Index size() const { return system_.size(); }
  Index offset() const { return td_.fit_intercept; }
  VectorRef features_now() const { return step_.col(0).head(size()); }
  VectorRef features_next() const { return step_.col(1).head(size()); }
  VectorRef trace() const { return step_.col(2).head(size()); }
  VectorRef difference() const { return step_.col(3).head(size()); }

  void reserve_features(Index capacity, Index streams) {
    system_.reserve(capacity);
    traces_.reserve(capacity, streams);
    enlarge(step_, capacity, 4);
  }

  void reserve_all(Index streams) override {
    reserve_features(size(), streams);
    reservoir_.reserve();
    system_.inverse();
  }

  /// Starts again with no data and this many features, for a file to fill.
  void resize_empty(Index features) {
    system_ = TdSystem(offset() + features, signals(), system_.options());
    traces_ = Traces(size(), columns(), traces_.decay());
  }

  /// Learns from a transition whose features are in place. Returns the step it continues, or -1.
  std::int64_t add_transition(const Transition& transition) {
    if (transition.bootstraps()) {
      difference() = features_now() - td_.gamma * features_next();
    } else {
      difference() = features_now();
    }
    const std::int64_t parent = traces_.advance(transition, step(), features_now(), trace());
    system_.add(trace(), difference(), transition.rewards);
    reservoir_.offer(transition, step());
    return parent;
  }

  /// Below this many rows, single steps beat products and a solve.
  Index least_batch() const { return std::max<Index>(16, size() / 8); }

  Matrix sum_batch(const TransitionsView& data, const FeatureMap& features, Traces& traces,
                   const Execution& execution) const {
    return Batch(data, features, td_.gamma, td_.forgetting, traces).sum(step(), execution);
  }

  void add_batch(const Matrix& sums, const TransitionsView& data) {
    system_.add_sums(sums.leftCols(size()), sums.rightCols(signals()), data.rows);
    reservoir_.offer(data, step());
    count_steps(data.rows);
  }

  /// Both models' locks, taken in an order that every thread agrees on.
  auto exclusive_with(const TdLearner& other) const {
    if (&other == this) refuse("a model cannot be merged with itself");
    const auto [first, second] = std::minmax({this, &other}, std::less<>());
    auto lock = first->exclusive();
    return std::pair(std::move(lock), second->exclusive());
  }

  void add_statistics_of(const TdLearner& other) {
    Statistics& theirs = other.system_.statistics();
    system_.add_sums(theirs.matrix().dense(), theirs.vector(), other.step());
    reservoir_.merge(other.reservoir_, step());
    count_steps(other.step());
  }

  void serialize(Archive& archive) override {
    Learner::serialize(archive);
    system_.serialize(archive);
    traces_.serialize(archive);
    reservoir_.serialize(archive);
  }

  TdOptions td_;
  mutable TdSystem system_;  // solves on demand
  Traces traces_;
  Reservoir reservoir_;

 private:
  mutable Matrix step_;  // scratch, not state
};

}  // namespace kerneltd
