// The matrix product that sums outer products. Unlike Eigen's it keeps its workspace, so a
// real-time step can call it without allocating. bench/cpp/products.cpp times the two.
#pragma once

#include "simd.hpp"

namespace kerneltd {

class Multiplier {
 public:
  enum class Part { Whole, Lower };
  /// Part::Lower saves work only on larger matrices.
  static constexpr Index kBlockRows = 96;

  /// After this, products no larger allocate nothing.
  void reserve(Index size, Index depth) {
    depth = std::min(depth, kDepth);
    enlarge(left_, round_up(std::min(size, kBlockRows), kTileRows) * depth);
    enlarge(right_, round_up(size, kTileColumns) * depth);
  }

  /// sum += left right'. With Part::Lower, entries above the diagonal are left meaningless.
  void add_product(MatrixRef sum, const MatrixView& left, const MatrixView& right,
                   Part part = Part::Whole) {
    reserve(std::max(sum.rows(), sum.cols()), left.cols());
    for (Index k = 0; k < left.cols(); k += kDepth) {
      const Index depth = std::min(kDepth, left.cols() - k);
      pack<kTileColumns>(right.middleCols(k, depth), right_.data());
      for (Index top = 0; top < sum.rows(); top += kBlockRows) {
        const Index rows = std::min(kBlockRows, sum.rows() - top);
        pack<kTileRows>(left.block(top, k, rows, depth), left_.data());
        const Index columns = part == Part::Lower ? top + rows : sum.cols();
        add_block(sum.block(top, 0, rows, columns), depth, {left_.data(), depth, kTileRows},
                  {right_.data(), depth, kTileColumns});
      }
    }
  }

  /// The same with no packing, which a thin `right` would not repay. The storage of `left` and
  /// `right` must go on to a multiple of 8 rows.
  static void add_thin_product(MatrixRef sum, const MatrixView& left, const MatrixView& right) {
    add_block(sum, left.cols(), {left.data(), 1, left.outerStride()},
              {right.data(), 1, right.outerStride()});
  }

 private:
  /// The tile for row i starts at `data + i * across`, and each of its columns `along` further on.
  struct Panels {
    const double* data;
    Index across, along;
  };

  // A tile of the sum stays in registers, a panel of `right` in L1 and a block of `left` in L2.
  static constexpr int kTileRows = 3 * simd::kLanes;
  static constexpr int kTileColumns = simd::kRegisters / 4;
  static constexpr Index kDepth = 256;

  /// Copies into zero-padded panels of Width rows, each contiguous in the order that it is read.
  template <int Width>
  static void pack(const MatrixView& from, double* to) {
    const Index depth = from.cols(), whole = from.rows() / Width * Width;
    for (Index first = 0; first < depth; first += 8) {
      const Index last = std::min(depth, first + 8);
      for (Index i = 0; i < whole; i += Width) {
        for (Index k = first; k < last; ++k) {
          std::memcpy(to + i * depth + k * Width, from.data() + k * from.outerStride() + i,
                      Width * sizeof(double));
        }
      }
    }
    if (whole == from.rows()) return;
    for (Index k = 0; k < depth; ++k) {
      for (int i = 0; i < Width; ++i) {
        to[whole * depth + k * Width + i] = whole + i < from.rows() ? from(whole + i, k) : 0.0;
      }
    }
  }

  static void add_block(MatrixRef sum, Index depth, Panels left, Panels right) {
    for (Index j = 0; j < sum.cols(); j += kTileColumns) {
      const Index columns = std::min<Index>(kTileColumns, sum.cols() - j);
      for (Index i = 0; i < sum.rows(); i += kTileRows) {
        const Index rows = std::min<Index>(kTileRows, sum.rows() - i);
        const auto tile = rows > 2 * simd::kLanes ? add_tile<3>
                          : rows > simd::kLanes   ? add_tile<2>
                                                  : add_tile<1>;
        tile(&sum(i, j), sum.outerStride(), rows, columns, left.data + i * left.across, left.along,
             right.data + j * right.across, right.along, depth);
      }
    }
  }

  template <int Packets>
  static void add_tile(double* sum, Index stride, Index rows, Index columns, const double* left,
                       Index left_step, const double* right, Index right_step, Index depth) {
    using namespace simd;
    Packet tile[kTileColumns][Packets];
    KERNELTD_UNROLL
    for (int j = 0; j < kTileColumns; ++j) {
      KERNELTD_UNROLL
      for (int i = 0; i < Packets; ++i) {
        tile[j][i] = splat(0);
        if (j < columns)
          ei::prefetch(sum + j * stride + std::min<Index>((i + 1) * kLanes, rows) - 1);
      }
    }
    for (Index k = 0; k < depth; ++k, left += left_step, right += right_step) {
      Packet factors[Packets];
      KERNELTD_UNROLL
      for (int i = 0; i < Packets; ++i) factors[i] = load(left + i * kLanes);
      KERNELTD_UNROLL
      for (int j = 0; j < kTileColumns; ++j) {
        const Packet factor = splat(right[j]);
        KERNELTD_UNROLL
        for (int i = 0; i < Packets; ++i) tile[j][i] = fma(factors[i], factor, tile[j][i]);
      }
    }
    const bool whole = rows == Packets * kLanes && columns == kTileColumns;
    double edge[kTileColumns][Packets * kLanes];
    KERNELTD_UNROLL
    for (int j = 0; j < kTileColumns; ++j) {
      KERNELTD_UNROLL
      for (int i = 0; i < Packets; ++i) {
        if (whole) {
          double* entries = sum + j * stride + i * kLanes;
          store(entries, add(load(entries), tile[j][i]));
        } else {
          store(&edge[j][i * kLanes], tile[j][i]);
        }
      }
    }
    if (whole) return;
    for (Index j = 0; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) sum[j * stride + i] += edge[j][i];
    }
  }

  Vector left_, right_;  // scratch, not state
};

}  // namespace kerneltd
