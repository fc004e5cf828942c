// LSTD(lambda) on kernel features whose dictionary may change.
#pragma once

#include "bordering.hpp"
#include "td_engine.hpp"

namespace kerneltd {

struct KernelOptions : TdOptions, DictionaryOptions {
  RidgeNorm ridge = RidgeNorm::Rkhs;
  Index window = 5;       ///< latest transitions for which a new centre's terms are exact
  bool safeguard = true;  ///< no wild values (see Safeguard); false is textbook LSTD
  /// If not 0, values are sums over this many steps. The model then learns from one batch alone.
  Index horizon = 0;
  /// If not 0, states that recur get values of their own (see StateTable). It is the weight of one
  /// observation, which is 1 unless the rows' weights are in some other unit.
  double exact_states = 0;

  /// The discount under which an endless sum is most like the one over the horizon: it reaches
  /// about two thirds as far. Settings, intervals and the safeguard go by it.
  double endless_gamma() const {
    return horizon == 0 ? gamma : gamma * double(horizon - 1) / (double(horizon) + 0.5);
  }

  void validate() const {
    TdOptions::validate();
    DictionaryOptions::validate();
    require_count("horizon", horizon, 0, kMaxSize / signals);
    require_nonnegative("exact_states", exact_states);
    if (exact_states > 0 && (horizon > 0 || forgetting < 1))
      refuse("exact_states cannot go with a horizon or forgetting");
    require_count("window", window, admission == Admission::Never ? 0 : 1,
                  SlidingWindow::kMaxLength);
  }

  void serialize(Archive& archive) {
    TdOptions::serialize(archive);
    DictionaryOptions::serialize(archive);
    archive.integer(ridge, 0, 1);
    archive.size(window, SlidingWindow::kMaxLength);
    if (archive.version() == 1) safeguard = false;
    if (archive.version() == 1) return;
    archive.flag(safeguard);
    archive.size(horizon);
    archive.number(exact_states);
  }
};

/// Under the RKHS ridge all state is in whitened features, where that ridge is the identity.
class KernelEngine {
 public:
  KernelEngine(const KernelOptions& options, bool as_published, const Execution& execution)
      : td(validated(options),
           options.fit_intercept + options.kernel.trend().size() + options.centers.rows(),
           as_published),
        whitened_(options.ridge == RidgeNorm::Rkhs),
        dictionary_(options, options.columns, options.fit_intercept,
                    whitened_ || (options.admission != Admission::Never && !as_published),
                    options.forgetting, execution),
        window_(dictionary_.grows() ? options.window : 0, td.size(), options.columns,
                options.signals),
        bordering_(whitened_      ? Bordering::Features::Whitened
                   : as_published ? Bordering::Features::AsPublished
                                  : Bordering::Features::Raw,
                   options.forgetting),
        next_state_(options.columns) {
    reserve_centers(dictionary_.size(), 1);
  }

  const KernelBasis& basis() const { return dictionary_.basis(); }
  Index max_centers() const { return dictionary_.max_centers(); }

  /// The settings, with the centres as they are now. The engine itself has no safeguard.
  KernelOptions options() const {
    return {td.options, dictionary_.options(), whitened_ ? RidgeNorm::Rkhs : RidgeNorm::Identity,
            window_.length(), false};
  }

  /// Calls `before_adding(row)` once the transition's features are in place. Afterwards,
  /// `td.trace()` and `td.features_next()` hold for the dictionary as it then is.
  template <class Hook>
  void learn(const Transition& transition, const Hook& before_adding) {
    if (dictionary_.notice(transition.state)) next_known_ = false;
    const Dictionary::Verdict verdict = dictionary_.consider(transition.state, td.history.steps);
    make_room(verdict);
    observe(transition, before_adding);
    apply(verdict, transition.state);
    if (!verdict.admit) return;
    td.trace() = window_[window_.size() - 1].terms.col(2);
    features(next_state_, td.features_next());
    next_known_ = true;
  }

  void learn(const Transition& transition) {
    learn(transition, [](const Row&) {});
  }

