#pragma once

// Vector registers of N lanes, written with the portable vector extensions of GCC and Clang.

#include <bit>
#include <cstdint>
#include <cstring>

#include "core/graph/bfloat16.h"

namespace passl::cpu {

template <class T, int N>
struct VectorOf {
  // NOLINTBEGIN(modernize-use-using): an alias declaration would lose the attributes in GCC.
  typedef T Type __attribute__((vector_size(sizeof(T) * N)));
  typedef Type Unaligned __attribute__((aligned(1), may_alias));
  // NOLINTEND(modernize-use-using)
};
template <int N>
using Vector = typename VectorOf<float, N>::Type;
template <int N>
using Words = typename VectorOf<uint32_t, N>::Type;
template <int N>
using Halves = typename VectorOf<uint16_t, N>::Type;

template <int N>
Vector<N> load(const float* from) {
  Vector<N> vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

template <int N>
Vector<N> load(const BFloat16* from) {
  Halves<N> halves;
  std::memcpy(&halves, from, sizeof(halves));
  return reinterpret_cast<Vector<N>>(__builtin_convertvector(halves, Words<N>) << 16U);
}

/// Without the empty statements, GCC deletes the calls of any function that only prefetches.
inline void prefetch_to_l1(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}
inline void prefetch_to_l2(const void* address) {
  __builtin_prefetch(address, 0, 2);
  asm volatile("");
}

/// Rounds each lane to the nearest value of T, as from_float does, but keeps it a float.
template <class T, class V>
V rounded(const V& vector) {
  if constexpr (sizeof(T) == sizeof(float)) {
    return vector;
  } else {
    using W = Words<sizeof(V) / 4>;
    const auto bits = reinterpret_cast<W>(vector);
    const W nearest = (bits + 0x7FFFU + ((bits >> 16U) & 1U)) & 0xFFFF0000U;
    return reinterpret_cast<V>((bits & 0x7FFFFFFFU) > 0x7F800000U ? W{} + 0x7FC00000U : nearest);
  }
}

/// With memcpy, GCC would keep an AVX2 vector in memory, and copy it in halves.
template <class V>
void store(float* to, const V& vector) {
  *reinterpret_cast<typename VectorOf<float, sizeof(V) / 4>::Unaligned*>(to) = vector;
}

template <class V>
void store(BFloat16* to, const V& vector) {
  constexpr int kLanes = sizeof(V) / 4;
  const auto halves = __builtin_convertvector(
      reinterpret_cast<Words<kLanes>>(rounded<BFloat16>(vector)) >> 16U, Halves<kLanes>);
  std::memcpy(to, &halves, sizeof(halves));
}

/// The number of values of T that one lane of a factor of multiply_add holds.
template <class T>
constexpr int64_t kPerLane = sizeof(T) == sizeof(BFloat16) ? 2 : 1;

/// Puts two bf16 values into each lane.
template <class V>
V paired(const V& first, const V& second) {
  using W = Words<sizeof(V) / 4>;
  return reinterpret_cast<V>(reinterpret_cast<W>(first) >> 16U | reinterpret_cast<W>(second));
}

#ifdef __x86_64__
/// This uses assembly because the intrinsic would need a fourth copy of every loop, compiled for
/// this one instruction.
[[gnu::target("avx512f")]] inline void add_pair_products(Vector<16>& sum, uint32_t a,
                                                         const Words<16>& b) {
  Vector<16> result = sum;
  asm("vdpbf16ps %2, %1, %0" : "+v"(result) : "v"(Words<16>{} + a), "v"(b));
  sum = result;
}

/// On AMD's processors, the vbroadcastss that a compiler would choose takes a turn on an arithmetic
/// unit, whereas this instruction is only a load.
[[gnu::target("avx512f")]] inline void broadcast(Vector<16>& lanes, const float* value) {
  Vector<16> result;
  asm("vpbroadcastd %1, %0" : "=v"(result) : "m"(*value));
  lanes = result;
}

/// Keeps `sum` in its register. GCC would overwrite a factor instead, and then move the result.
[[gnu::target("avx512f")]] inline void add_product(Vector<16>& sum, const Vector<16>& a,
                                                   const Vector<16>& b) {
  Vector<16> result = sum;
  asm("vfmadd231ps %2, %1, %0" : "+v"(result) : "v"(a), "v"(b));
  sum = result;
}

/// Rounds two vectors to bf16, into the bytes of one. It needs Isa::avx512_bf16.
[[gnu::target("avx512f")]] inline void narrow(Vector<16>& both, const Vector<16>& first,
                                              const Vector<16>& second) {
  Vector<16> result;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(result) : "v"(first), "v"(second));
  both = result;
}

/// Writes a whole, aligned cache line to memory, without first reading it into the cache. Other
/// threads may read it only after `finish_streaming`.
[[gnu::target("avx512f")]] inline void stream(void* line, const Vector<16>& bytes) {
  asm("vmovntps %1, %0" : "=m"(*static_cast<Vector<16>*>(line)) : "v"(bytes));
}
#endif

inline void finish_streaming() {
#ifdef __x86_64__
  asm volatile("sfence" ::: "memory");
#endif
}

template <class V, class W>
void add_pair_products(V& sum, uint32_t a, const W& b) {
  sum += std::bit_cast<float>(a << 16U) * reinterpret_cast<V>(b << 16U);
  sum += std::bit_cast<float>(a & 0xFFFF0000U) * reinterpret_cast<V>(b & 0xFFFF0000U);
}

/// Multiplies the one lane at `a` with each lane of `b`, and adds the products to `sum`. With 16
/// lanes of bf16 pairs, it needs Isa::avx512_bf16.
template <class T, class V>
void multiply_add(V& sum, const float* a, const V& b) {
  if constexpr (kPerLane<T> == 1) {
    sum += *a * b;
  } else {
    using W = Words<sizeof(V) / 4>;
    uint32_t pair = 0;
    std::memcpy(&pair, a, sizeof(pair));
    add_pair_products(sum, pair, reinterpret_cast<W>(b));
  }
}

}  // namespace passl::cpu
