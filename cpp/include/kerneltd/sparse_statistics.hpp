// The sums from which every sparse value function is solved.
#pragma once

#include <utility>

#include "archive.hpp"
#include "products.hpp"
#include "transitions.hpp"

namespace kerneltd {

/// C = sum phi phi', A = sum phi d' and b = sum phi r', with d = phi - gamma phi_next.
///
/// With an intercept, phi = (1, state - origin). Any typical state serves as the origin: it keeps
/// a large mean from swamping a feature's variance, and makes a constant feature exactly zero.
class SparseStatistics {
 public:
  SparseStatistics(Index columns, Index signals, double gamma, bool intercept)
      : gamma_(gamma), offset_(intercept) {
    require_count("the number of columns", columns, 1);
    require_count("the number of signals", signals, 1);
    require_between("gamma", gamma, 0, 1);
    origin_.setZero(columns);
    covariance_.setZero(size(), size());
    a_.setZero(size(), size());
    b_.setZero(size(), signals);
    step_.setZero(size(), 2);
  }

  Index columns() const { return origin_.size(); }
  Index size() const { return offset_ + columns(); }
  Index signals() const { return b_.cols(); }
  bool has_intercept() const { return offset_ == 1; }
  std::int64_t rows() const { return rows_; }
  const Matrix& covariance() const { return covariance_; }  ///< Only the lower triangle is kept.
  const Matrix& a() const { return a_; }
  const Matrix& b() const { return b_; }

  /// phi and d of the last single transition.
  VectorView features() const { return step_.col(0); }
  VectorView difference() const { return step_.col(1); }

  /// Statistics with no data that can be merged with these.
  SparseStatistics emptied() const {
    SparseStatistics empty(columns(), signals(), gamma_, has_intercept());
    empty.origin_ = origin_;
    empty.has_origin_ = has_origin_;
    return empty;
  }

  void add(const Transition& transition) {
    fill(transition, step_.col(0), step_.col(1));
    const auto phi = step_.col(0);
    for (Index j = 0; j < size(); ++j) {
      covariance_.col(j).tail(size() - j) += phi[j] * phi.tail(size() - j);
      a_.col(j) += step_(j, 1) * phi;
    }
    for (Index s = 0; s < signals(); ++s) b_.col(s) += transition.rewards[s] * phi;
    ++rows_;
  }

  /// Calls `on_block(rows)` each time that the sums have taken in a block.
  template <class OnBlock>
  void add(const TransitionsView& data, const OnBlock& on_block) {
    const Index block = std::clamp<Index>(kBlockWork / (size() * size()), 8, 256);
    Matrix features(size(), block), differences(size(), block), rewards(signals(), block);
    Multiplier multiplier;
    for (Index begin = 0; begin < data.rows; begin += block) {
      const Index count = std::min(block, data.rows - begin);
      for (Index i = 0; i < count; ++i) {
        fill(data[begin + i], features.col(i), differences.col(i));
        rewards.col(i) = data[begin + i].rewards;
      }
      const auto phi = features.leftCols(count);
      multiplier.add_product(covariance_, phi, phi, Multiplier::Part::Lower);
      multiplier.add_product(a_, phi, differences.leftCols(count));
      multiplier.add_product(b_, phi, rewards.leftCols(count));
      rows_ += count;
      on_block(data.slice(begin, begin + count));
    }
  }

  void merge(const SparseStatistics& other) {
    if (other.columns() != columns() || other.signals() != signals() || other.gamma_ != gamma_ ||
        other.offset_ != offset_ || other.origin_ != origin_) {
      refuse("cannot merge statistics whose shapes, gamma or origins differ");
    }
    covariance_ += other.covariance_;
    a_ += other.a_;
    b_ += other.b_;
    rows_ += other.rows_;
  }

  /// Each feature's standard deviation or, with no intercept, its root mean square. It is 1 where
  /// that would be 0.
  void get_scales(Vector& scales) const {
    const double rows = double(std::max<std::int64_t>(rows_, 1));
    for (Index j = offset_; j < size(); ++j) {
      const double square = covariance_(j, j) / rows;
      const double mean = has_intercept() ? covariance_(j, 0) / rows : 0;
      const double variance = square - mean * mean;
      const double spread = variance > 1e-12 * square ? variance : square;
      scales[j] = spread > 0 ? std::min(std::sqrt(spread), kMaxMagnitude) : 1;
    }
  }

  /// From weights on phi to the intercept and then the weights of the user's own features.
  void to_coefficients(const VectorView& weights, VectorRef out) const {
    out.tail(columns()) = weights.tail(columns());
    // With gamma = 1 and no termination, nothing determines the intercept.
    const bool determined = has_intercept() && a_(0, 0) != 0;
    out[0] = determined ? weights[0] - origin_.dot(weights.tail(columns())) : 0;
  }

  void serialize(Archive& archive) {
    archive.step(rows_);
    archive.flag(has_origin_);
    archive.entries(origin_);
    for (Index j = 0; j < size(); ++j) archive.entries(covariance_.col(j).tail(size() - j));
    archive.entries(a_);
    archive.entries(b_);
  }

 private:
  static constexpr Index kBlockWork = 200'000'000;  // multiply-adds of one product between polls

  void fill(const Transition& transition, VectorRef features, VectorRef difference) {
    if (has_intercept() && !std::exchange(has_origin_, true)) origin_ = transition.state;
    const double discount = transition.bootstraps() ? gamma_ : 0;
    features.head(offset_).setOnes();
    features.tail(columns()) = transition.state - origin_;
    difference.head(offset_).setConstant(1 - discount);
    difference.tail(columns()) =
        features.tail(columns()) - discount * (transition.next_state - origin_);
  }

  double gamma_;
  Index offset_;
  std::int64_t rows_ = 0;
  bool has_origin_ = false;
  Vector origin_;
  Matrix covariance_, a_, b_;
  Matrix step_;  // scratch, not state
};

}  // namespace kerneltd
