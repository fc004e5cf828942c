// Keeps the weights that solve (A + ridge) w = b, by whichever route is cheapest and accurate.
#pragma once

#include "ridge.hpp"
#include "solve.hpp"
#include "statistics.hpp"
#include "td_options.hpp"

namespace kerneltd {

/// The statistics are the truth and the inverse is a cache: batches and inaccurate changes drop it,
/// and the next call for weights rebuilds what it needs.
class TdSystem {
 public:
  /// An intercept is feature 0. It is not penalised, and is held at zero while it is undetermined.
  TdSystem(Index size, const TdOptions& options)
      : options_(options),
        statistics_(size, options.signals, options.forgetting),
        prior_(0, options.signals, options.forgetting),
        inverse_(size, options.signals),
        ridge_(size, options.fit_intercept, options.l2, options.forgetting),
        intercept_held_(options.fit_intercept) {
    reserve(size);
    for (Index i = options.fit_intercept; i < size; ++i) {
      inverse_.inverse().dense()(i, i) = 1 / std::max(options.l2, kLeastRidge);
    }
  }

  Index size() const { return inverse_.size(); }
  Index signals() const { return inverse_.signals(); }
  /// They include the prior.
  Statistics& statistics() { return statistics_; }
  bool has_prior() const { return prior_.size() > 0; }
  /// Whether `replace_prior` gave it, as a review of the sample does.
  bool prior_from_rows() const { return prior_from_rows_; }
  bool solved() const { return cache_ != Cache::Nothing; }
  bool inverted() const { return cache_ == Cache::Inverse; }

  void reserve(Index capacity) {
    statistics_.reserve(capacity);
    inverse_.reserve(capacity);
    ridge_.reserve(capacity);
    enlarge(scratch_, std::max(capacity, signals()), 3);
  }

  /// Takes in one transition.
  void add(const VectorView& trace, const VectorView& difference, const VectorView& rewards) {
    if (inverted() && size() > 0) rows_to_refine_ > 0 ? refine_inverse() : repair_drift();
    statistics_.add(trace, difference, rewards);
    if (options_.forgetting < 1) {
      if (has_prior()) prior_.rescale(options_.forgetting);
      if (inverted()) inverse_.fade(options_.forgetting);
      track([&] { return !wound_up(); });
      ridge_.advance([&](Index i, double amount) {
        track([&] { return inverse_.add_to_diagonal(i, amount); });
      });
    }
    track([&] { return inverse_.update(trace, difference, rewards); });
    gain_at_hand_ = inverted();
    if (options_.fit_intercept && (intercept_held_ || options_.forgetting < 1)) review_intercept();
    streaming_ = true;
  }

  /// Takes in the sums of `rows` transitions.
  void add_sums(const MatrixView& matrix, const MatrixView& vector, std::int64_t rows) {
    statistics_.add_sums(matrix, vector, rows);
    prior_.rescale(options_.discounting().fading(rows));
    for (std::int64_t row = 0; options_.forgetting < 1 && row < rows; ++row) {
      ridge_.advance([](Index, double) {});
    }
    expect_batch();
    if (options_.fit_intercept) review_intercept();
  }

  /// Takes in the other's rows, and not its prior.
  void merge(TdSystem& other) {
    add_sums(other.statistics_.matrix().dense(), other.statistics_.vector(), 0);
    if (other.has_prior()) add_sums(-other.prior_.matrix().dense(), -other.prior_.vector(), 0);
  }

  /// The prior is a part of the sums that stands for no data, and that can be taken out again.
  /// `sums` is [G g], or empty for none.
  void replace_prior(const Matrix& sums) {
    const bool streaming = streaming_;
    if (has_prior()) add_sums(-prior_.matrix().dense(), -prior_.vector(), 0);
    prior_ = Statistics(sums.rows(), signals(), options_.forgetting);
    prior_from_rows_ = has_prior();
    if (has_prior()) {
      prior_.add_sums(sums.leftCols(size()), sums.rightCols(signals()), 0);
      add_sums(sums.leftCols(size()), sums.rightCols(signals()), 0);
    }
    streaming_ = streaming;
  }

  void reserve_prior(Index capacity) { prior_.reserve(capacity); }

  /// G += u v' and g += u targets'
  void add_to_prior(const VectorView& u, const VectorView& v, const VectorView& targets) {
    prior_.grow(size() - prior_.size());
    prior_.add_outer(u, v, targets);
    statistics_.add_outer(u, v, targets);
    track([&] { return inverse_.update(u, v, targets); });
    if (options_.fit_intercept) review_intercept();
  }

  Lu factor_without_prior(const Execution& execution) {
    Matrix system(size(), size());
    assemble(system);
    if (has_prior()) system -= prior_.matrix().dense();
    make_solvable(system, ridge_.entries(), options_.fit_intercept);
    return Lu(std::move(system), execution);
  }