  /// Admissions depend on the states alone, so the rows between two can be summed as a batch.
  bool learn_batch(const TransitionsView& data, const Execution& execution) {
    if (!td.suits_batch(data.rows)) return false;
    dictionary_.notice(Eigen::Map<const Matrix>(data.states, data.columns, data.rows));
    next_known_ = false;
    td.system()->expect_batch();
    for (Index begin = 0, end = 0; begin < data.rows; begin = end) {
      const Index limit = std::min(data.rows, begin + kBatchRows);
      Dictionary::Verdict verdict;
      for (end = dictionary_.grows() ? begin : limit; end < limit && !verdict.admit; ++end) {
        verdict = dictionary_.consider(data[end].state, td.history.steps + end - begin);
        if (end % 16 == 0) execution.report();
      }
      make_room(verdict);
      const Index bulk = end - begin - window_.length();
      const Index first_single = td.suits_batch(bulk) ? begin + bulk : begin;
      if (first_single > begin) observe_batch(data.slice(begin, first_single), execution);
      for (Index row = first_single; row < end; ++row) {
        observe(data[row], [](const Row&) {});
        if (row + 1 == end) apply(verdict, data[row].state);
        td.system()->expect_batch();
        execution.report();
      }
    }
    return true;
  }

  void reserve(Index streams) {
    reserve_centers(dictionary_.max_centers(), streams);
    window_.reserve(td.size(), window_.length());
    bordering_.reserve(td.size(), td.options.signals, window_.length());
    td.prepare_steps();
  }

  /// Weights on the engine's own features as weights on `basis`. Those passed must be the same
  /// until the next step.
  MatrixView on_basis(const MatrixView& weights) {
    if (!whitened_) return weights;
    auto raw = raw_weights_.topRows(td.size());
    if (raw_weights_step_ != td.history.steps) {
      raw = weights;
      for (auto column : raw.colwise()) gram().unwhiten_weights(column.tail(dictionary_.size()));
      raw_weights_step_ = td.history.steps;
    }
    return raw;
  }

  /// `weights` are as for `on_basis`.
  void evaluate(const MatrixView& weights, const VectorView& state, VectorRef out) {
    // In a loop, the state asked about is the last next state, whose features are at hand.
    const bool at_hand = next_known_ && state == next_state_;
    if (!at_hand) basis().features(state, td.features_now());
    const VectorView features = at_hand ? td.features_next() : td.features_now();
    const MatrixView on_features = at_hand ? weights : on_basis(weights);
    for (Index s = 0; s < out.size(); ++s) out[s] = on_features.col(s).dot(features);
  }

  /// Features of `basis` as the engine's own.
  Matrix whitened(Matrix features) const {
    if (whitened_) gram().whiten_many(features.bottomRows(dictionary_.size()));
    return features;
  }

  /// Weights on the engine's own features as weights on `basis`.
  Matrix unwhitened(Matrix weights) const {
    if (whitened_) gram().unwhiten_many(weights.bottomRows(dictionary_.size()));
    return weights;
  }

  /// Calls `action` with the basis of the engine's own features.
  template <class Action>
  void with_own_basis(const Action& action) const {
    whitened_ ? action(WhitenedBasis(basis(), gram())) : action(basis());
  }

  void remove_center(Index center) {
    Index feature = offset() + center;
    Rotations rotations = dictionary_.remove(center);
    if (whitened_) {
      rotations.first += offset();
      td.system()->rotate(rotations);
      window_.rotate(rotations);
      rotations.apply_to_rows(td.traces.all());
      feature = td.size() - 1;
    }
    td.with_system([&](auto& system) { system.remove(feature); });
    window_.remove_feature(feature);
    td.traces.remove(feature);
    next_known_ = false;
  }

  void serialize(Archive& archive) {
    dictionary_.serialize(archive);
    if (archive.reading()) {
      td = TdEngine(td.options, basis().size(), /*as_published=*/!td.system());
      window_ = SlidingWindow(window_.length(), td.size(), td.options.columns, td.options.signals);
      reserve_centers(dictionary_.size(), 1);
    }
    td.serialize(archive);
    window_.serialize(archive, td.traces.usual_factor());
  }

  TdEngine td;

 private:
  /// The most rounding error, as a share of the ridge, that whitening sums may bring. It is a worst
  /// case: values move by a hundredth of it on a rough function, and far less on a smooth one.
  static constexpr double kMostRounding = 1e-3;

  Index offset() const { return basis().head(); }
  const GramFactor& gram() const { return dictionary_.gram(); }

  void reserve_centers(Index centers, Index streams) {
    dictionary_.reserve(centers);
    td.reserve(offset() + centers, streams);
    window_.reserve(offset() + centers, 1);
    bordering_.reserve(offset() + centers, td.options.signals, 0);
    if (whitened_) enlarge(raw_weights_, offset() + centers, td.options.signals);
    capacity_ = std::max(capacity_, centers);
  }

