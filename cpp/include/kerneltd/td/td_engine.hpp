// LSTD(lambda) on any features: rows go in, and weights come out.
#pragma once

#include <variant>

#include "batch.hpp"
#include "history.hpp"
#include "published_system.hpp"
#include "td_options.hpp"
#include "td_system.hpp"

namespace kerneltd {

/// A member of the learners, which check its input and lock around it.
class TdEngine {
 public:
  /// `size` counts the intercept, which comes first when there is one.
  TdEngine(const TdOptions& settings, Index size, bool as_published = false)
      : options(settings),
        history{{options.sample_rows, options.columns, options.signals, options.forgetting}},
        traces(size, options.columns, options.gamma * options.trace_decay),
        system_(new_system(size, as_published)),
        rewards_(options.signals) {
    enlarge(step_, size, 4);
  }

  /// Calls `action` with the system, of whichever kind.
  template <class Action>
  decltype(auto) with_system(const Action& action) {
    return std::visit(action, system_);
  }

  /// Null for the paper's system, which has no sums and so takes no batches.
  TdSystem* system() { return std::get_if<TdSystem>(&system_); }

  Index size() const { return traces.size(); }

  /// size x signals
  MatrixView weights(const Execution& execution = {}) {
    return with_system([&](auto& system) { return system.weights(execution); });
  }

  DeferredMatrix& inverse() {
    return with_system([](auto& system) -> DeferredMatrix& { return system.inverse(); });
  }

  // The terms of the latest single step. The caller fills the first two.
  VectorRef features_now() { return step_.col(0).head(size()); }
  VectorRef features_next() { return step_.col(1).head(size()); }
  VectorRef trace() { return step_.col(2).head(size()); }
  /// The difference and the rewards carry the row's weight.
  VectorRef difference() { return step_.col(3).head(size()); }
  VectorView rewards() const { return rewards_; }

  void reserve(Index capacity, Index streams) {
    with_system([&](auto& system) { system.reserve(capacity); });
    traces.reserve(capacity, streams);
    enlarge(step_, capacity, 4);
  }

  /// After this, and `reserve` for the largest size, steps neither allocate nor factor.
  void prepare_steps() {
    history.sample.reserve();
    inverse();
  }

  /// Learns from a transition whose features are in place. Returns the step it continues, or -1.
  std::int64_t add(const Transition& transition, const Row& row) {
    difference() = row.weight * (features_now() - row.discount * features_next());
    rewards_ = row.weight * transition.rewards;
    const std::int64_t parent =
        traces.advance(transition, row, history.steps, features_now(), trace());
    with_system([&](auto& system) { system.add(trace(), difference(), rewards_); });
    history.record(transition);
    return parent;
  }

  /// Whether products and a solve beat this many single steps.
  bool suits_batch(Index rows) { return system() && rows >= std::max<Index>(16, size() / 8); }

  /// [A b] of `data` in `basis`. `carried` holds the traces in that basis, and is advanced.
  Matrix sum(const TransitionsView& data, const Basis& basis, Traces& carried,
             const Execution& execution) const {
    return Batch(data, options.discounting().rows(data), basis, &carried)
        .sum(execution, history.steps);
  }

  void add_sums(const Matrix& sums, const TransitionsView& data) {
    system()->add_sums(sums.leftCols(size()), sums.rightCols(options.signals), data.rows);
    history.record(data);
  }

  void merge(TdEngine& other) {
    system()->merge(*other.system());
    history.merge(other.history);
  }

  void serialize(Archive& archive) {
    history.serialize(archive, [&] {
      with_system([&](auto& system) { system.serialize(archive); });
      traces.serialize(archive);
    });
  }

  TdOptions options;
  History history;
  Traces traces;

 private:
  using System = std::variant<TdSystem, PublishedSystem>;

  System new_system(Index size, bool as_published) const {
    if (as_published) return PublishedSystem(size, options.signals, options.l2);
    return TdSystem(size, options);
  }

  System system_;

  // Scratch, not state.
  Matrix step_;
  Vector rewards_;
};

}  // namespace kerneltd
