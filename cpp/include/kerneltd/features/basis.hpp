// A basis maps states to features, and says what the ridge penalises.
#pragma once

#include "../base/parallel.hpp"
#include "../io/archive.hpp"

namespace kerneltd {

/// Batches hold a state in each column, which is a row-major array's own memory order. Methods on
/// batches may run on several threads at once; those on one state may not, and allocate nothing.
class Basis {
 public:
  virtual ~Basis() = default;

  /// The numbers in a state.
  virtual Index columns() const = 0;
  /// The features, intercepts included.
  virtual Index size() const = 0;
  /// How many features are intercepts. They come first.
  virtual Index intercepts() const = 0;
  /// size x n features of columns x n states.
  virtual void features_of_many(const MatrixView& states, MatrixRef out) const = 0;

  /// The first features, which belong to no centre or column.
  virtual Index head() const { return intercepts(); }

  /// Features no larger than this may be left out of sums.
  virtual double negligible() const { return 0; }

  /// R, for the penalty l2 w' R w. By default, the squares of all weights but the intercept.
  virtual Matrix penalty() const {
    Matrix identity = Matrix::Identity(size(), size());
    identity.topRows(intercepts()).setZero();
    return identity;
  }

  /// out = weights' features(states), which is signals x n.
  virtual void predict(const MatrixView& weights, const MatrixView& states, MatrixRef out,
                       const Execution& execution) const {
    const Index signals = weights.cols();
    // A matrix product repays its packing only with many signals; until then blocks stay in L1.
    const bool few = signals <= 16;
    const Index least = head() > intercepts() ? 48 : 8;  // a trend has products of its own
    const Index block = few ? std::clamp<Index>(3072 / (size() + 1) / 8 * 8, least, 128) : 128;
    const auto predict_slice = [&](Index, Index begin, Index end, const auto& advance) {
      Matrix features(size(), std::min(block, end - begin)), values(features.cols(), signals);
      for (Index first = begin; first < end; first += block) {
        const Index count = std::min(block, end - first);
        features_of_many(states.middleCols(first, count), features.leftCols(count));
        const auto rows = features.leftCols(count).transpose();
        for (Index s = 0; few && s < signals; ++s) {
          values.col(s).head(count).noalias() = rows * weights.col(s);
        }
        if (!few) values.topRows(count).noalias() = rows * weights;
        for (Index s = 0; s < signals; ++s)
          out.row(s).segment(first, count) = values.col(s).head(count);
        advance(count);
      }
    };
    const double work = double(size()) * double(20 + columns() + signals);
    for_each_slice(states.cols(), useful_threads(execution, states.cols(), work), execution,
                   predict_slice);
  }

  /// size x (count k): for each group in turn, the sums of its states' features times each of their
  /// k factors. `factors` has a row for each state.
  Matrix sum_by_group(const MatrixView& states, const MatrixView& factors,
                      const IndexVector& groups, Index count, const Execution& execution) const {
    const Index k = factors.cols(), block = k > 1 ? 128 : 32;
    Matrix sums = Matrix::Zero(size(), count * k), features(size(), block);
    std::vector<std::vector<Index>> members(count);
    for (Index row = 0; row < states.cols(); ++row) members[groups[row]].push_back(row);
    for (Index group = 0; group < count; ++group) {
      for (Index first = 0, end = Index(members[group].size()); first < end; first += block) {
        const Eigen::Map<const VectorOf<Index>> rows(&members[group][first],
                                                     std::min(block, end - first));
        features_of_many(Matrix(states(Eigen::indexing::all, rows)),
                         features.leftCols(rows.size()));
        sums.middleCols(group * k, k).noalias() +=
            features.leftCols(rows.size()) * Matrix(factors(rows, Eigen::indexing::all));
        execution.report();
      }
    }
    return sums;
  }
};

/// The user's own features: (1, state), or with no intercept the state itself.
class LinearBasis final : public Basis {
 public:
  LinearBasis(Index columns, bool intercept) : columns_(columns), offset_(intercept) {
    require_count("the number of columns", columns, 1);
  }

  Index columns() const override { return columns_; }
  Index size() const override { return offset_ + columns_; }
  Index intercepts() const override { return offset_; }

  void features_of_many(const MatrixView& states, MatrixRef out) const override {
    if (offset_) out.row(0).setOnes();
    out.bottomRows(columns_) = states;
  }

  void values(const MatrixView& weights, const VectorView& state, VectorRef out) const {
    for (Index s = 0; s < out.size(); ++s) {
      out[s] = weights.col(s).tail(columns_).dot(state) + (offset_ ? weights(0, s) : 0);
    }
  }

  void predict(const MatrixView& weights, const MatrixView& states, MatrixRef out,
               const Execution&) const override {
    out.noalias() = weights.bottomRows(columns_).transpose() * states;
    if (offset_) out.colwise() += weights.row(0).transpose();
  }

 private:
  Index columns_, offset_;
};

/// (1, state - origin), or with no intercept the state less the origin.
class CenteredBasis final : public Basis {
 public:
  CenteredBasis(Index columns, bool intercept) : plain_(columns, intercept) {
    origin.setZero(columns);
  }

  Index columns() const override { return plain_.columns(); }
  Index size() const override { return plain_.size(); }
  Index intercepts() const override { return plain_.intercepts(); }

  void features_of_many(const MatrixView& states, MatrixRef out) const override {
    if (intercepts()) out.row(0).setOnes();
    for (Index j = 0; j < out.cols(); ++j) out.col(j).tail(columns()) = states.col(j) - origin;
  }

  Vector origin;

 private:
  LinearBasis plain_;
};

}  // namespace kerneltd