  /// `lu` factors the system as it now is.
  void solve_with(const Lu& lu) {
    inverse_.solution() =
        solve_factored(lu, intercept_held_, options_.fit_intercept, statistics_.vector());
    cache_ = Cache::Weights;
  }

  /// P z for the latest transition's trace z, as a vector and its factor.
  std::pair<VectorView, double> gain(const VectorView& trace) {
    if (gain_at_hand_ && inverted()) return inverse_.last_gain();
    inverse().multiply(trace, scratch(0));
    return {scratch(0), 1};
  }

  /// Stops the upkeep of the inverse, as one solve after many rows is cheaper.
  void expect_batch() {
    cache_ = Cache::Nothing;
    streaming_ = false;
  }

  /// Adds a last feature. The border is that of A, without the ridge, and the prior sees the
  /// feature as `projection` times the others.
  void append(Border border, const VectorView& projection) {
    reserve(size() + 1);
    auto rhs = scratch_.col(2).head(signals());
    if (has_prior()) prior_.append(prior_.project(projection, scratch(0), scratch(1), rhs));
    statistics_.append(border);
    ridge_.append();
    border.corner += ridge_.l2();
    if (inverted()) {
      track([&] { return inverse_.append(border); });
    } else {
      inverse_.inverse().grow(1);
      cache_ = Cache::Nothing;
    }
  }

  void remove(Index feature) {
    statistics_.remove(feature);
    if (has_prior()) prior_.remove(feature);
    track([&] { return inverse_.switch_off(feature); });
    inverse_.erase(feature);
    ridge_.remove(feature);
  }

  void rotate(const Rotations& rotations) {
    if (options_.forgetting < 1) {
      // An uneven ridge would not stay diagonal. Inside A it turns and fades just the same.
      statistics_.matrix().dense().diagonal() += ridge_.entries();
      ridge_.entries().setZero();
    }
    statistics_.rotate(rotations);
    if (has_prior()) prior_.rotate(rotations);
    if (inverted()) inverse_.rotate(rotations);
  }

  /// size x signals
  MatrixView weights(const Execution& execution = {}) {
    if (cache_ == Cache::Nothing) streaming_ ? invert(execution) : solve(execution);
    return inverse_.solution();
  }

  DeferredMatrix& inverse(const Execution& execution = {}) {
    if (!inverted()) invert(execution);
    return inverse_.inverse();
  }

  /// b - A w, which only the ridge and the prior keep from being 0.
  Matrix restraint(const MatrixView& weights) {
    Matrix restraint = ridge_.entries().asDiagonal() * weights;
    if (has_prior()) restraint += prior_.matrix().dense() * weights - prior_.vector();
    return restraint;
  }

  /// The 1-norm condition number of A + ridge.
  double condition() {
    if (size() == 0) return 1;
    const double inverse_norm = inverse().dense().cwiseAbs().colwise().sum().maxCoeff();
    Matrix system(size(), size());
    assemble(system);
    make_solvable(system, ridge_.entries(), options_.fit_intercept);
    return system.cwiseAbs().colwise().sum().maxCoeff() * inverse_norm;
  }

  /// The weights are saved, so that a loaded model predicts at once. The inverse is not.
  void serialize(Archive& archive) {
    bool solved = this->solved();
    int old_cache = 0;  // format 1 has weights if this is 1, and also the inverse if it is 2
    if (archive.version() == 1) {
      archive.integer(old_cache, 0, 2);
      archive.skip(3);
      solved = old_cache > 0;
    } else {
      archive.flag(solved);
    }
    statistics_.serialize(archive);
    ridge_.serialize(archive);
    if (solved) archive.entries(inverse_.solution());
    if (old_cache == 2) archive.skip(size() * size());
    // Without the rows such a prior could not be found again, so it stays in the sums for good.
    bool prior = has_prior() && !(prior_from_rows_ && archive.drops_data());
    if (archive.version() > 1) archive.flag(prior);
    if (prior) archive.flag(prior_from_rows_);
    if (prior) prior_.grow(size() - prior_.size());
    if (prior) prior_.serialize(archive);
    if (!archive.reading()) return;
    expect_batch();
    if (options_.fit_intercept) review_intercept();
    if (solved) cache_ = Cache::Weights;
  }

 private:
  enum class Cache { Nothing, Weights, Inverse };

  /// Corrections of these relative sizes show that the inverse itself has drifted, and that it is
  /// too far out to refine.
  static constexpr double kMostDrift = 1e-7, kMostRefinable = 1e-3;
  /// One row of the system is checked in every so many steps.
  static constexpr Index kStepsPerRow = 8;

  VectorRef scratch(Index i) { return scratch_.col(i).head(size()); }

