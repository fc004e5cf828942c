// The main learner: kernel LSTD(lambda) with an intercept, on growing or fixed centres.
#pragma once

#include "learner.hpp"
#include "predictor.hpp"
#include "td/kernel_engine.hpp"

namespace kerneltd {

class KernelLstd final : public Learner, public Loadable<KernelLstd, ModelKind::KernelLstd> {
 public:
  using Options = KernelOptions;

  explicit KernelLstd(const Options& options, const Execution& execution = {})
      : Learner(kKind, options.columns, options.signals),
        engine_(options, /*as_published=*/false, execution) {}

  /// The settings, with the centres as they are now.
  Options options() const {
    const auto lock = exclusive();
    return engine_.options();
  }

  /// A small model with today's values, which cannot learn.
  Predictor predictor() const {
    const auto lock = exclusive();
    return Predictor(engine_.basis(), weights({}));
  }

  /// The 1-norm condition number of the system that the weights solve. Costs O(n^3).
  double condition() const {
    const auto lock = exclusive();
    return engine_.td.system()->condition();
  }

  /// Takes in the data of a model with the same settings and centres.
  void merge(const KernelLstd& other) {
    const auto locks = exclusive_with(other);
    const Options ours = engine_.options(), theirs = other.engine_.options();
    ours.require_mergeable(theirs);
    if (ours.ridge != theirs.ridge) refuse("cannot merge: the ridge differs");
    Options::require_same("the number of centers", ours.centers.rows(), theirs.centers.rows());
    if (!(ours.kernel == theirs.kernel)) refuse("cannot merge: the kernel or bandwidth differs");
    if (ours.centers != theirs.centers) refuse("cannot merge: the centers differ");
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
    return Predictor(engine_.basis(), engine_.solve_transposed(mean, execution));
  }

 private:
  const Basis& basis() const override { return engine_.basis(); }
  MatrixView weights(const Execution& how) const override { return engine_.weights(how); }
  History& history() const override { return engine_.td.history; }
  void learn(const Transition& transition) override { engine_.learn(transition); }
  void reserve_all(Index streams) override { engine_.reserve(streams); }
  void serialize_options(Archive& archive) override { engine_.options().serialize(archive); }
  void serialize(Archive& archive) override { engine_.serialize(archive); }

  void evaluate(const VectorView& state, VectorRef out) const override {
    engine_.evaluate(state, out);
  }

  bool learn_batch(const TransitionsView& data, const Execution& execution) override {
    return engine_.learn_batch(data, execution);
  }

  mutable KernelEngine engine_;  // solves on demand
};

}  // namespace kerneltd
