// Keeps a kernel learner from feeding on its own extrapolation.
#pragma once

#include <utility>

#include "closure.hpp"
#include "kernel_engine.hpp"

namespace kerneltd {

/// The engine's sums stay those of textbook LSTD, under a prior that is empty on a healthy log.
///
///  - A review looks at the whole fit, and replaces the prior by a Closure's if it is unsafe. One
///    follows each batch, and in a stream they come ever more rarely.
///  - Between reviews, the live end is held at its value before the step, if it would otherwise
///    feed on itself. That changes only the weights that are reported, and costs O(n).
class Safeguard {
 public:
  /// The least sample that a review needs.
  static constexpr Index kSampleRows = 8192;

  explicit Safeguard(const TdOptions& options)
      : ends_(options.columns, options.signals, options.discounting()),
        end_(options.columns),
        targets_(Vector::Zero(options.signals)) {}

  const Extent& bounds() const { return ends_.values; }
  const Extent& range() const { return ends_.states; }
  /// Whether the latest review found that trajectories, or a wild fit, lead beyond the log.
  bool needs_tails() const { return needs_tails_; }
  bool closes_ends(KernelEngine& engine) const {
    return closed_ || engine.td.system()->has_prior();
  }

  void learn(KernelEngine& engine, const Transition& transition) {
    TdSystem& system = *engine.td.system();
    restore_inverse(engine, {});
    if (system.inverted()) settle_hold(engine);
    if (hold_ == Hold::On && transition.state != end_) commit_hold(engine);
    ends_.observe(transition, engine.td.history.steps);
    engine.learn(transition, [&](const Row& row) {
      discount_ = row.weight * row.discount;
      if (discount_ == 0 || !(hold_ == Hold::On || system.solved())) return;
      const MatrixView before = hold_ == Hold::On ? held(engine) : system.weights();
      for (Index s = 0; s < targets_.size(); ++s) {
        targets_[s] = bounds().clamp(s, before.col(s).dot(engine.td.features_next()));
      }
    });
    // Ends that passed while there were no weights have gone unchecked.
    const bool unchecked = hold_ == Hold::Undecided;
    review_due_ |= !real_time_ && (unchecked || engine.td.history.steps >= next_review(engine));
    end_ = transition.next_state;
    hold_ = discount_ > 0 ? Hold::Undecided : Hold::Off;
  }

  bool learn_batch(KernelEngine& engine, const TransitionsView& data, const Execution& execution) {
    restore_inverse(engine, execution);
    if (!engine.td.suits_batch(data.rows)) return false;
    const std::int64_t first = engine.td.history.steps;
    const auto observe = [&] {
      ends_.observe(data.slice(0, engine.td.history.steps - first), first);
    };
    hold_ = Hold::Off;
    review_due_ = true;
    try {
      engine.learn_batch(data, execution);
    } catch (...) {
      observe();
      throw;
    }
    observe();
    return true;
  }

  /// Call before the engines merge.
  void merge(const Safeguard& other, std::int64_t steps) {
    ends_.merge(other.ends_, steps);
    closed_ |= other.closed_;
    was_inverted_ = false;
    hold_ = Hold::Off;
    review_due_ = true;
  }

  /// Steps then neither allocate nor set off a review.
  void reserve(KernelEngine& engine, Index streams) {
    restore_inverse(engine, {});
    weights(engine, {});
    ends_.reserve(streams);
    engine.reserve(streams);
    const Index capacity = engine.basis().head() + engine.max_centers();
    engine.td.system()->reserve_prior(capacity);
    enlarge(held_, capacity, 2 + targets_.size());
    real_time_ = true;
  }

  /// In the engine's own features.
  MatrixView weights(KernelEngine& engine, const Execution& execution) {
    if (review_due_) review(engine, execution);
    const MatrixView solution = engine.td.weights(execution);
    settle_hold(engine);
    return hold_ == Hold::On ? held(engine) : solution;
  }

  void serialize(Archive& archive, KernelEngine& engine) {
    ends_.serialize(archive);
    bool inverted = was_inverted_ || engine.td.system()->inverted();
    archive.flag(inverted);
    if (archive.reading()) was_inverted_ = inverted;
    bool closed = closed_ || engine.td.system()->prior_from_rows();
    archive.flag(archive.drops_data() ? closed : closed_);
    archive.flag(review_due_);
    archive.step(reviewed_);
    archive.integer(hold_, 0, 1);
    archive.entries(targets_);
    if (hold_ == Hold::Off) return;
    archive.number(feedback_);
    archive.entries(end_);
    enlarge(held_, engine.td.size(), 2 + targets_.size());
    archive.entries(held_.topRows(engine.td.size()));
  }

  /// Call before writing, as a file does not hold what it would take to decide later.
  void decide(KernelEngine& engine, bool drops_data) {
    try {
      if (hold_ == Hold::Undecided || (drops_data && review_due_)) weights(engine, {});
    } catch (const SolveError&) {
      hold_ = Hold::Off;
    }
  }

 private:
  enum class Hold { Off, On, Undecided };

  /// Feedbacks above which a live end is held, and above which it stays held if the stream leaves.
  static constexpr double kHeldFeedback = 1, kCommittedFeedback = 3;
  /// This few ends are first checked one by one, which can spare a review its passes over the rows.
  static constexpr Index kFewEnds = 16;
  static constexpr double kHarmlessFeedback = 0.1;
  /// A thin view of fewer rows leaves an unsafe fit's prior as it is.
  static constexpr Index kLeastThinRows = 256;

