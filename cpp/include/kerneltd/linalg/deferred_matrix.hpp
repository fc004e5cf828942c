// A square matrix that holds rank-one updates back, to apply many in one pass over memory.
#pragma once

#include "../io/archive.hpp"
#include "products.hpp"
#include "rotations.hpp"

namespace kerneltd {

/// Identity: matrix = scale (base + left right'). Storage beyond `size` is zero, so that sweeps
/// need no remainder loops.
class DeferredMatrix {
 public:
  Index size() const { return size_; }

  void reserve(Index capacity) {
    capacity = round_up(capacity, kPadding);
    if (capacity <= base_.cols()) return;
    // A stride of a large power of two would send every column to the same cache sets.
    const Index stride = capacity % 128 == 0 ? capacity + kPadding : capacity;
    // Nothing changes until all the memory is in hand.
    multiplier_.reserve(capacity, kHeld);
    Matrix larger[] = {enlarged(base_, stride, capacity), enlarged(left_, stride, kHeld),
                       enlarged(right_, stride, kHeld), enlarged(sweep_, stride, 4)};
    base_.swap(larger[0]);
    left_.swap(larger[1]);
    right_.swap(larger[2]);
    sweep_.swap(larger[3]);
  }

  /// Appends rows and columns of zeros.
  void grow(Index count) {
    reserve(size_ + count);
    size_ += count;
  }

  /// The entries, with nothing held back.
  MatrixRef dense() {
    flush();
    auto entries = base_.topLeftCorner(size_, size_);
    if (scale_ != 1) entries *= std::exchange(scale_, 1.0);
    return entries;
  }

  /// The entries, for the caller to overwrite.
  MatrixRef discard() {
    held_ = 0;
    scale_ = 1;
    return dense();
  }

  double operator()(Index i, Index j) const {
    return scale_ * (base_(i, j) + left_.row(i).head(held_).dot(right_.row(j).head(held_)));
  }

  void get_column(Index j, VectorRef out) const {
    out = scale_ * base_.col(j).head(size_);
    for (Index h = 0; h < held_; ++h) out += scale_ * right_(j, h) * left(h);
  }

  void get_row(Index i, VectorRef out) const {
    out = scale_ * base_.row(i).head(size_).transpose();
    for (Index h = 0; h < held_; ++h) out += scale_ * left_(i, h) * right(h);
  }

  void rescale(double factor) {
    scale_ *= factor;
    if (!(scale_ > 1e-20 && scale_ < 1e20)) dense();
  }

  /// matrix += factor u v'
  void add_outer(double factor, const VectorView& u, const VectorView& v) {
    if (size_ == 0) return;  // there may be no storage yet
    left_.col(held_).head(size_) = factor / scale_ * u;
    right_.col(held_).head(size_) = v;
    if (++held_ == kHeld) flush();
  }

  /// The same, with equal work in every call, for a matrix that never gets `add_outer`.
  ///
  /// Each call brings one panel of columns up to date, and zeroes its rows of `right`. When its
  /// turn comes round again, an update has reached every panel, and its place is free.
  void add_outer_steadily(const VectorView& u, const VectorView& v) {
    if (size_ == 0) return;
    const Index width = round_up(size_, kPanels * kPadding) / kPanels;
    if (turn_ > held_ || turn_ * width >= size_) turn_ = 0;
    if (turn_ < held_ && !right(turn_).isZero(0)) {  // columns have moved between panels
      for (Index j = 0; j < size_; ++j) {
        if (right_(j, turn_) != 0) base_.col(j).head(size_) += right_(j, turn_) * left(turn_);
      }
    }
    left_.col(turn_).head(size_) = (1 / scale_) * u;
    right_.col(turn_).head(size_) = v;
    held_ = std::max(held_, turn_ + 1);
    const Index first = width * turn_++, count = std::min(width, round_up(size_, kPadding) - first);
    auto pending = right_.block(first, 0, count, held_);
    const Index rows = round_up(size_, kPadding);
    Multiplier::add_thin_product(base_.block(0, first, rows, count),
                                 left_.topLeftCorner(rows, held_), pending);
    pending.setZero();
  }

  /// out = matrix x
  void multiply(const VectorView& x, VectorRef out) const {
    out.noalias() = scale_ * (base_.topLeftCorner(size_, size_) * x);
    add_held(left_, right_, x, out);
  }

  /// forward = matrix x and backward = matrix' y, in one sweep.
  void multiply_both(const VectorView& x, const VectorView& y, VectorRef forward,
                     VectorRef backward) {
    if (size_ == 0) return;
    sweep_.col(0).head(size_) = x;
    sweep_.col(1).head(size_) = y;
    sweep_.col(2).head(round_up(size_, simd::kLanes)).setZero();
    if (held_ == 2 && size_ <= kLargestFused) {
      sweep<true>();
      held_ = 0;
    } else {
      sweep<false>();
    }
    forward = scale_ * sweep_.col(2).head(size_);
    backward = scale_ * sweep_.col(3).head(size_);
    add_held(left_, right_, x, forward);
    add_held(right_, left_, y, backward);
  }

