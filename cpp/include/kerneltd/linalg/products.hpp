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
        multiply_block<double>(sum.block(top, 0, rows, columns), depth,
                               {left_.data(), depth, kTileRows},
                               {right_.data(), depth, kTileColumns}, Add());
      }
    }
  }

  /// The same with no packing, which a thin `right` would not repay. The storage of `left` must go
  /// on to a whole packet of rows, and that of `right` to a multiple of 8.
  static void add_thin_product(MatrixRef sum, const MatrixView& left, const MatrixView& right) {
    thin_product<double>(sum, left, right, Add());
  }

  /// Calls `finish(entries, packet, room, column)` with each packet of left right' while it is in a
  /// register. `entries` is its place in `out`, where its column has `room` entries left.
  template <class Scalar, class Finish>
  static void thin_product(Eigen::Ref<MatrixOf<Scalar>> out,
                           const Eigen::Ref<const MatrixOf<Scalar>>& left,
                           const Eigen::Ref<const MatrixOf<Scalar>>& right, Finish finish) {
    multiply_block<Scalar>(out, left.cols(), {left.data(), 1, left.outerStride()},
                           {right.data(), 1, right.outerStride()}, finish);
  }

 private:
  struct Add {
    EIGEN_ALWAYS_INLINE void operator()(double* entries, simd::Packet packet, Index room,
                                        Index) const {
      using namespace simd;
      if (room >= kLanes) return store(entries, padd(load(entries), packet));
      double lanes[kLanes];
      store(lanes, packet);
      for (Index i = 0; i < room; ++i) entries[i] += lanes[i];
    }
  };

  /// The tile for row i starts at `data + i * across`, and each of its columns `along` further on.
  template <class Scalar>
  struct Panels {
    const Scalar* data;
    Index across, along;
  };

  // A tile of the sum stays in registers, a panel of `right` in L1 and a block of `left` in L2.
  static constexpr int kTileRows = 3 * simd::kLanes;
  static constexpr int kTileColumns = simd::kRegisters / 4;
  /// The rewards and the intercept often leave this many columns over.
  static constexpr int kFewColumns = 2;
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

  template <class Scalar, class Finish, int Columns>
  static auto tile_for(Index rows) {
    constexpr int kLanes = simd::kLanesOf<Scalar>;
    if (rows > 2 * kLanes) return &multiply_tile<Scalar, Finish, 3, Columns>;
    if (rows > kLanes) return &multiply_tile<Scalar, Finish, 2, Columns>;
    return &multiply_tile<Scalar, Finish, 1, Columns>;
  }

  template <class Scalar, class Finish>
  static void multiply_block(Eigen::Ref<MatrixOf<Scalar>> sum, Index depth, Panels<Scalar> left,
                             Panels<Scalar> right, Finish finish) {
    constexpr int kLanes = simd::kLanesOf<Scalar>;
    for (Index j = 0; j < sum.cols(); j += kTileColumns) {
      const Index columns = std::min<Index>(kTileColumns, sum.cols() - j);
      for (Index i = 0, rows = 0; i < sum.rows(); i += rows) {
        rows = std::min<Index>(3 * kLanes, sum.rows() - i);
        // A tile of one packet waits on its loads, so unpacked rows end with two and two.
        if (left.across == 1 && round_up(sum.rows() - i, kLanes) == 4 * kLanes) rows = 2 * kLanes;
        const auto tile = columns <= kFewColumns ? tile_for<Scalar, Finish, kFewColumns>(rows)
                                                 : tile_for<Scalar, Finish, kTileColumns>(rows);
        tile(&sum(i, j), sum.outerStride(), rows, columns, left.data + i * left.across, left.along,
             right.data + j * right.across, right.along, depth, finish, j);
      }
    }
  }

  template <class Scalar, class Finish, int Packets, int Columns>
  static void multiply_tile(Scalar* sum, Index stride, Index rows, Index columns,
                            const Scalar* left, Index left_step, const Scalar* right,
                            Index right_step, Index depth, Finish finish, Index first_column) {
    using namespace simd;
    constexpr int kLanes = kLanesOf<Scalar>;
    PacketOf<Scalar> tile[Columns][Packets];
    KERNELTD_UNROLL
    for (int j = 0; j < Columns; ++j) {
      KERNELTD_UNROLL
      for (int i = 0; i < Packets; ++i) {
        tile[j][i] = splat<Scalar>(0);
        if (j < columns)
          ei::prefetch(sum + j * stride + std::min<Index>((i + 1) * kLanes, rows) - 1);
      }
    }
    for (Index k = 0; k < depth; ++k, left += left_step, right += right_step) {
      PacketOf<Scalar> factors[Packets];
      KERNELTD_UNROLL
      for (int i = 0; i < Packets; ++i) factors[i] = load(left + i * kLanes);
      KERNELTD_UNROLL
      for (int j = 0; j < Columns; ++j) {
        const PacketOf<Scalar> factor = splat<Scalar>(right[j]);
        KERNELTD_UNROLL
        for (int i = 0; i < Packets; ++i) tile[j][i] = pmadd(factors[i], factor, tile[j][i]);
      }
    }
    KERNELTD_UNROLL
    for (int j = 0; j < Columns; ++j) {
      KERNELTD_UNROLL
      for (int i = 0; i < Packets; ++i) {
        const Index room = i + 1 < Packets ? kLanes : rows - i * kLanes;
        if (j < columns) finish(sum + j * stride + i * kLanes, tile[j][i], room, first_column + j);
      }
    }
  }

  Vector left_, right_;  // scratch, not state
};

}  // namespace kerneltd
