// OSKRLSTD-L2 and -L1 of Zhang, Zhu and Niu (2016): Algorithms 1 to 3.
#pragma once

#include "l1/pruned_weights.hpp"
#include "learner.hpp"
#include "predictor.hpp"

namespace kerneltd {

struct OskrlstdOptions {
  Index columns = 0;  ///< of a state; required
  Index signals = 1;
  double gamma = kRequired;
  Kernel kernel;
  double novelty = kRequired;  ///< a distance in the states' own units
  double eta = 1;              ///< the ridge
  Index window = 5;
  Index max_centers = 4096;  ///< `reserve` allocates for this many
  /// The paper's rules for adding and removing a centre, which can diverge.
  bool as_published = false;

  KernelOptions engine() const {
    require_nonnegative("eta", eta);
    if (kernel.trend().size() > 0) refuse("the paper's learners take no trend");
    return {{columns, signals, gamma, eta, 0, 1, /*fit_intercept=*/false, 0},
            {kernel, {}, Admission::Distance, novelty, max_centers},
            RidgeNorm::Identity,
            window,
            /*safeguard=*/false};
  }

  std::optional<PrunedWeights> l1() const { return {}; }

  void serialize(Archive& archive) {
    for (Index* field : {&columns, &signals, &max_centers}) archive.size(*field);
    for (double* field : {&gamma, &novelty, &eta}) archive.number(*field);
    kernel.serialize(archive);
    archive.size(window, SlidingWindow::kMaxLength);
    archive.flag(as_published);
  }
};

/// `xi`, `prune_threshold` and `tolerance` are in the reward's units.
struct OskrlstdL1Options : OskrlstdOptions {
  OskrlstdL1Options() { eta = 0.8; }

  double xi = kRequired;
  std::optional<double> prune_threshold;  ///< none is the paper's L1u
  Index max_subiterations = 10;
  std::optional<double> tolerance;  ///< by default the paper's ratio to the threshold, or to xi

  std::optional<PrunedWeights> l1() const {
    const std::optional<Pruning> pruning(prune_threshold);
    const double usual = prune_threshold > 0 ? *prune_threshold / 4 : xi / 3;
    return PrunedWeights({eta, xi, max_subiterations, tolerance.value_or(usual)}, pruning, signals);
  }

  void serialize(Archive& archive) {
    OskrlstdOptions::serialize(archive);
    archive.number(xi);
    archive.size(max_subiterations);
    for (auto* field : {&prune_threshold, &tolerance}) {
      bool given = field->has_value();
      archive.flag(given);
      if (given) archive.number(field->emplace(field->value_or(0)));
    }
  }
};

/// The L1 learner is the L2 learner with other weights laid over its system.
template <class OptionsType, ModelKind Kind>
class Oskrlstd final : public Learner, public Loadable<Oskrlstd<OptionsType, Kind>, Kind> {
 public:
  using Options = OptionsType;

  explicit Oskrlstd(const Options& options)
      : Learner(Kind, options.columns, options.signals),
        options_(options),
        engine_(options.engine(), options.as_published, {}),
        l1_(options.l1()) {}

  const Options& options() const { return options_; }

  /// One in each row.
  Matrix centers() const {
    const auto lock = exclusive();
    return engine_.basis().centers.points();
  }

  /// A small model with today's values, which cannot learn.
  Predictor predictor() const {
    const auto lock = exclusive();
    return Predictor(engine_.basis(), weights({}));
  }

  /// The rounds that the latest step's subiteration ran.
  Index subiterations() const {
    const auto lock = exclusive();
    return l1_ ? l1_->rounds() : 0;
  }

 private:
  const Basis& basis() const override { return engine_.basis(); }
  History& history() const override { return engine_.td.history; }
  void serialize_options(Archive& archive) override { options_.serialize(archive); }

  MatrixView weights(const Execution& execution) const override {
    return l1_ ? l1_->weights(engine_.td.size()) : engine_.td.weights(execution);
  }

  void evaluate(const VectorView& state, VectorRef out) const override {
    engine_.evaluate(weights({}), state, out);
  }

  void learn(const Transition& transition) override {
    engine_.learn(transition);
    if (l1_) l1_->follow_step(engine_);
  }

  bool learn_batch(const TransitionsView& data, const Execution& execution) override {
    return !l1_ && engine_.learn_batch(data, execution);  // pruning needs every step's weights
  }

  void reserve_all(Index streams) override {
    engine_.reserve(streams);
    if (l1_) l1_->reserve(engine_.max_centers());
  }

  void serialize(Archive& archive) override {
    engine_.serialize(archive);
    if (l1_) l1_->serialize(archive, engine_.td.size());
  }

  Options options_;
  mutable KernelEngine engine_;  // solves on demand
  std::optional<PrunedWeights> l1_;
};

using OskrlstdL2 = Oskrlstd<OskrlstdOptions, ModelKind::OskrlstdL2>;
using OskrlstdL1 = Oskrlstd<OskrlstdL1Options, ModelKind::OskrlstdL1>;

}  // namespace kerneltd
