// OSKRLSTD-L2 and -L1 of Zhang, Zhu and Niu (2016): Algorithms 1 to 3.
#pragma once

#include <optional>

#include "kernel_learner.hpp"
#include "pruning.hpp"
#include "subiteration.hpp"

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
    return {{columns, signals, gamma, eta, 0, 1, /*fit_intercept=*/false, 0},
            {kernel, {}, Admission::Distance, novelty, max_centers},
            RidgeNorm::Identity,
            window};
  }

  void serialize(Archive& archive) {
    for (Index* field : {&columns, &signals, &max_centers}) archive.size(*field);
    for (double* field : {&gamma, &novelty, &eta}) archive.number(*field);
    kernel.serialize(archive);
    archive.size(window, SlidingWindow::kMaxLength);
    archive.flag(as_published);
  }
};

class OskrlstdL2 : public Loadable<OskrlstdL2, KernelLearner, ModelKind::OskrlstdL2> {
 public:
  using Options = OskrlstdOptions;

  explicit OskrlstdL2(const Options& options)
      : Loadable(options.engine(), options.as_published, Execution{}), options_(options) {}

  Options options() const { return options_; }

 protected:
  void learn_many(const TransitionsView& data, const Execution& execution) override {
    if (options_.as_published) return Learner::learn_many(data, execution);
    KernelLearner::learn_many(data, execution);
  }

  void serialize_options(Archive& archive) override { options_.serialize(archive); }

 private:
  Options options_;
};

class OskrlstdL1 : public Loadable<OskrlstdL1, KernelLearner, ModelKind::OskrlstdL1> {
 public:
  /// `xi`, `prune_threshold` and `tolerance` are in the reward's units.
  struct Options : OskrlstdOptions {
    Options() { eta = 0.8; }

    double xi = kRequired;
    std::optional<double> prune_threshold;  ///< none is the paper's L1u
    Index max_subiterations = 10;
    std::optional<double> tolerance;  ///< by default the paper's ratio to the threshold, or to xi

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

  explicit OskrlstdL1(const Options& options)
      : Loadable(options.engine(), options.as_published, Execution{}),
        options_(options),
        pruning_(options.prune_threshold.value_or(0)),
        subiteration_(options.eta, options.xi, options.max_subiterations,
                      options.tolerance.value_or(options.prune_threshold.value_or(0) > 0
                                                     ? *options.prune_threshold / 4
                                                     : options.xi / 3)),
        alpha_(0, options.signals) {}

  Options options() const { return options_; }

  /// The rounds that the latest step's subiteration ran.
  Index subiterations() const {
    const auto lock = exclusive();
    return subiterations_;
  }

 protected:
  MatrixView weights(const Execution&) const override { return alpha_.topRows(size()); }

  /// Line 17 of Algorithm 3 discards line 15's pruning, so one pass after admission is the same.
  void learn(const Transition& transition) override {
    KernelLearner::learn(transition);
    if (size() > alpha_.rows()) reserve_weights(next_capacity(size()));
    const DeferredMatrix& inverse = system_.inverse();
    subiterations_ = 0;
    for (Index s = 0; s < signals(); ++s) {
      subiterations_ = std::max(subiterations_, subiteration_.run(inverse, system_.weights().col(s),
                                                                  alpha_.col(s).head(size())));
    }
    for (Index center = size() - 1; options_.prune_threshold && center >= 0; --center) {
      if (!pruning_.removes(weights({}), center)) continue;
      erase_row(alpha_, center, size());
      remove_center(center);
    }
  }

  void learn_many(const TransitionsView& data, const Execution& execution) override {
    Learner::learn_many(data, execution);  // pruning depends on every step's weights
  }

  void reserve_all(Index streams) override {
    KernelLearner::reserve_all(streams);
    reserve_weights(dictionary_.max_centers());
  }

  void serialize_options(Archive& archive) override { options_.serialize(archive); }

  void serialize(Archive& archive) override {
    KernelLearner::serialize(archive);
    reserve_weights(size());
    archive.entries(alpha_.topRows(size()));
    archive.size(subiterations_);
  }

 private:
  void reserve_weights(Index capacity) {
    enlarge(alpha_, capacity, signals());
    subiteration_.reserve(capacity);
  }

  Options options_;
  Pruning pruning_;
  Subiteration subiteration_;
  Matrix alpha_;
  Index subiterations_ = 0;
};

}  // namespace kerneltd
