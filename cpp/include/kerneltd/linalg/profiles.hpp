// Each kernel's profile of the squared distance, a packet of centres at a time.
#pragma once

#include "simd.hpp"

namespace kerneltd {

/// Stored in files: never renumber.
enum class KernelFamily { Gaussian, Matern32, Matern52 };

/// Calls `action` with the family as a compile-time constant.
template <class Action>
void with_family(KernelFamily family, const Action& action) {
  using F = KernelFamily;
  if (family == F::Gaussian) action(std::integral_constant<F, F::Gaussian>());
  if (family == F::Matern32) action(std::integral_constant<F, F::Matern32>());
  if (family == F::Matern52) action(std::integral_constant<F, F::Matern52>());
}

/// Replaces squared distances by the kernel, or with Slope by its derivative in them.
template <class Scalar, KernelFamily Family, bool Slope, int N>
EIGEN_ALWAYS_INLINE void apply_profile(simd::PacketOf<Scalar> (&x)[N]) {
  using namespace simd;
  // Stopping at exp(-230) = 1e-100, or for floats at 1e-17, keeps products of features out of the
  // slow denormal range.
  constexpr Scalar kFarthest = std::is_same_v<Scalar, double> ? 230 : 40;
  PacketOf<Scalar> factors[N];
  KERNELTD_UNROLL
  for (int i = 0; i < N; ++i) {
    if constexpr (Family == KernelFamily::Gaussian) {
      x[i] = pmul(pmin(x[i], splat<Scalar>(2 * kFarthest)), splat<Scalar>(-0.5));
      factors[i] = splat<Scalar>(Slope ? -0.5 : 1);
    } else {
      const auto square = pmul(x[i], splat<Scalar>(Family == KernelFamily::Matern32 ? 3 : 5));
      const auto s = psqrt(pmin(square, splat<Scalar>(kFarthest * kFarthest)));
      const auto linear = padd(s, splat<Scalar>(1));
      x[i] = psub(splat<Scalar>(0), s);
      if constexpr (Family == KernelFamily::Matern32) {
        factors[i] = Slope ? splat<Scalar>(-1.5) : linear;
      } else {
        factors[i] = Slope ? pmul(linear, splat<Scalar>(-5.0 / 6))
                           : pmadd(pmul(s, s), splat<Scalar>(1.0 / 3), linear);
      }
    }
  }
  exp_of_negative<Scalar>(x);
  if constexpr (Family != KernelFamily::Gaussian || Slope) {
    KERNELTD_UNROLL
    for (int i = 0; i < N; ++i) x[i] = pmul(x[i], factors[i]);
  }
}

/// What is worked out for each pair of a centre and a state.
enum class Pairing { SquaredDistance, Kernel, Slope };

/// Rows of storage for so many centres, which `pair_up` reads in whole tiles.
template <class Scalar>
Index padded_centers(Index count) {
  return round_up(count, 8 * simd::kLanesOf<Scalar>) + simd::kLanesOf<Scalar>;
}

/// Eight packets at a time: two each for four states, or all for one.
/// Differences are taken directly, as |x|^2 + |c|^2 - 2 x'c cancels far from the origin.
template <Pairing What, KernelFamily Family, int States, class Scalar>
void pair_tiles(const MatrixOf<Scalar>& centers, const Eigen::Ref<const MatrixOf<Scalar>>& states,
                Eigen::Ref<MatrixOf<Scalar>>& out, Index first_state) {
  using namespace simd;
  constexpr int kPackets = 8 / States, kWidth = kLanesOf<Scalar>;
  const Index rows = out.rows(), columns = states.rows(), center_stride = centers.rows();
  const Index state_stride = states.outerStride(), out_stride = out.outerStride();
  const Scalar* state = states.data() + first_state * state_stride;
  const Scalar* center = centers.data();
  Scalar* result = out.data() + first_state * out_stride;
  for (Index top = 0; top < rows; top += kPackets * kWidth) {
    // Packet t is of state t % States, and of the (t / States)-th run of centres from the top.
    PacketOf<Scalar> halves[2][4];
    KERNELTD_UNROLL
    for (int t = 0; t < 8; ++t) halves[t / 4][t % 4] = splat<Scalar>(0);
    for (Index c = 0; c < columns; ++c) {
      KERNELTD_UNROLL
      for (int t = 0; t < 8; ++t) {
        const auto gap = psub(load(center + c * center_stride + top + t / States * kWidth),
                              splat<Scalar>(state[t % States * state_stride + c]));
        halves[t / 4][t % 4] = pmadd(gap, gap, halves[t / 4][t % 4]);
      }
    }
    KERNELTD_UNROLL
    for (int half = 0; half < 2; ++half) {
      if (top + 4 * half / States * kWidth >= rows) break;
      if constexpr (What != Pairing::SquaredDistance) {
        apply_profile<Scalar, Family, What == Pairing::Slope>(halves[half]);
      }
      KERNELTD_UNROLL
      for (int t = 4 * half; t < 4 * half + 4; ++t) {
        const Index row = top + t / States * kWidth;
        if (row >= rows) continue;
        store(result + t % States * out_stride + row, halves[half][t % 4], rows - row);
      }
    }
  }
}

/// A column of `out` for each column of `states`, against the first `out.rows()` rows of `centers`.
template <Pairing What, class Scalar>
void pair_up(KernelFamily family, const MatrixOf<Scalar>& centers,
             const Eigen::Ref<const MatrixOf<std::common_type_t<Scalar>>>& states,
             Eigen::Ref<MatrixOf<std::common_type_t<Scalar>>> out) {
  const auto run = [&](auto known) {
    Index j = 0;
    for (; j + 4 <= states.cols(); j += 4) pair_tiles<What, known(), 4>(centers, states, out, j);
    for (; j < states.cols(); ++j) pair_tiles<What, known(), 1>(centers, states, out, j);
  };
  if constexpr (What == Pairing::SquaredDistance) {
    run(std::integral_constant<KernelFamily, KernelFamily::Gaussian>());
  } else {
    with_family(family, run);
  }
}

}  // namespace kerneltd
