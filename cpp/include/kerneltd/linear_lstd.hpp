// Recursive LSTD(lambda) where the states are the user's own features.
#pragma once

#include "learner.hpp"
#include "td/td_engine.hpp"

namespace kerneltd {

class LinearLstd final : public Learner, public Loadable<LinearLstd, ModelKind::LinearLstd> {
 public:
  struct Options : TdOptions {
    void serialize(Archive& archive) {
      TdOptions::serialize(archive);
      archive.expect(columns * (columns + signals));
    }
  };

  explicit LinearLstd(const Options& options)
      : Learner(kKind, options.columns, options.signals),
        basis_(options.columns, options.fit_intercept),
        engine_(validated(options), basis_.size()) {}

  Options options() const { return {engine_.options}; }

  /// Takes in the data of a model with the same options.
  void merge(const LinearLstd& other) {
    const auto locks = exclusive_with(other);
    engine_.options.require_mergeable(other.engine_.options);
    engine_.merge(other.engine_);
  }

 private:
  const Basis& basis() const override { return basis_; }
  MatrixView weights(const Execution& how) const override { return engine_.weights(how); }
  History& history() const override { return engine_.history; }
  void serialize_options(Archive& archive) override { engine_.options.serialize(archive); }
  void serialize(Archive& archive) override { engine_.serialize(archive); }

  void evaluate(const VectorView& state, VectorRef out) const override {
    basis_.values(engine_.weights(), state, out);
  }

  void learn(const Transition& transition) override {
    basis_.features_of_many(transition.state, engine_.features_now());
    basis_.features_of_many(transition.next_state, engine_.features_next());
    engine_.add(transition, engine_.options.discounting().row(transition));
  }

  bool learn_batch(const TransitionsView& data, const Execution& execution) override {
    if (!engine_.suits_batch(data.rows)) return false;
    for_each_piece(data, [&](const TransitionsView& piece) {
      engine_.add_sums(engine_.sum(piece, basis_, engine_.traces, execution), piece);
    });
    return true;
  }

  void reserve_all(Index streams) override {
    engine_.reserve(basis_.size(), streams);
    engine_.prepare_steps();
  }

  LinearBasis basis_;
  mutable TdEngine engine_;  // solves on demand
};

}  // namespace kerneltd