  void set_column(Index j, const VectorView& entries) {
    clear_column(j);
    base_.col(j).head(size_) = entries / scale_;
  }

  void set_row(Index i, const VectorView& entries) {
    clear_row(i);
    base_.row(i).head(size_) = entries.transpose() / scale_;
  }

  void clear_column(Index j) {
    base_.col(j).head(size_).setZero();
    right_.row(j).setZero();
  }

  void clear_row(Index i) {
    base_.row(i).head(size_).setZero();
    left_.row(i).setZero();
  }

  void swap_rows(Index i, Index j) {
    base_.row(i).head(size_).swap(base_.row(j).head(size_));
    left_.row(i).swap(left_.row(j));
  }

  /// Deletes row and column i.
  void erase(Index i) {
    erase_row(base_.leftCols(size_), i, size_);
    for (Index j = i; j + 1 < size_; ++j) base_.col(j).head(size_) = base_.col(j + 1).head(size_);
    base_.col(size_ - 1).setZero();
    for (Matrix* rows : {&left_, &right_, &sweep_}) erase_row(*rows, i, size_);
    --size_;
  }

  /// matrix <- Q' matrix Q
  void rotate(const Rotations& rotations) {
    rotations.apply_to_rows(base_.topLeftCorner(size_, size_));
    rotations.apply_to_columns(base_.topLeftCorner(size_, size_));
    rotations.apply_to_rows(left_.leftCols(held_));
    rotations.apply_to_rows(right_.leftCols(held_));
  }

  void serialize(Archive& archive) { archive.entries(archive.reading() ? discard() : dense()); }

 private:
  static constexpr Index kHeld = 64, kPanels = 32;
  static constexpr Index kPadding = 8;
  /// A sweep that writes the matrix back is bound by its stores, so every second one does, with two
  /// updates. Past this size the matrix has left the cache, and holding more updates is cheaper.
  static constexpr Index kLargestFused = 1400;

  VectorView left(Index h) const { return left_.col(h).head(size_); }
  VectorView right(Index h) const { return right_.col(h).head(size_); }

  /// out += scale outer inner' x, over the held columns.
  void add_held(const Matrix& outer, const Matrix& inner, const VectorView& x,
                VectorRef out) const {
    if (held_ == 0) return;
    Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kHeld> factors(held_);
    factors.noalias() = inner.topLeftCorner(size_, held_).transpose() * x;
    factors *= scale_;
    out.noalias() += outer.topLeftCorner(size_, held_) * factors;
  }

  void flush() {
    const Index padded = round_up(size_, 4), held = std::exchange(held_, 0);
    if (size_ == 0) return;
    multiplier_.add_product(base_.topLeftCorner(padded, padded), left_.topLeftCorner(padded, held),
                            right_.topLeftCorner(padded, held));
  }

  /// Both products with `base`, which first takes in the two held updates if Apply.
  template <bool Apply>
  void sweep() {
    using namespace simd;
    const Index rows = round_up(size_, kLanes), groups = (size_ + 3) / 4, stride = base_.rows();
    const double *x = &sweep_(0, 0), *y = &sweep_(0, 1), *u = left_.data(), *v = right_.data();
    double *forward = &sweep_(0, 2), *backward = &sweep_(0, 3);
    // Going back the way it came, a sweep starts on the columns that are still in the cache.
    reversed_ = !reversed_;
    for (Index group = 0; group < groups; ++group) {
      const Index first = 4 * (reversed_ ? groups - 1 - group : group);
      double* columns = &base_(0, first);
      Packet xs[4], vs[2][4], dots[4];
      KERNELTD_UNROLL
      for (int j = 0; j < 4; ++j) {
        xs[j] = splat(x[first + j]);
        vs[0][j] = splat(v[first + j]);
        vs[1][j] = splat(v[stride + first + j]);
        dots[j] = splat(0);
      }
      for (Index i = 0; i < rows; i += kLanes) {
        const Packet ys = load(y + i), us[2] = {load(u + i), load(u + stride + i)};
        Packet total = load(forward + i);
        KERNELTD_UNROLL
        for (int j = 0; j < 4; ++j) {
          Packet entries = load(columns + j * stride + i);
          if constexpr (Apply) {
            entries = pmadd(us[1], vs[1][j], pmadd(us[0], vs[0][j], entries));
            store(columns + j * stride + i, entries);
          }
          total = pmadd(entries, xs[j], total);
          dots[j] = pmadd(entries, ys, dots[j]);
        }
        store(forward + i, total);
      }
      KERNELTD_UNROLL
      for (int j = 0; j < 4; ++j) backward[first + j] = predux(dots[j]);
    }
  }

  Index size_ = 0, held_ = 0, turn_ = 0;
  double scale_ = 1;
  Matrix base_, left_, right_;

  // Scratch, not state.
  Matrix sweep_;  // x, y, base x, base' y
  Multiplier multiplier_;
  bool reversed_ = false;
};

}  // namespace kerneltd
