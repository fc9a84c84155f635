#pragma once

// Moves the lanes in which `a` or `b` is not zero to the front of both vectors, and returns how
// many those are. `lanes` receives the numbers that they had.

#include <array>
#include <bit>
#include <cstdint>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "backends/cpu/vectors.h"

namespace passl::cpu {

inline int drop_zeros(Vector<4>& a, Vector<4>& b, Words<4>& lanes) {
  const auto is_needed = (a != 0) | (b != 0);
  const std::array<Vector<4>, 2> before{a, b};
  int count = 0;
  for (int i = 0; i < 4; ++i) {
    a[count] = before[0][i];
    b[count] = before[1][i];
    lanes[count] = i;
    count -= is_needed[i];
  }
  return count;
}

#ifdef __x86_64__
/// For each byte, the positions of its set bits, in a byte each.
inline constexpr std::array<uint64_t, 256> kSetBits = [] {
  std::array<uint64_t, 256> table{};
  for (unsigned byte = 1; byte < table.size(); ++byte)
    table[byte] = table[byte & (byte - 1)] << 8U | static_cast<unsigned>(std::countr_zero(byte));
  return table;
}();

[[gnu::target("avx2")]] inline int drop_zeros(Vector<8>& a, Vector<8>& b, Words<8>& lanes) {
  const unsigned needed = _mm256_movemask_ps(reinterpret_cast<__m256>((a != 0) | (b != 0)));
  const __m256i order =
      _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(static_cast<int64_t>(kSetBits[needed])));
  a = _mm256_permutevar8x32_ps(a, order);
  b = _mm256_permutevar8x32_ps(b, order);
  lanes = reinterpret_cast<Words<8>>(order);
  return std::popcount(needed);
}

[[gnu::target("avx512f")]] inline int drop_zeros(Vector<16>& a, Vector<16>& b, Words<16>& lanes) {
  const __m512i either = reinterpret_cast<__m512i>(a) | reinterpret_cast<__m512i>(b);
  const __mmask16 needed = _mm512_test_epi32_mask(either, _mm512_set1_epi32(0x7FFFFFFF));
  const __m512i all = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  a = _mm512_mask_compress_ps(a, needed, a);
  b = _mm512_mask_compress_ps(b, needed, b);
  lanes = reinterpret_cast<Words<16>>(_mm512_mask_compress_epi32(all, needed, all));
  return std::popcount(needed);
}
#endif

}  // namespace passl::cpu
