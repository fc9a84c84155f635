#pragma once

// Vectorised memory access. Kernels are templates on a Pack, which is up to 16 bytes of consecutive
// elements.

#include <array>
#include <bit>
#include <stdexcept>

#include "backends/cuda/kernels/launch.cuh"
#include "core/graph/float16.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#include <cuda_bf16.h>
#endif

/// Loops over the elements of a pack must unroll, or the pack would not stay in registers.
#ifdef __CUDACC__
#define PASSL_UNROLL _Pragma("unroll")
#else
#define PASSL_UNROLL
#endif

namespace passl::cuda {

template <class T>
__device__ T narrow(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, BFloat16>) {
    return static_cast<T>(__bfloat16_as_ushort(__float2bfloat16_rn(value)));  // one instruction
  } else {
    return from_float<T>(value);
  }
#else
  return from_float<T>(value);
#endif
}

/// Neighbouring elements that a thread reads or writes in one access. Tensors start on a 256-byte
/// boundary, so an array of elements is also an array of packs whose size divides its length.
template <class T, int N>
struct alignas(std::min<size_t>(sizeof(T) * N, 16)) Pack {
  using Element = T;
  static constexpr int kSize = N;
  /// A pack with the same number of elements of another type.
  template <class Other>
  using Of = Pack<Other, N>;
  using Floats = Pack<float, N>;

  std::array<T, N> elements;

  __device__ float operator[](int i) const { return to_float(elements[i]); }

  /// Makes a pack whose element i is `formula(i)`, rounded to T.
  template <class Formula>
  __device__ static Pack from(const Formula& formula) {
    Pack made;
    PASSL_UNROLL
    for (int i = 0; i < N; ++i) made.elements[i] = narrow<T>(formula(i));
    return made;
  }
};

/// Loads a pack that will not be needed again soon, so that the caches evict it first. It gives
/// zeros if the tensor is not present.
template <class P>
__device__ P load_last(const P* tensor, int64_t index, bool is_present = true) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(P) == sizeof(uint4)) {
    // A choice between two packs of 16-bit elements would take a register for each element.
    uint4 words{};
    if (is_present) words = __ldcs(reinterpret_cast<const uint4*>(tensor) + index);
    return std::bit_cast<P>(words);
  } else
#endif
    return is_present ? tensor[index] : P{};
}

template <class P, class Body>
__device__ void for_each_lane(const Body& body) {
  PASSL_UNROLL
  for (int i = 0; i < P::kSize; ++i) body(i);
}

/// Calls `make` with a pack of T. The pack has 16 bytes if `length` elements fill a whole number of
/// those, and otherwise one element.
template <class T, class Make>
auto for_pack(int64_t length, const Make& make) {
  constexpr int kWide = 16 / sizeof(T);
  return length % kWide == 0 ? make(Pack<T, kWide>{}) : make(Pack<T, 1>{});
}

/// Calls `make` with a zero of the C++ type of an activation.
template <class Make>
auto for_type(DType dtype, const Make& make) {
  if (dtype == DType::f32) return make(float{});
  if (dtype == DType::bf16) return make(BFloat16{});
  if (dtype == DType::f16) return make(Float16{});
  throw std::logic_error("the CUDA back end computes only in fp32, bf16 and fp16");
}

/// Calls `make` with a pack of an activation's type.
template <class Make>
auto for_pack(DType dtype, int64_t length, const Make& make) {
  return for_type(dtype, [&]<class T>(T) { return for_pack<T>(length, make); });
}

}  // namespace passl::cuda
