// LSTD(lambda) on kernel features whose dictionary may change: the engine of the kernel learners.
#pragma once

#include "bordering.hpp"
#include "predictor.hpp"
#include "td_learner.hpp"

namespace kerneltd {

/// What `l2` penalises. Stored in files: never renumber.
enum class RidgeNorm {
  Rkhs,      ///< w' K w, the value function's own norm
  Identity,  ///< w' w
};

struct KernelOptions : TdOptions, DictionaryOptions {
  RidgeNorm ridge = RidgeNorm::Rkhs;
  Index window = 5;  ///< latest transitions for which a new centre's terms are exact

  void validate() const {
    TdOptions::validate();
    DictionaryOptions::validate();
    require_count("window", window, admission == Admission::Never ? 0 : 1,
                  SlidingWindow::kMaxLength);
  }

  void serialize(Archive& archive) {
    TdOptions::serialize(archive);
    DictionaryOptions::serialize(archive);
    archive.integer(ridge, 0, 1);
    archive.size(window, SlidingWindow::kMaxLength);
  }
};

/// Under the RKHS ridge all state is in whitened features, where that ridge is the identity.
class KernelLearner : public TdLearner {
 public:
  Index dictionary_size() const {
    const auto lock = exclusive();
    return dictionary_.size();
  }

  /// The settings, with the centres as they are now.
  KernelOptions kernel_options() const {
    const auto lock = exclusive();
    return present_options();
  }

  /// A small model with today's values, which cannot learn.
  Predictor predictor() const {
    const auto lock = exclusive();
    const Centers& centers = dictionary_.centers();
    return Predictor({centers.kernel(), centers.points(), current_coefficients({}), {}});
  }

 protected:
  KernelLearner(const KernelOptions& options, bool as_published, const Execution& execution)
      : TdLearner(options, (options.validate(), options.centers.rows()), as_published),
        whitened_(options.ridge == RidgeNorm::Rkhs),
        dictionary_(options, options.columns,
                    whitened_ || (options.admission != Admission::Never && !as_published),
                    options.forgetting, execution),
        window_(dictionary_.grows() ? options.window : 0, size(), columns(), signals()),
        bordering_(whitened_      ? Bordering::Basis::Whitened
                   : as_published ? Bordering::Basis::AsPublished
                                  : Bordering::Basis::Raw,
                   offset(), options.forgetting),
        next_state_(columns()) {
    reserve_centers(dictionary_.size(), 1);
  }

  /// The weights that predictions use, in the features of the statistics.
  virtual MatrixView weights(const Execution& execution) const {
    return system_.weights(execution);
  }

  void learn(const Transition& transition) override {
    observe(transition);
    apply(dictionary_.consider(transition.state, step()), transition.state, step());
  }

  /// Admissions depend on the states alone, so the rows between two can be summed as a batch.
  void learn_many(const TransitionsView& data, const Execution& execution) override {
    if (data.rows < least_batch()) return Learner::learn_many(data, execution);
    system_.expect_batch();
    for (Index begin = 0, end = 0; begin < data.rows; begin = end) {
      const Index limit = std::min(data.rows, begin + kBatchRows);
      Dictionary::Verdict verdict;
      for (end = dictionary_.grows() ? begin : limit; end < limit && !verdict.admit; ++end) {
        verdict = dictionary_.consider(data[end].state, step() + end - begin);
        if (end % 16 == 0) execution.report();
      }
      Index row = begin;
      if (const Index bulk = end - begin - window_.length(); bulk >= least_batch()) {
        observe_batch(data.slice(begin, row += bulk), execution);
      }
      for (; row < end; ++row) {
        observe(data[row]);
        if (row + 1 == end) apply(verdict, data[row].state, step());
        count_steps(1);
        system_.expect_batch();
        execution.report();
      }
    }
  }

  void reserve_all(Index streams) override {
    reserve_centers(dictionary_.max_centers(), streams);
    window_.reserve(size(), window_.length());
    bordering_.reserve(size(), signals(), window_.length());
    TdLearner::reserve_all(streams);
  }

  void evaluate(const VectorView& state, VectorRef out) const override {
    // In a loop, the state asked about is the last next state, whose features are at hand.
    const bool at_hand = next_known_ && state == next_state_;
    if (!at_hand) raw_features(state, features_now());
    const VectorView features = at_hand ? features_next() : features_now();
    const MatrixView on_features = at_hand ? weights({}) : raw_weights({});
    for (Index s = 0; s < signals(); ++s) out[s] = on_features.col(s).dot(features);
  }

  void evaluate_many(const MatrixView& states, MatrixRef out,
                     const Execution& execution) const override {
    dictionary_.centers().predict(current_coefficients(execution), states, out, execution);
  }

  Matrix current_coefficients(const Execution& execution) const override {
    Matrix coefficients = Matrix::Zero(1 + dictionary_.size(), signals());
    coefficients.bottomRows(size()) = raw_weights(execution);
    return coefficients;
  }

  void serialize(Archive& archive) override {
    dictionary_.serialize(archive);
    if (archive.reading()) {
      resize_empty(dictionary_.size());
      window_ = SlidingWindow(window_.length(), size(), columns(), signals());
      reserve_centers(dictionary_.size(), 1);
    }
    TdLearner::serialize(archive);
    window_.serialize(archive);
  }

