// Hashes that are the same on every machine.
#pragma once

#include <cstring>

#include "types.hpp"

namespace kerneltd {

/// SplitMix64's hash.
inline std::uint64_t mix(std::uint64_t bits) {
  bits += 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

/// Equal numbers hash alike, 0 and -0 included.
inline std::uint64_t hash_of(const VectorView& numbers, std::uint64_t hash = 0) {
  for (const double number : numbers) {
    const double plain = number + 0.0;
    std::uint64_t bits;
    std::memcpy(&bits, &plain, 8);
    hash = mix(hash ^ bits);
  }
  return hash;
}

}  // namespace kerneltd