  void features(const VectorView& state, VectorRef out) const {
    basis().features(state, out);
    if (whitened_) gram().whiten(out.tail(dictionary_.size()));
  }

  /// Learns from one transition with the dictionary as it is.
  template <class Hook>
  void observe(const Transition& transition, const Hook& before_adding) {
    const Row row = td.options.discounting().row(transition);
    if (next_known_ && transition.state == next_state_) {
      td.features_now() = td.features_next();
    } else {
      features(transition.state, td.features_now());
    }
    next_known_ = row.discount > 0;
    next_state_ = transition.next_state;
    if (next_known_) features(next_state_, td.features_next());
    before_adding(row);
    const std::int64_t step = td.history.steps, parent = td.add(transition, row);
    if (window_.length() == 0) return;
    auto sample = window_.push();
    sample.state = transition.state;
    sample.next_state = transition.next_state;
    sample.rewards = td.rewards();
    sample.weight = row.weight;
    sample.discount = row.discount;
    sample.trace_factor = row.trace_factor;
    sample.step = step;
    sample.parent = parent;
    sample.terms.col(0) = td.features_now();
    sample.terms.col(1) = td.difference();
    sample.terms.col(2) = td.trace();
  }

  /// Whitening each row adds half to the cost, and whitening only the sums magnifies their rounding
  /// error, which grows with the rows, by as much as the largest entry of K^-1.
  bool may_whiten_sums(const TransitionsView& data) const {
    const Index rows = data.rows;
    if (dictionary_.size() == 0 || rows < 4 * dictionary_.size()) return false;
    const double trace_length = 1 / std::max(1 - td.traces.usual_factor(), 1 / double(rows));
    // The errors of successive batches add in quadrature.
    const double sums = std::sqrt(double(td.history.steps + rows) * double(rows)) * trace_length;
    const double weight = data.weights ? *std::max_element(data.weights, data.weights + rows) : 1;
    const double rounding = std::numeric_limits<double>::epsilon() * weight * sums;
    const double magnification = gram().precisions().maxCoeff();
    const bool singular = magnification > 0.1 / GramFactor::kJitter;
    return !singular && rounding * magnification < kMostRounding * td.options.l2;
  }

  void observe_batch(const TransitionsView& data, const Execution& execution) {
    if (!whitened_ || !may_whiten_sums(data)) {
      return with_own_basis(
          [&](const Basis& own) { td.add_sums(td.sum(data, own, td.traces, execution), data); });
    }
    const Index centers = dictionary_.size();
    Traces traces = td.traces;  // an interruption must leave ours whitened
    const auto carried = [&] { return MatrixRef(traces.all().bottomRows(centers)); };
    if (traces.all().size() > 0) carried() = gram().lower() * carried();
    Matrix sums = td.sum(data, basis(), traces, execution);
    if (traces.all().size() > 0) gram().whiten_many(carried());
    gram().whiten_sums(sums, offset(), execution);
    td.traces = std::move(traces);
    td.add_sums(sums, data);
  }

  /// Memory is taken before a row is learned, so that running out of it leaves none half learned.
  void make_room(const Dictionary::Verdict& verdict) {
    if (!verdict.admit || verdict.evict >= 0 || dictionary_.size() < capacity_) return;
    reserve_centers(std::min(next_capacity(capacity_ + 1), dictionary_.max_centers()), 1);
  }

  /// Acts on the verdict for the state of the transition just observed.
  void apply(const Dictionary::Verdict& verdict, const VectorView& state) {
    if (!verdict.admit) return;
    if (verdict.evict >= 0) remove_center(verdict.evict);
    const std::int64_t step = td.history.steps - 1;
    Statistics* statistics = td.system() ? &td.system()->statistics() : nullptr;
    const Border border =
        bordering_.extend(state, dictionary_, statistics, window_, td.traces, step);
    td.with_system([&](auto& system) { system.append(border, bordering_.projection()); });
    dictionary_.add(state, step);
    next_known_ = false;
  }

  bool whitened_;
  Dictionary dictionary_;
  SlidingWindow window_;
  Bordering bordering_;
  Index capacity_ = 0;

  // Caches, not state.
  Vector next_state_;
  bool next_known_ = false;  // td.features_next() are those of next_state_
  Matrix raw_weights_;
  std::int64_t raw_weights_step_ = -1;
};

}  // namespace kerneltd