  /// Live ends are checked only while there is an inverse, which files do not hold.
  void restore_inverse(KernelEngine& engine, const Execution& execution) {
    if (std::exchange(was_inverted_, false)) engine.td.system()->inverse(execution);
  }

  MatrixView held(KernelEngine& engine) const {
    return held_.block(0, 2, engine.td.size(), targets_.size());
  }

  /// A review costs as much as a few hundred steps, so they are far enough apart to add little.
  std::int64_t next_review(KernelEngine& engine) const {
    const std::int64_t growth = engine.td.system()->has_prior() ? reviewed_ / 4 : reviewed_;
    return reviewed_ + std::max<std::int64_t>(growth, 256 + 4 * engine.td.size());
  }

  /// Holding the end e at T adds discount z phi(e)' to A and discount z T to b. With the feedback
  /// q = discount phi(e)' P z, that moves the weights by P z discount (T - V(e)) / (1 + q).
  void settle_hold(KernelEngine& engine) {
    if (hold_ != Hold::Undecided) return;
    TdEngine& td = engine.td;
    const auto [gain, factor] = td.system()->gain(td.trace());
    const VectorView end = td.features_next();
    feedback_ = discount_ * factor * end.dot(gain);
    const bool holds = std::abs(feedback_) > kHeldFeedback && std::abs(1 + feedback_) > 0.05;
    hold_ = holds && std::isfinite(feedback_) ? Hold::On : Hold::Off;
    if (hold_ == Hold::Off) return;
    if (td.size() > held_.rows()) enlarge(held_, next_capacity(td.size()), 2 + targets_.size());
    auto terms = held_.topRows(td.size());
    terms.col(0) = discount_ * td.trace();
    terms.col(1) = end;
    const MatrixView solution = td.weights();
    for (Index s = 0; s < targets_.size(); ++s) {
      const double gap = targets_[s] - solution.col(s).dot(end);
      terms.col(2 + s) = solution.col(s) + discount_ * factor * gap / (1 + feedback_) * gain;
    }
  }

  void commit_hold(KernelEngine& engine) {
    if (std::abs(feedback_) < kCommittedFeedback) return;
    const auto terms = held_.topRows(engine.td.size());
    engine.td.system()->add_to_prior(terms.col(0), terms.col(1), targets_);
  }

  void review(KernelEngine& engine, const Execution& execution) {
    TdEngine& td = engine.td;
    TdSystem& system = *td.system();
    const Lu textbook = system.factor_without_prior(execution);
    Matrix prior;
    // After a file has dropped the sample, the rows since are a thin view of the whole fit.
    const std::int64_t sampled = td.history.steps - td.history.unsampled;
    const bool thin = sampled < 4 * td.history.unsampled;
    bool unsafe = sampled == 0;
    needs_tails_ = false;
    if (sampled > 0 && may_feed_back(engine, textbook)) {
      const Closure closure(td.history, ends_, td.options.discounting());
      const Vector mean = engine.whitened(closure.mean_features(engine.basis(), execution));
      const Vector adjoint = engine.unwhitened(textbook.solve_transposed(mean));
      const Reliance reliance = closure.reliance(engine.basis(), adjoint, execution);
      unsafe = thin && !closed_ ? reliance.is_wild() : reliance.is_unsafe();
      needs_tails_ = reliance.single_steps ? reliance.is_wild() : unsafe;
      if (unsafe && !(thin && sampled < kLeastThinRows)) {
        engine.with_own_basis([&](const Basis& own) {
          prior = closure.prior(engine.basis(), own, adjoint, reliance, td.options.l2, execution);
        });
      }
    }
    const bool changes = unsafe ? prior.size() > 0 : system.has_prior();
    if (changes) system.replace_prior(prior);
    if (changes && hold_ == Hold::On) hold_ = Hold::Off;
    if (!system.has_prior() && !system.solved()) system.solve_with(textbook);
    reviewed_ = td.history.steps;
    review_due_ = false;
  }

  bool may_feed_back(KernelEngine& engine, const Lu& textbook) {
    const TdOptions& options = engine.td.options;
    const OpenEnds::Sample ends = ends_.sample(engine.td.history.steps - 1);
    if (options.gamma == 0 || engine.td.size() == 0 || ends.states.cols() == 0) return false;
    if (ends.states.cols() > kFewEnds) return true;
    Matrix features(engine.td.size(), ends.states.cols());
    engine.with_own_basis([&](const Basis& own) { own.features_of_many(ends.states, features); });
    const Vector leverages = features.cwiseProduct(textbook.solve(features)).colwise().sum();
    const double trace_length = 1 / (1 - options.gamma * options.trace_decay + 1e-3);
    return !(trace_length * leverages.cwiseAbs().dot(ends.weights) < kHarmlessFeedback);
  }

  OpenEnds ends_;
  bool closed_ = false;  // whether the sums hold a prior from before the sample was dropped
  bool review_due_ = false;
  bool needs_tails_ = false;   // not saved
  bool real_time_ = false;     // not saved
  bool was_inverted_ = false;  // when the model was saved
  std::int64_t reviewed_ = 0;

  // The live end of the latest step.
  Hold hold_ = Hold::Off;
  Vector end_, targets_;
  double discount_ = 0;  // times the row's weight
  double feedback_ = 0;
  Matrix held_;  // discount z, phi(e), and then the weights while it is held
};

}  // namespace kerneltd
