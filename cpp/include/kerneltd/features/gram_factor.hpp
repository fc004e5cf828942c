// The Cholesky factor of the centres' Gram matrix, kept up to date as centres come and go.
#pragma once

#include "../linalg/cholesky.hpp"
#include "../linalg/rotations.hpp"
#include "centers.hpp"

namespace kerneltd {

/// L L' = K + jitter I. In whitened features L^-1 k, the RKHS norm is the Euclidean one.
class GramFactor {
 public:
  /// Wide Gaussians make K singular to working precision.
  static constexpr double kJitter = 1e-8;

  /// out = K + jitter I
  static void fill_gram(const Centers& centers, MatrixRef out, const Execution& execution) {
    for (Index first = 0; first < out.cols(); first += 512) {
      const Index count = std::min<Index>(512, out.cols() - first);
      centers.features_of_many(centers.points().middleRows(first, count).transpose(),
                               out.middleCols(first, count));
      execution.report();
    }
    out.diagonal().array() += kJitter;
  }

  GramFactor() = default;

  GramFactor(const Centers& centers, const Execution& execution = {}) : size_(centers.size()) {
    reserve(size_);
    auto gram = factor_.topLeftCorner(size_, size_);
    fill_gram(centers, gram, execution);
    factor_cholesky(
        gram, [](Index, double square) { return std::max(kJitter, square); }, execution.poll);
    const Index block = panel_width(size_);
    for (Index first = 0; first < size_; first += block) {
      const Index rest = size_ - first, count = std::min(block, rest);
      Matrix columns = Matrix::Identity(rest, count);
      factor_.block(first, first, rest, rest).triangularView<Eigen::Lower>().solveInPlace(columns);
      precisions_.segment(first, count) = columns.colwise().squaredNorm().transpose();
      execution.report();
    }
  }

  Index size() const { return size_; }
  auto lower() const { return factor_.topLeftCorner(size_, size_).triangularView<Eigen::Lower>(); }
  auto upper() const {
    return factor_.topLeftCorner(size_, size_).transpose().triangularView<Eigen::Upper>();
  }

  /// The diagonal of (L L')^-1: the reciprocal of what each centre adds to the span of the others.
  VectorView precisions() const { return precisions_.head(size_); }

  void reserve(Index capacity) {
    enlarge(factor_, round_up(capacity, 16) + 8, capacity);
    enlarge(precisions_, capacity);
    enlarge(scratch_, capacity, 3);
  }

  /// k <- L^-1 k. Unlike in Eigen's solve, no entry waits on a division or on memory.
  void whiten(VectorRef features) const {
    constexpr int kPanel = 8;
    Index first = 0;
    for (; first + kPanel <= size_; first += kPanel) {
      const auto corner = factor_.block<kPanel, kPanel>(first, first);
      double solved[kPanel];
      KERNELTD_UNROLL
      for (int i = 0; i < kPanel; ++i) {
        double rest = features[first + i];
        KERNELTD_UNROLL
        for (int j = 0; j < i; ++j) rest -= corner(i, j) * solved[j];
        features[first + i] = solved[i] = rest * (1 / corner(i, i));
      }
      const Index below = size_ - first - kPanel;
      features.tail(below).noalias() -=
          factor_.block(first + kPanel, first, below, kPanel) * features.segment(first, kPanel);
    }
    const Index left = size_ - first;
    factor_.block(first, first, left, left)
        .triangularView<Eigen::Lower>()
        .solveInPlace(features.tail(left));
  }

  void whiten_many(MatrixRef features) const { lower().solveInPlace(features); }

  /// Whitens both sides of [A b], whose first `offset` features are not centres.
  void whiten_sums(MatrixRef sums, Index offset, const Execution& execution) const {
    const auto whiten_columns = [&](MatrixRef matrix) {
      for (Index first = 0; first < matrix.cols(); first += panel_width(size_)) {
        whiten_many(matrix.block(offset, first, size_,
                                 std::min(panel_width(size_), matrix.cols() - first)));
        execution.report();
      }
    };
    whiten_columns(sums);
    Matrix transposed = sums.leftCols(offset + size_).transpose();
    whiten_columns(transposed);
    sums.leftCols(offset + size_) = transposed.transpose();
  }

  /// Turns weights on whitened features into weights on centres: w <- L^-T w.
  void unwhiten_weights(VectorRef weights) const { upper().solveInPlace(weights); }
  void unwhiten_many(MatrixRef weights) const { upper().solveInPlace(weights); }

  /// The squared distance in the RKHS from a state with these whitened features to the span.
  static double residual(const VectorView& whitened) {
    return std::max(1 + kJitter - whitened.squaredNorm(), kJitter);
  }

  void append(const VectorView& whitened) {
    reserve(size_ + 1);
    const double gap = residual(whitened);
    auto projection = scratch_.col(0).head(size_);
    projection = whitened;
    unwhiten_weights(projection);
    precisions_.head(size_) += projection.cwiseAbs2() / gap;
    precisions_[size_] = 1 / gap;
    factor_.row(size_).head(size_) = whitened.transpose();
    factor_(size_, size_) = std::sqrt(gap);
    ++size_;
  }

  /// Whitened features follow by these rotations, and then lose their last entry. The result is
  /// valid until the next change.
  Rotations remove(Index center) {
    auto column = scratch_.col(0).head(size_);
    column.setZero();
    column[center] = 1;
    whiten(column);
    unwhiten_weights(column);
    precisions_.head(size_) = (precisions() - column.cwiseAbs2() / column[center]).cwiseMax(0.5);
    erase_row(precisions_, center, size_);
    erase_row(factor_.leftCols(size_), center, size_);
    --size_;
    // The rows that moved up each have one entry above the diagonal.
    for (Index i = center; i < size_; ++i) {
      const Givens rotation = Givens::zeroing(factor_(i, i), factor_(i, i + 1));
      rotation.apply(&factor_(i, i), &factor_(i, i + 1), size_ - i);
      scratch_(i, 1) = rotation.cosine;
      scratch_(i, 2) = rotation.sine;
    }
    return {center, scratch_.col(1).segment(center, size_ - center),
            scratch_.col(2).segment(center, size_ - center)};
  }

  /// Saved, not recomputed: whitened statistics hold only for the very factor that made them.
  void serialize(Archive& archive, Index size) {
    size_ = size;
    reserve(size);
    for (Index j = 0; j < size_; ++j) {
      archive.entries(factor_.col(j).segment(j, size_ - j));
      archive.require(factor_(j, j) > 0, "its Gram factor is singular");
    }
    archive.entries(precisions_.head(size_));
  }

 private:
  Index size_ = 0;
  Matrix factor_;
  Vector precisions_;
  Matrix scratch_;  // not state
};

}  // namespace kerneltd