  KernelOptions present_options() const {
    return {td_, dictionary_.options(), whitened_ ? RidgeNorm::Rkhs : RidgeNorm::Identity,
            window_.length()};
  }

  void remove_center(Index center) {
    Index feature = offset() + center;
    Rotations rotations = dictionary_.remove(center);
    if (whitened_) {
      rotations.first += offset();
      system_.rotate(rotations);
      window_.rotate(rotations);
      rotations.apply_to_rows(traces_.all());
      feature = size() - 1;
    }
    system_.remove(feature);
    window_.remove_feature(feature);
    traces_.remove(feature);
    next_known_ = false;
  }

  /// The features of the statistics for each column of `states`.
  void features_of_many(const MatrixView& states, MatrixRef out, bool whiten) const {
    out.topRows(offset()).setOnes();
    dictionary_.centers().features_of_many(states, out.bottomRows(dictionary_.size()));
    if (whiten) dictionary_.gram().whiten_many(out.bottomRows(dictionary_.size()));
  }

  bool whitened_;
  Dictionary dictionary_;

 private:
  /// Kernel values this small are left out of a batch's sums.
  static constexpr double kNegligible = 1e-13;

  void reserve_centers(Index centers, Index streams) {
    capacity_ = std::max(capacity_, centers);
    dictionary_.reserve(centers);
    reserve_features(offset() + centers, streams);
    window_.reserve(offset() + centers, 1);
    bordering_.reserve(offset() + centers, signals(), 0);
    if (whitened_) enlarge(raw_weights_, offset() + centers, signals());
  }

  void raw_features(const VectorView& state, VectorRef out) const {
    if (offset()) out[0] = 1;
    dictionary_.centers().features(state, out.tail(dictionary_.size()));
  }

  void features(const VectorView& state, VectorRef out) const {
    raw_features(state, out);
    if (whitened_) dictionary_.gram().whiten(out.tail(dictionary_.size()));
  }

  MatrixView raw_weights(const Execution& execution) const {
    if (!whitened_) return weights(execution);
    auto raw = raw_weights_.topRows(size());
    if (raw_weights_step_ != step()) {
      raw = weights(execution);
      for (Index s = 0; s < signals(); ++s) {
        dictionary_.gram().unwhiten_weights(raw.col(s).tail(dictionary_.size()));
      }
      raw_weights_step_ = step();
    }
    return raw;
  }

  /// Learns from one transition with the dictionary as it is.
  void observe(const Transition& transition) {
    if (next_known_ && transition.state == next_state_) {
      features_now() = features_next();
    } else {
      features(transition.state, features_now());
    }
    next_known_ = transition.bootstraps();
    if (next_known_) features(next_state_ = transition.next_state, features_next());
    const std::int64_t parent = add_transition(transition);
    if (window_.length() == 0) return;
    auto sample = window_.push();
    sample.state = transition.state;
    sample.next_state = transition.next_state;
    sample.rewards = transition.rewards;
    sample.discount = transition.bootstraps() ? td_.gamma : 0;
    sample.step = step();
    sample.parent = parent;
    sample.terms.col(0) = features_now();
    sample.terms.col(1) = difference();
    sample.terms.col(2) = trace();
  }

  void observe_batch(const TransitionsView& data, const Execution& execution) {
    const GramFactor& gram = dictionary_.gram();
    const Index centers = dictionary_.size();
    // Whitening each row adds half to the cost, so where it is safe only the sums are whitened.
    const bool by_row = whitened_ && (gram.ill_conditioned() || data.rows < 4 * centers);
    const FeatureMap map{
        size(), [&](const MatrixView& in, MatrixRef out) { features_of_many(in, out, by_row); },
        by_row ? 0 : kNegligible};
    if (by_row || !whitened_) return add_batch(sum_batch(data, map, traces_, execution), data);

    Traces traces = traces_;  // a stop must leave ours whitened
    const bool traced = traces.all().size() > 0;
    if (traced) traces.all().bottomRows(centers) = gram.lower() * traces.all().bottomRows(centers);
    Matrix sums = sum_batch(data, map, traces, execution);
    if (traced) gram.whiten_many(traces.all().bottomRows(centers));
    gram.whiten_sums(sums, offset(), execution);
    traces_ = std::move(traces);
    add_batch(sums, data);
  }

  void apply(const Dictionary::Verdict& verdict, const VectorView& state, std::int64_t step) {
    if (!verdict.admit) return;
    if (verdict.evict >= 0) remove_center(verdict.evict);
    if (dictionary_.size() == capacity_) {
      reserve_centers(std::min(next_capacity(capacity_ + 1), dictionary_.max_centers()), 1);
    }
    system_.append(
        bordering_.extend(state, dictionary_, system_.statistics(), window_, traces_, step));
    dictionary_.add(state, step);
    next_known_ = false;
  }

  SlidingWindow window_;
  Bordering bordering_;
  Index capacity_ = 0;

  // Caches, not state.
  Vector next_state_;
  bool next_known_ = false;  // features_next() are those of next_state_
  mutable Matrix raw_weights_;
  mutable std::int64_t raw_weights_step_ = -1;
};

}  // namespace kerneltd
