// The sums that LSTD solves. They are the truth from which weights and inverses are rebuilt.
#pragma once

#include "../linalg/recursive_inverse.hpp"

namespace kerneltd {

/// A = sum z dk' (size x size) and b = sum z r' (size x signals), each term fading by `forgetting`.
class Statistics {
 public:
  Statistics(Index size, Index signals, double forgetting = 1) : forgetting_(forgetting) {
    require_count("size", size, 0, kMaxSize + 1);
    require_count("signals", signals, 1);
    require_between("forgetting", forgetting, 1e-3, 1);
    matrix_.grow(size);
    vector_.setZero(size, signals);
  }

  Index size() const { return matrix_.size(); }
  Index signals() const { return vector_.cols(); }
  double forgetting() const { return forgetting_; }
  DeferredMatrix& matrix() { return matrix_; }
  MatrixView vector() const { return vector_.topRows(size()); }

  void reserve(Index capacity) {
    matrix_.reserve(capacity);
    enlarge(vector_, capacity, signals());
    enlarge(edge_, capacity);
  }

  /// Appends features that no row has touched.
  void grow(Index count) {
    reserve(size() + count);
    matrix_.grow(count);
  }

  /// A <- f A + z dk' and b <- f b + z r'
  void add(const VectorView& trace, const VectorView& difference, const VectorView& rewards) {
    if (forgetting_ < 1) rescale(forgetting_);
    add_outer(trace, difference, rewards);
  }

  /// The same, with no fading.
  void add_outer(const VectorView& trace, const VectorView& difference, const VectorView& rewards) {
    matrix_.add_outer_steadily(trace, difference);
    for (Index s = 0; s < signals(); ++s) vector_.col(s).head(size()) += rewards[s] * trace;
  }

  /// The border of a feature that is `projection` times the others, written into the arguments.
  Border project(const VectorView& projection, VectorRef column, VectorRef row, VectorRef rhs) {
    matrix_.multiply_both(projection, projection, column, row);
    for (Index s = 0; s < signals(); ++s) rhs[s] = vector().col(s).dot(projection);
    return {column, row, projection.dot(column), rhs};
  }

  /// Takes in the sums of the next `rows` transitions.
  void add_sums(const MatrixView& matrix, const MatrixView& vector, std::int64_t rows) {
    rescale(std::pow(forgetting_, double(rows)));
    matrix_.dense() += matrix;
    vector_.topRows(size()) += vector;
  }

  void rescale(double factor) {
    matrix_.rescale(factor);
    vector_.topRows(size()) *= factor;
  }

  void append(const Border& border) {
    const Index last = size();
    reserve(last + 1);
    matrix_.grow(1);
    edge_.head(last) = border.column;
    edge_[last] = border.corner;
    matrix_.set_column(last, edge_.head(last + 1));
    edge_.head(last) = border.row;
    matrix_.set_row(last, edge_.head(last + 1));
    vector_.row(last) = border.rhs.transpose();
  }

  void remove(Index feature) {
    erase_row(vector_, feature, size());
    matrix_.erase(feature);
  }

  void rotate(const Rotations& rotations) {
    matrix_.rotate(rotations);
    rotations.apply_to_rows(vector_);
  }

  void serialize(Archive& archive) {
    matrix_.serialize(archive);
    archive.entries(vector_.topRows(size()));
  }

 private:
  double forgetting_;
  DeferredMatrix matrix_;
  Matrix vector_;
  Vector edge_;  // scratch, not state
};

}  // namespace kerneltd
