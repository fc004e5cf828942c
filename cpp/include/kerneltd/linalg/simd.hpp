// Eigen's packets, under short names: one source for SSE2, AVX2, AVX-512 and NEON.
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
using Packet = decltype(ei::ploadu<ei::packet_traits<double>::type>(nullptr));

constexpr int kLanes = sizeof(Packet) / sizeof(double);
#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

EIGEN_ALWAYS_INLINE Packet load(const double* from) { return ei::ploadu<Packet>(from); }
EIGEN_ALWAYS_INLINE void store(double* to, Packet value) { ei::pstoreu(to, value); }
EIGEN_ALWAYS_INLINE Packet splat(double value) { return ei::pset1<Packet>(value); }
EIGEN_ALWAYS_INLINE Packet add(Packet a, Packet b) { return ei::padd(a, b); }
EIGEN_ALWAYS_INLINE Packet sub(Packet a, Packet b) { return ei::psub(a, b); }
EIGEN_ALWAYS_INLINE Packet mul(Packet a, Packet b) { return ei::pmul(a, b); }
EIGEN_ALWAYS_INLINE Packet fma(Packet a, Packet b, Packet c) { return ei::pmadd(a, b, c); }
EIGEN_ALWAYS_INLINE Packet min(Packet a, Packet b) { return ei::pmin(a, b); }
EIGEN_ALWAYS_INLINE Packet sqrt(Packet a) { return ei::psqrt(a); }
EIGEN_ALWAYS_INLINE double sum(Packet a) { return ei::predux(a); }

/// Stores no more than the `room` entries that are left at `to`.
EIGEN_ALWAYS_INLINE void store(double* to, Packet value, Index room) {
  if (room >= kLanes) return store(to, value);
  double lanes[kLanes];
  store(lanes, value);
  for (int i = 0; i < kLanes; ++i) {
    if (i < room) to[i] = lanes[i];
  }
}

#if defined(__GNUC__)
#define KERNELTD_UNROLL _Pragma("GCC unroll 16")
#else
#define KERNELTD_UNROLL
#endif

/// x <- exp(x) for -700 <= x <= 0, to 3 ulp. The narrow range spares it the division and the
/// special cases of Eigen's, and interleaving N packets hides the polynomial's latency.
template <int N>
EIGEN_ALWAYS_INLINE void exp_of_negative(Packet (&x)[N]) {
// The rounding below needs each sum to be done as written, in 64 bits, which x87 does not.
#if defined(__GNUC__) && FLT_EVAL_METHOD == 0 && defined(EIGEN_VECTORIZE)
  using Bits [[gnu::vector_size(sizeof(Packet))]] = std::uint64_t;
  // Adding 1.5 * 2^52 rounds x / ln 2 to an integer, which lands in the low bits.
  const Packet shifter = splat(6755399441055744.0 + 1023);
  Packet power[N], series[N];
  KERNELTD_UNROLL
  for (int i = 0; i < N; ++i) {
    power[i] = fma(x[i], splat(1.4426950408889634), shifter);
    // Eigen's barriers stop -funsafe-math-optimizations from cancelling or merging the terms.
    EIGEN_OPTIMIZATION_BARRIER(power[i]);
    Packet whole = sub(power[i], shifter);
    EIGEN_OPTIMIZATION_BARRIER(whole);
    x[i] = fma(whole, splat(-6.93147180369123816490e-01), x[i]);
    EIGEN_OPTIMIZATION_BARRIER(x[i]);
    x[i] = fma(whole, splat(-1.90821492927058770002e-10), x[i]);
    series[i] = splat(1.0 / 479001600);
  }
  constexpr double kFactorials[] = {39916800, 3628800, 362880, 40320, 5040, 720,
                                    120,      24,      6,      2,     1,    1};
  KERNELTD_UNROLL
  for (int term = 0; term < 12; ++term) {
    KERNELTD_UNROLL
    for (int i = 0; i < N; ++i) series[i] = fma(series[i], x[i], splat(1 / kFactorials[term]));
  }
  KERNELTD_UNROLL
  for (int i = 0; i < N; ++i) {
    Bits bits;
    std::memcpy(&bits, &power[i], sizeof bits);
    bits <<= 52;
    std::memcpy(&power[i], &bits, sizeof bits);
    x[i] = mul(series[i], power[i]);
  }
#else
  for (Packet& packet : x) {
    double lanes[kLanes];
    store(lanes, packet);
    for (double& lane : lanes) lane = std::exp(lane);
    packet = load(lanes);
  }
#endif
}

}  // namespace kerneltd::simd
