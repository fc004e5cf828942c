// Keeps the weights that solve (A + ridge) w = b, by whichever route is cheapest and accurate.
#pragma once

#include "recursive_inverse.hpp"
#include "ridge.hpp"

namespace kerneltd {

/// The statistics are the truth and the inverse is a cache: batches and inaccurate changes drop it,
/// and the next call for weights rebuilds what it needs.
class TdSystem {
 public:
  struct Options {
    double l2 = 1;
    double forgetting = 1;
    /// Feature 0 is a constant. It is not penalised, and its weight is held at zero while the data
    /// leave it undetermined (gamma = 1 and no termination).
    bool intercept = false;
    /// The paper's rules: the inverse is the only state, and removal just deletes its entries.
    bool as_published = false;
  };

  TdSystem(Index size, Index signals, const Options& options)
      : options_(options),
        statistics_(options.as_published ? 0 : size, signals, options.forgetting),
        inverse_(size, signals),
        ridge_(size, options.intercept, options.l2, options.forgetting),
        intercept_held_(options.intercept) {
    reserve(size);
    for (Index i = options.intercept; i < size; ++i) {
      inverse_.inverse().dense()(i, i) = 1 / std::max(options.l2, kLeastRidge);
    }
  }

  Index size() const { return inverse_.size(); }
  Index signals() const { return inverse_.signals(); }
  const Options& options() const { return options_; }
  Statistics& statistics() { return statistics_; }

  void reserve(Index capacity) {
    if (!options_.as_published) statistics_.reserve(capacity);
    inverse_.reserve(capacity);
    ridge_.reserve(capacity);
    enlarge(scratch_, std::max(capacity, signals()), 3);
  }

  /// Takes in one transition.
  void add(const VectorView& trace, const VectorView& difference, const VectorView& rewards) {
    if (options_.as_published) {
      inverse_.update(trace, difference, rewards);
      return;
    }
    statistics_.add(trace, difference, rewards);
    if (options_.forgetting < 1) {
      track([&] { return inverse_.fade(options_.forgetting), !wound_up(); });
      ridge_.advance([&](Index i, double amount) {
        track([&] { return inverse_.add_to_diagonal(i, amount); });
      });
    }
    track([&] { return inverse_.update(trace, difference, rewards); });
    if (options_.intercept && (intercept_held_ || options_.forgetting < 1)) review_intercept();
    if (inverted() && ++unchecked_steps_ >= std::max<Index>(128, size())) repair_drift();
    streaming_ = true;
  }

  /// Takes in the sums of `rows` transitions.
  void add_sums(const MatrixView& matrix, const MatrixView& vector, std::int64_t rows) {
    statistics_.add_sums(matrix, vector, rows);
    for (std::int64_t row = 0; options_.forgetting < 1 && row < rows; ++row) {
      ridge_.advance([](Index, double) {});
    }
    expect_batch();
    if (options_.intercept) review_intercept();
  }

  /// Stops the upkeep of the inverse, as one solve after many rows is cheaper.
  void expect_batch() {
    cache_ = Cache::Nothing;
    streaming_ = false;
  }

