// Eigen's packets: one source for SSE2, AVX2, AVX-512 and NEON.
#pragma once

#include <cfloat>
#include <cstring>
#include <type_traits>
#include <utility>

#include "../base/types.hpp"

// These flags remove the checks for NaN, on which every guarantee about input rests.
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "kerneltd cannot be compiled with -ffast-math or -ffinite-math-only"
#endif

namespace kerneltd::simd {

namespace ei = Eigen::internal;
template <class Scalar>
using PacketOf = decltype(ei::ploadu<typename ei::packet_traits<Scalar>::type>(nullptr));
using Packet = PacketOf<double>;

template <class Scalar>
constexpr int kLanesOf = sizeof(PacketOf<Scalar>) / sizeof(Scalar);
constexpr int kLanes = kLanesOf<double>;
#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

using ei::padd, ei::pmadd, ei::pmin, ei::pmul, ei::predux, ei::psqrt, ei::psub;

template <class Scalar>
EIGEN_ALWAYS_INLINE PacketOf<Scalar> load(const Scalar* from) {
  return ei::ploadu<PacketOf<Scalar>>(from);
}

template <class Scalar = double>
EIGEN_ALWAYS_INLINE PacketOf<Scalar> splat(std::common_type_t<Scalar> value) {
  return ei::pset1<PacketOf<Scalar>>(value);
}

/// Stores no more than the `room` entries that are left at `to`.
template <class Scalar>
EIGEN_ALWAYS_INLINE void store(Scalar* to, PacketOf<Scalar> value, Index room = kLanesOf<Scalar>) {
  if (room >= kLanesOf<Scalar>) return ei::pstoreu(to, value);
  Scalar lanes[kLanesOf<Scalar>];
  ei::pstoreu(lanes, value);
  for (int i = 0; i < kLanesOf<Scalar>; ++i) {
    if (i < room) to[i] = lanes[i];
  }
}

/// x^-1/2 for a finite x >= 1. Eigen's spends half of its time on the other cases.
template <class Scalar>
EIGEN_ALWAYS_INLINE PacketOf<Scalar> inverse_root(PacketOf<Scalar> x) {
#if defined(EIGEN_VECTORIZE_AVX512)
  if constexpr (std::is_same_v<Scalar, float>) {
    const auto guess = _mm512_rsqrt14_ps(x), half = pmul(guess, splat<float>(0.5));
    return pmadd(half, _mm512_fnmadd_ps(pmul(x, guess), guess, splat<float>(1)), guess);  // Newton
  }
#endif
  return ei::prsqrt(x);
}

#if defined(__GNUC__)
#define KERNELTD_UNROLL _Pragma("GCC unroll 16")
#else
#define KERNELTD_UNROLL
#endif

/// x <- exp(x) to 3 ulp, for x <= 0 whose result is a normal number. The narrow range spares it the
/// division and the special cases of Eigen's, and interleaving N packets hides its latency.
template <class Scalar, int N>
EIGEN_ALWAYS_INLINE void exp_of_negative(PacketOf<Scalar> (&x)[N]) {
// The rounding below needs each sum to be done as written, in its own width, which x87 does not.
#if defined(__GNUC__) && FLT_EVAL_METHOD == 0 && defined(EIGEN_VECTORIZE)
  constexpr bool kDouble = std::is_same_v<Scalar, double>;
  constexpr int kFractionBits = kDouble ? 52 : 23, kBias = kDouble ? 1023 : 127;
  constexpr int kDegree = kDouble ? 12 : 6;
  // ln 2 in two parts, of which the first is short enough for its multiples to be exact.
  constexpr Scalar kLn2 = kDouble ? 6.93147180369123816490e-01 : 0.693359375;
  constexpr Scalar kLn2Rest = kDouble ? 1.90821492927058770002e-10 : -2.12194440e-4;
  constexpr Scalar kFactorials[] = {1,    1,     2,      6,       24,       120,      720,
                                    5040, 40320, 362880, 3628800, 39916800, 479001600};
  using Word = std::conditional_t<kDouble, std::uint64_t, std::uint32_t>;
  typedef Word Bits __attribute__((vector_size(sizeof(Packet))));
  // Adding 1.5 * 2^kFractionBits rounds x / ln 2 to an integer, which lands in the low bits.
  const auto shifter = splat<Scalar>(Scalar((Word(3) << (kFractionBits - 1)) + kBias));
  PacketOf<Scalar> power[N], series[N];
  KERNELTD_UNROLL
  for (int i = 0; i < N; ++i) {
    power[i] = pmadd(x[i], splat<Scalar>(1.4426950408889634), shifter);
    // Eigen's barriers stop -funsafe-math-optimizations from cancelling or merging the terms.
    EIGEN_OPTIMIZATION_BARRIER(power[i]);
    auto whole = psub(power[i], shifter);
    EIGEN_OPTIMIZATION_BARRIER(whole);
    x[i] = pmadd(whole, splat<Scalar>(-kLn2), x[i]);
    EIGEN_OPTIMIZATION_BARRIER(x[i]);
    x[i] = pmadd(whole, splat<Scalar>(-kLn2Rest), x[i]);
    series[i] = splat<Scalar>(1 / kFactorials[kDegree]);
  }
  KERNELTD_UNROLL
  for (int term = kDegree - 1; term >= 0; --term) {
    KERNELTD_UNROLL
    for (int i = 0; i < N; ++i)
      series[i] = pmadd(series[i], x[i], splat<Scalar>(1 / kFactorials[term]));
  }
  KERNELTD_UNROLL
  for (int i = 0; i < N; ++i) {
    Bits bits;
    std::memcpy(&bits, &power[i], sizeof bits);
    bits <<= kFractionBits;
    std::memcpy(&power[i], &bits, sizeof bits);
    x[i] = pmul(series[i], power[i]);
  }
#else
  for (auto& packet : x) {
    Scalar lanes[kLanesOf<Scalar>];
    store(lanes, packet);
    for (Scalar& lane : lanes) lane = std::exp(lane);
    packet = load(lanes);
  }
#endif
}

}  // namespace kerneltd::simd