  /// Makes a change to the inverse if there is one, and drops whatever is then out of date.
  template <class Change>
  void track(const Change& change) {
    gain_at_hand_ = false;
    if (!inverted() || !change()) cache_ = Cache::Nothing;
  }

  /// With no ridge to hold it, fading grows the inverse without bound where no data reaches.
  bool wound_up() {
    for (Index i = 0; options_.l2 < kLeastRidge && i < size(); ++i) {
      if (!(std::abs(inverse_.inverse()(i, i)) < 1e100)) return true;
    }
    return false;
  }

  void review_intercept() {
    DeferredMatrix& matrix = statistics_.matrix();
    const bool held = !determines_intercept(matrix(0, 0));
    if (held == std::exchange(intercept_held_, held)) return;
    track([&] {
      if (held) return inverse_.switch_off(0);
      matrix.get_column(0, scratch(0));
      matrix.get_row(0, scratch(1));
      auto rhs = scratch_.col(2).head(signals());
      rhs = statistics_.vector().row(0).transpose();
      return inverse_.switch_on(0, {scratch(0), scratch(1), matrix(0, 0), rhs});
    });
  }

  void assemble(MatrixRef system) {
    system = statistics_.matrix().dense();
    system.diagonal() += ridge_.entries();
  }

  void solve(const Execution& execution) {
    Matrix system(size(), size());
    assemble(system);
    const bool held = make_solvable(system, ridge_.entries(), options_.fit_intercept);
    inverse_.solution() = solve_factored(Lu(std::move(system), execution), held,
                                         options_.fit_intercept, statistics_.vector());
    cache_ = Cache::Weights;
  }

  /// Unlike `solve`, this allocates nothing.
  void invert(const Execution& execution) {
    MatrixRef system = inverse_.inverse().discard();
    assemble(system);
    const bool held = make_solvable(system, ridge_.entries(), options_.fit_intercept);
    gain_at_hand_ = false;
    const bool regular = inverse_.invert(execution);
    if (held) inverse_.inverse().clear_row(0);
    if (cache_ == Cache::Nothing) {
      inverse_.solution().setZero();
      for (Index s = 0; s < signals(); ++s) {
        refine(s);  // from zero, this is P b
        refine(s);
      }
    }
    require_solved(regular, inverse_.solution());
    unchecked_steps_ = rows_to_refine_ = 0;
    cache_ = Cache::Inverse;
  }

  /// One step of iterative refinement against the statistics.
  void refine(Index signal) {
    VectorRef weights = inverse_.solution().col(signal);
    VectorRef residual = scratch(0), correction = scratch(1);
    statistics_.matrix().multiply(weights, residual);
    residual = statistics_.vector().col(signal) - residual - ridge_.entries().cwiseProduct(weights);
    inverse_.inverse().multiply(residual, correction);
    weights += correction;
  }

  /// The same refinement for one row of the system, in O(n). Steps leave the other rows' residuals
  /// as they are, so a round of all the rows is one whole refinement.
  void repair_drift() {
    if (++unchecked_steps_ % kStepsPerRow != 0) return;
    const Index i = std::min(size(), unchecked_steps_ / kStepsPerRow) - 1;
    if (i + 1 == size()) unchecked_steps_ = 0;
    const VectorView row = system_row(i);
    VectorRef column = scratch(1);
    inverse_.inverse().get_column(i, column);
    for (Index s = 0; s < signals(); ++s) {
      VectorRef weights = inverse_.solution().col(s);
      const double residual = statistics_.vector()(i, s) - row.dot(weights);
      weights += residual * column;
      const double change = std::abs(residual) * column.norm(), norm = weights.norm();
      if (change > kMostDrift * norm) rows_to_refine_ = size();
      if (!(change <= kMostRefinable * norm)) cache_ = Cache::Nothing;
    }
  }

  /// A row a step adds one sweep to each, where inverting afresh would pause for hundreds of steps.
  void refine_inverse() {
    rows_to_refine_ = std::min(rows_to_refine_, size()) - 1;
    const Index i = rows_to_refine_;
    track([&] { return inverse_.refine_row(i, system_row(i), statistics_.vector().row(i)); });
  }

  VectorView system_row(Index i) {
    statistics_.matrix().get_row(i, scratch(0));
    scratch(0)[i] += ridge_.entries()[i];
    return scratch(0);
  }

  TdOptions options_;
  Statistics statistics_, prior_;
  RecursiveInverse inverse_;
  Ridge ridge_;
  Cache cache_ = Cache::Inverse;
  bool intercept_held_;
  bool prior_from_rows_ = false;
  bool streaming_ = true;  // the last data came singly, so more probably will
  bool gain_at_hand_ = false;
  Index unchecked_steps_ = 0, rows_to_refine_ = 0;
  Matrix scratch_;  // not state
};

}  // namespace kerneltd