  /// Adds a last feature. The border is that of A, without the ridge.
  void append(Border border) {
    reserve(size() + 1);
    if (!options_.as_published) statistics_.append(border);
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
    if (!options_.as_published) {
      statistics_.remove(feature);
      track([&] { return inverse_.switch_off(feature); });
    }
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
    track([&] { return inverse_.rotate(rotations), true; });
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

  /// The 1-norm condition number of A + ridge.
  double condition() {
    if (size() == 0) return 1;
    const double inverse_norm = inverse().dense().cwiseAbs().colwise().sum().maxCoeff();
    Matrix system(size(), size());
    if (options_.as_published) {
      system = Lu(inverse().dense()).solve(Matrix::Identity(size(), size()));  // there are no sums
    } else {
      assemble(system);
    }
    return system.cwiseAbs().colwise().sum().maxCoeff() * inverse_norm;
  }

  void serialize(Archive& archive) {
    archive.integer(cache_, options_.as_published ? 2 : 0, 2);
    archive.integer(intercept_held_, 0, options_.intercept);
    archive.flag(streaming_);
    archive.size(unchecked_steps_, kMaxSize + 1);
    statistics_.serialize(archive);
    ridge_.serialize(archive);
    if (cache_ != Cache::Nothing) archive.entries(inverse_.solution());
    if (inverted()) inverse_.inverse().serialize(archive);
  }

 private:
  enum class Cache { Nothing, Weights, Inverse };

  /// Floors on the ridge, absolute and relative to A's diagonal, so that l2 = 0 has an answer.
  static constexpr double kLeastRidge = 1e-30, kLeastRelativeRidge = 1e-13;
  /// A correction of this relative size shows that the inverse itself has drifted.
  static constexpr double kMostDrift = 1e-7;

  bool inverted() const { return cache_ == Cache::Inverse; }
  VectorRef scratch(Index i) { return scratch_.col(i).head(size()); }

  /// Makes a change to the inverse if there is one, and drops whatever is then out of date.
  template <class Change>
  void track(const Change& change) {
    const bool accurate = inverted() && change();
    if (!accurate && !options_.as_published) cache_ = Cache::Nothing;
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
    const bool held = !(matrix(0, 0) > 1e-12);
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
    for (Index i = options_.intercept; i < size(); ++i) {
      const double least = kLeastRelativeRidge * std::abs(system(i, i)) + kLeastRidge;
      system(i, i) += std::max(ridge_.entries()[i], least);
    }
    if (!intercept_held_) return;
    system.row(0).setZero();
    system.col(0).setZero();
    system(0, 0) = 1;
  }

  void solve(const Execution& execution) {
    Matrix system(size(), size()), rhs = statistics_.vector();
    assemble(system);
    if (intercept_held_) rhs.row(0).setZero();
    inverse_.solution() = Lu(std::move(system), execution).solve(std::move(rhs));
    finish(Cache::Weights);
  }

  void invert(const Execution& execution) {
    DeferredMatrix& inverse = inverse_.inverse();
    assemble(inverse.discard());
    const bool regular = inverse_.invert(execution);
    if (intercept_held_) inverse.clear_row(0);
    if (cache_ == Cache::Nothing) {
      inverse_.solution().setZero();
      for (Index s = 0; s < signals(); ++s) {
        refine(s);  // from zero, this is P b
        refine(s);
      }
    }
    unchecked_steps_ = 0;
    finish(regular ? Cache::Inverse : Cache::Weights);
  }

  void finish(Cache cache) {
    cache_ = cache;
    if (inverse_.solution().squaredNorm() < 1e300) return;
    inverse_.solution().setZero();  // singular beyond the floors: the data determine nothing
    cache_ = Cache::Weights;
  }

  /// One step of iterative refinement against the statistics. Returns whether it was small.
  bool refine(Index signal) {
    VectorRef weights = inverse_.solution().col(signal);
    VectorRef residual = scratch(0), correction = scratch(1);
    statistics_.matrix().multiply(weights, residual);
    residual = statistics_.vector().col(signal) - residual - ridge_.entries().cwiseProduct(weights);
    inverse_.inverse().multiply(residual, correction);
    weights += correction;
    return correction.norm() <= kMostDrift * weights.norm();
  }

  void repair_drift() {
    unchecked_steps_ = 0;
    for (Index s = 0; s < signals(); ++s) track([&] { return refine(s); });
  }

  Options options_;
  Statistics statistics_;
  RecursiveInverse inverse_;
  Ridge ridge_;
  Cache cache_ = Cache::Inverse;
  bool intercept_held_;
  bool streaming_ = true;  // the last data came singly, so more probably will
  Index unchecked_steps_ = 0;
  Matrix scratch_;  // not state
};

}  // namespace kerneltd
