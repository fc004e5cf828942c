// A kernel's centres, laid out so that features are computed a packet of centres at a time.
#pragma once

#include "kernel.hpp"
#include "parallel.hpp"

namespace kerneltd {

/// Batches hold a state in each column, which is a row-major array's own memory order.
class Centers {
 public:
  /// `points` holds a centre in each row.
  Centers(Kernel kernel, Index columns, const Matrix& points = {})
      : kernel_(std::move(kernel)), points_(0, columns), scaled_(0, columns) {
    require_count("the number of columns", columns, 1);
    require_count("the number of centers", points.rows(), 0);
    kernel_.require_columns(columns);
    if (points.rows() > 0) require_rows("centers", points, columns);
    scratch_.resize(columns, 2);
    reserve(points.rows());
    for (Index i = 0; i < points.rows(); ++i) add(points.row(i).transpose());
  }

  const Kernel& kernel() const { return kernel_; }
  Index size() const { return size_; }
  Index columns() const { return points_.cols(); }
  MatrixView points() const { return points_.topRows(size_); }
  MatrixView scaled_points() const { return scaled_.topRows(size_); }

  void reserve(Index capacity) {
    for (Matrix* rows : {&points_, &scaled_}) {
      enlarge(*rows, round_up(capacity, 4 * simd::kLanes) + simd::kLanes, columns());
    }
  }

  void add(const VectorView& state) {
    reserve(size_ + 1);
    points_.row(size_) = state.transpose();
    scaled_.row(size_++) = scale(state).transpose();
  }

  void remove(Index center) {
    erase_row(points_, center, size_);
    erase_row(scaled_, center, size_--);
  }

  /// out = k(state). Like every single-state method it allocates nothing and is not re-entrant.
  void features(const VectorView& state, VectorRef out) const {
    fill<Output::Kernel>(scaled_, scale(state), out);
  }

  /// out = the squared distance to each centre, in the states' own units or in bandwidths.
  void squared_distances(const VectorView& state, bool in_bandwidths, VectorRef out) const {
    fill<Output::SquaredDistance>(in_bandwidths ? scaled_ : points_,
                                  in_bandwidths ? scale(state) : state, out);
  }

  /// k(x, y)
  double between(const VectorView& x, const VectorView& y) const {
    scratch_.col(1) = x - y;
    return kernel_.of_squared_distance(scale(scratch_.col(1)).squaredNorm());
  }

  /// A column of `out` for each column of `states`, against the first `out.rows()` centres.
  void features_of_many(const MatrixView& states, MatrixRef out) const {
    fill<Output::Kernel>(scaled_, scale_many(states), out);
  }

  /// Likewise, the kernel's derivative in the squared distance.
  void slopes_of_many(const MatrixView& states, MatrixRef out) const {
    fill<Output::Slope>(scaled_, scale_many(states), out);
  }

  Matrix scale_many(const MatrixView& states) const {
    Matrix scaled(states.rows(), states.cols());
    kernel_.scale(states, scaled);
    return scaled;
  }

  /// out = intercept + weights' k(state) for each state, where `coefficients` stacks the two.
  void predict(const Matrix& coefficients, const MatrixView& states, MatrixRef out,
               const Execution& execution) const {
    const Index signals = coefficients.cols();
    const Index block = signals > 1 ? 128 : std::clamp<Index>(4096 / (size_ + 1) / 4 * 4, 8, 128);
    const double work = double(size_) * double(20 + columns() + signals);
    for_each_slice(states.cols(), useful_threads(execution, states.cols(), work), execution,
                   [&](Index, Index begin, Index end, const auto& advance) {
                     Matrix features(size_, std::min(block, end - begin));
                     for (Index first = begin; first < end; first += block) {
                       const Index count = std::min(block, end - first);
                       features_of_many(states.middleCols(first, count), features.leftCols(count));
                       auto values = out.middleCols(first, count);
                       values.colwise() = coefficients.row(0).transpose();
                       values.noalias() +=
                           coefficients.bottomRows(size_).transpose() * features.leftCols(count);
                       advance(count);
                     }
                   });
  }

 private:
  enum class Output { SquaredDistance, Kernel, Slope };

  VectorView scale(const VectorView& state) const {
    kernel_.scale(state, scratch_.leftCols(1));
    return scratch_.col(0);
  }

  template <Output What>
  void fill(const Matrix& centers, const MatrixView& states, MatrixRef out) const {
    const auto run = [&](auto family) {
      Index j = 0;
      for (; j + 4 <= states.cols(); j += 4) fill_tiles<What, family(), 4>(centers, states, out, j);
      for (; j < states.cols(); ++j) fill_tiles<What, family(), 1>(centers, states, out, j);
    };
    if constexpr (What == Output::SquaredDistance) {
      run(std::integral_constant<KernelFamily, KernelFamily::Gaussian>());
    } else {
      with_family(kernel_.family(), run);
    }
  }

  /// Four packets at a time: of four states and the same centres, or of one state and more centres.
  /// Differences are taken directly, as |x|^2 + |c|^2 - 2 x'c cancels far from the origin.
  template <Output What, KernelFamily Family, int States>
  static void fill_tiles(const Matrix& centers, const MatrixView& states, MatrixRef& out,
                         Index first_state) {
    using namespace simd;
    constexpr int kPackets = 4 / States;
    const Index rows = out.rows(), columns = states.rows(), center_stride = centers.rows();
    const Index state_stride = states.outerStride(), out_stride = out.outerStride();
    const double* state = states.data() + first_state * state_stride;
    const double* center = centers.data();
    double* result = out.data() + first_state * out_stride;
    for (Index top = 0; top < rows; top += kPackets * kLanes) {
      Packet tile[4] = {splat(0), splat(0), splat(0), splat(0)};
      for (Index c = 0; c < columns; ++c) {
        KERNELTD_UNROLL
        for (int t = 0; t < 4; ++t) {
          const Packet gap = sub(load(center + c * center_stride + top + t % kPackets * kLanes),
                                 splat(state[t / kPackets * state_stride + c]));
          tile[t] = fma(gap, gap, tile[t]);
        }
      }
      if constexpr (What != Output::SquaredDistance) {
        apply_profile<Family, What == Output::Slope>(tile);
      }
      KERNELTD_UNROLL
      for (int t = 0; t < 4; ++t) {
        const Index row = top + t % kPackets * kLanes;
        if (row < rows) store(result + t / kPackets * out_stride + row, tile[t], rows - row);
      }
    }
  }

  Kernel kernel_;
  Index size_ = 0;
  Matrix points_, scaled_;  // padded to whole tiles
  mutable Matrix scratch_;  // not state
};

}  // namespace kerneltd
