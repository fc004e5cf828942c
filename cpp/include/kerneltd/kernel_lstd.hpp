// The main learner: kernel LSTD(lambda) with an intercept, on growing or fixed centres.
#pragma once

#include <optional>

#include "learner.hpp"
#include "predictor.hpp"
#include "td/safeguard.hpp"

namespace kerneltd {

class KernelLstd final : public Learner, public Loadable<KernelLstd, ModelKind::KernelLstd> {
 public:
  using Options = KernelOptions;

  explicit KernelLstd(const Options& options, const Execution& execution = {})
      : Learner(kKind, options.columns, options.signals),
        engine_(with_sample(options), /*as_published=*/false, execution) {
    if (options.safeguard) guard_.emplace(options);
  }

  /// The settings, with the centres as they are now.
  Options options() const {
    const auto lock = exclusive();
    return present_options();
  }

  /// A small model with today's values, which cannot learn.
  Predictor predictor() const {
    const auto lock = exclusive();
    return Predictor(engine_.basis(), weights({}), guard_ ? guard_->bounds() : Extent());
  }

  /// The 1-norm condition number of the system that the weights solve. Costs O(n^3).
  double condition() const {
    const auto lock = exclusive();
    weights({});
    return engine_.td.system()->condition();
  }

  /// Whether the safeguard is closing open ends with a prior.
  bool safeguarded() const {
    const auto lock = exclusive();
    weights({});
    return engine_.td.system()->has_prior();
  }

  /// The range of the states seen, which is empty without the safeguard.
  Extent range() const {
    const auto lock = exclusive();
    return guard_ ? guard_->range() : Extent();
  }

  /// Takes in the data of a model with the same settings and centres.
  void merge(const KernelLstd& other) {
    const auto locks = exclusive_with(other);
    const Options ours = present_options(), theirs = other.present_options();
    ours.require_mergeable(theirs);
    Options::require_same("safeguard", ours.safeguard, theirs.safeguard);
    if (ours.ridge != theirs.ridge) refuse("cannot merge: the ridge differs");
    Options::require_same("the number of centers", ours.centers.rows(), theirs.centers.rows());
    if (!(ours.kernel == theirs.kernel)) refuse("cannot merge: the kernel or bandwidth differs");
    if (ours.centers != theirs.centers) refuse("cannot merge: the centers differ");
    if (guard_) guard_->merge(*other.guard_, history().steps);
    engine_.td.merge(other.engine_.td);
  }

  /// The function u(s) for which the mean value of `states` moves by u(s) for each unit that the
  /// lambda-return of a transition from s moves.
  Predictor sensitivity(const RowMatrixView& states, const Execution& execution = {}) const {
    require_rows("start_states", states, columns());
    const Index rows = states.rows();
    require_count("the number of start_states", rows, 1, rows);
    const auto lock = exclusive();
    const Vector mean = basis().sum_by_group(states.transpose(), Vector::Ones(rows) / double(rows),
                                             IndexVector::Zero(rows), 1, execution);
    weights(execution);
    const MatrixView inverse = engine_.td.system()->inverse(execution).dense();
    return Predictor(engine_.basis(),
                     engine_.unwhitened(inverse.transpose() * engine_.whitened(mean)));
  }

 private:
  static Options with_sample(Options options) {
    if (options.safeguard && options.sample_rows >= 0)
      options.sample_rows = std::max(options.sample_rows, Safeguard::kSampleRows);
    return options;
  }

  Options present_options() const {
    Options options = engine_.options();
    options.safeguard = guard_.has_value();
    return options;
  }

  MatrixView own_weights(const Execution& execution) const {
    return guard_ ? guard_->weights(engine_, execution) : engine_.td.weights(execution);
  }

  const Basis& basis() const override { return engine_.basis(); }
  const Extent* bounds() const override { return guard_ ? &guard_->bounds() : nullptr; }
  History& history() const override { return engine_.td.history; }
  void serialize_options(Archive& archive) override { present_options().serialize(archive); }

  MatrixView weights(const Execution& execution) const override {
    return engine_.on_basis(own_weights(execution));
  }

  void evaluate(const VectorView& state, VectorRef out) const override {
    engine_.evaluate(own_weights({}), state, out);
  }

  void learn(const Transition& transition) override {
    guard_ ? guard_->learn(engine_, transition) : engine_.learn(transition);
  }

  bool learn_batch(const TransitionsView& data, const Execution& execution) override {
    return guard_ ? guard_->learn_batch(engine_, data, execution)
                  : engine_.learn_batch(data, execution);
  }

  void reserve_all(Index streams) override {
    guard_ ? guard_->reserve(engine_, streams) : engine_.reserve(streams);
  }

  void serialize(Archive& archive) override {
    if (guard_ && !archive.reading()) guard_->decide(engine_);
    engine_.serialize(archive);
    if (guard_) guard_->serialize(archive, engine_);
  }

  // Both solve on demand.
  mutable KernelEngine engine_;
  mutable std::optional<Safeguard> guard_;
};

}  // namespace kerneltd
