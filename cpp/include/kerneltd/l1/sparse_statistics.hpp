// The sums from which every sparse value function is solved.
#pragma once

#include "../td/batch.hpp"
#include "../td/solve.hpp"
#include "../td/statistics.hpp"

namespace kerneltd {

/// LSTD's A and b in a CenteredBasis, and the covariance C = sum weight phi phi'.
///
/// With an intercept, the first state is the basis's origin. That keeps a large mean from swamping
/// a feature's variance, and makes a constant feature exactly zero.
class SparseStatistics {
 public:
  SparseStatistics(Index columns, Index signals, double gamma, bool intercept)
      : basis_(columns, intercept), discounting_{gamma}, sums_(size(), signals), rewards_(signals) {
    require_between("gamma", gamma, 0, 1);
    covariance_.grow(size());
    step_.setZero(size(), 2);
  }

  const CenteredBasis& basis() const { return basis_; }
  Index size() const { return basis_.size(); }
  Index signals() const { return sums_.signals(); }
  MatrixView covariance() const { return covariance_.dense(); }
  MatrixView a() const { return sums_.matrix().dense(); }
  MatrixView b() const { return sums_.vector(); }

  /// phi(s), phi(s) - discount phi(s') and r of the last single transition, each times the root of
  /// its weight.
  VectorView features() const { return step_.col(0); }
  VectorView difference() const { return step_.col(1); }
  VectorView rewards() const { return rewards_; }

  /// Statistics with no data that can be merged with these.
  SparseStatistics emptied() const {
    SparseStatistics empty(basis_.columns(), signals(), discounting_.gamma, basis_.intercepts());
    empty.basis_ = basis_;
    empty.has_origin_ = has_origin_;
    return empty;
  }

  void add(const Transition& transition) {
    take_origin(transition.state);
    basis_.features_of_many(transition.state, step_.leftCols(1));
    basis_.features_of_many(transition.next_state, step_.rightCols(1));
    step_.col(1) = features() - discounting_.row(transition).discount * step_.col(1);
    step_ *= std::sqrt(transition.weight);
    rewards_ = std::sqrt(transition.weight) * transition.rewards;
    sums_.add(features(), difference(), rewards_);
    covariance_.add_outer(1, features(), features());
    rows_ += transition.weight;
  }

  /// If the poll throws, no row has been added.
  void add(const TransitionsView& data, const Execution& execution) {
    take_origin(data[0].state);
    const Matrix sums = Batch(data, discounting_.rows(data), basis_).sum_with_covariance(execution);
    const double rows = data.weights ? std::accumulate(data.weights, data.weights + data.rows, 0.0)
                                     : double(data.rows);
    add_sums(sums.rightCols(size()), sums.leftCols(size()), sums.middleCols(size(), signals()),
             rows);
  }

  void merge(const SparseStatistics& other) {
    require_alike(other);
    add_sums(other.covariance(), other.a(), other.b(), other.rows_);
  }

  /// Becomes the sums of those rows of `total` that are not among these.
  void subtract_from(const SparseStatistics& total) {
    require_alike(total);
    covariance_.rescale(-1);
    sums_.rescale(-1);
    rows_ = -rows_;
    merge(total);
  }

  /// Each feature's standard deviation or, with no intercept, its root mean square. It is 1 where
  /// that would be 0.
  void get_scales(Vector& scales) const {
    const double rows = rows_ > 0 ? rows_ : 1;
    const MatrixView sums = covariance();
    for (Index j = basis_.intercepts(); j < size(); ++j) {
      const double square = sums(j, j) / rows;
      const double mean = basis_.intercepts() ? sums(j, 0) / rows : 0;
      const double variance = square - mean * mean;
      const double spread = variance > 1e-12 * square ? variance : square;
      scales[j] = spread > 0 ? std::min(std::sqrt(spread), kMaxMagnitude) : 1;
    }
  }

  /// From weights on the basis to the intercept and then the weights of the user's own features.
  void to_coefficients(const VectorView& weights, VectorRef out) const {
    const auto slopes = weights.tail(basis_.columns());
    const bool determined = basis_.intercepts() && determines_intercept(sums_.matrix()(0, 0));
    out[0] = determined ? weights[0] - basis_.origin.dot(slopes) : 0;
    out.tail(slopes.size()) = slopes;
  }

  void serialize(Archive& archive) {
    if (archive.version() == 1) {
      std::int64_t count = 0;
      archive.step(count);
      rows_ = double(count);
    } else {
      archive.number(rows_);
    }
    archive.flag(has_origin_);
    archive.entries(basis_.origin);
    MatrixRef sums = covariance_.dense();
    for (Index j = 0; j < size(); ++j) archive.entries(sums.col(j).tail(size() - j));
    if (archive.reading()) sums.triangularView<Eigen::StrictlyUpper>() = sums.transpose();
    sums_.serialize(archive);
  }

 private:
  void require_alike(const SparseStatistics& other) const {
    if (other.size() != size() || other.basis_.columns() != basis_.columns() ||
        other.signals() != signals() || other.discounting_.gamma != discounting_.gamma ||
        other.basis_.origin != basis_.origin) {
      refuse("cannot combine statistics whose shapes, gamma or origins differ");
    }
  }

  void take_origin(const VectorView& state) {
    if (basis_.intercepts() && !std::exchange(has_origin_, true)) basis_.origin = state;
  }

  void add_sums(const MatrixView& covariance, const MatrixView& a, const MatrixView& b,
                double rows) {
    covariance_.dense() += covariance;
    sums_.add_sums(a, b, rows);
    rows_ += rows;
  }

  CenteredBasis basis_;
  Discounting discounting_;
  double rows_ = 0;  // their total weight
  bool has_origin_ = false;
  mutable Statistics sums_;  // reading applies the updates that are held back
  mutable DeferredMatrix covariance_;

  // Scratch, not state.
  Matrix step_;
  Vector rewards_;
};

}  // namespace kerneltd
