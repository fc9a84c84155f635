#pragma once

// Helpers for kernels that copy their operands into a thread's own fp32 memory, padded and laid out
// for whole vectors. Only the copies know the activations' type, so the loops between them are
// compiled once for both fp32 and bf16.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "backends/backends.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/vectors.h"
#include "core/runtime/backend.h"
#include "core/support/error.h"
#include "core/support/even_split.h"

namespace passl::cpu {

/// Loads up to N values. The lanes from `count` on are zero, and their memory is not read.
template <int N, class T>
Vector<N> load_first(const T* from, int64_t count) {
  if (count >= N) [[likely]]
    return load<N>(from);
  std::array<T, N> few{};
  if (count > 0) std::memcpy(few.data(), from, count * sizeof(T));
  return load<N>(few.data());
}

/// Stores the lanes below `count`.
template <int N, class T>
void store_first(T* to, const Vector<N>& vector, int64_t count) {
  if (count >= N) [[likely]]
    return store(to, vector);
  std::array<T, N> few{};
  store(few.data(), vector);
  if (count > 0) std::memcpy(to, few.data(), count * sizeof(T));
}

template <int N>
float sum_of_lanes(const Vector<N>& vector) {
  if constexpr (N == 4) {
    return (vector[0] + vector[2]) + (vector[1] + vector[3]);
  } else {
    std::array<float, N> lanes;
    store(lanes.data(), vector);
    return sum_of_lanes<N / 2>(load<N / 2>(lanes.data()) + load<N / 2>(&lanes[N / 2]));
  }
}

/// A tensor of activations in fp32 or bf16, which is read and written as fp32.
class Activations {
 public:
  Activations() = default;
  Activations(std::byte* data, DType dtype) : data_(data), is_bf16_(dtype == DType::bf16) {}

  /// Returns the type of a tensor that this class can hold, and fails for any other.
  static DType type_of(const TensorType& type) {
    require(type.dtype == DType::f32 || type.dtype == DType::bf16,
            "the CPU back end has no {} kernels", name_of(type.dtype));
    return type.dtype;
  }

  explicit operator bool() const { return data_ != nullptr; }
  /// Returns another tensor of the same type.
  Activations like(std::byte* data) const { return {data, is_bf16_ ? DType::bf16 : DType::f32}; }

  /// These two act like load_first and store_first on the elements from `at` on.
  template <int N>
  Vector<N> read(int64_t at, int64_t count) const {
    return is_bf16_ ? load_first<N>(as<BFloat16>() + at, count)
                    : load_first<N>(as<float>() + at, count);
  }
  template <int N>
  void write(int64_t at, const Vector<N>& vector, int64_t count) const {
    if (is_bf16_) return store_first<N>(as<BFloat16>() + at, vector, count);
    store_first<N>(as<float>() + at, vector, count);
  }

  /// Copies `count` elements, and then zeros up to a multiple of N.
  template <int N>
  void copy(int64_t at, int64_t count, float* to) const {
    for (int64_t i = 0; i < count; i += N) store(to + i, read<N>(at + i, count - i));
  }

  /// Starts bringing an element into the L2 cache.
  void prefetch(int64_t at) const { prefetch_to_l2(data_ + at * (is_bf16_ ? 2 : 4)); }

  /// Calls `body` with a pointer to the elements, so that a loop in it need not ask for their type.
  template <class Body>
  void with_type(const Body& body) const {
    if (is_bf16_) return body(as<BFloat16>());
    body(as<float>());
  }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  std::byte* data_ = nullptr;
  bool is_bf16_ = false;
};

/// Alternates the lanes of `a` and `b`, starting at lane First of each.
template <int N, int First, int... Lane>
Vector<N> interleaved(const Vector<N>& a, const Vector<N>& b,
                      std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * N)...);
}

/// Transposes a square of N x N values. `read(i)` returns its row i, and `write(j, vector)`
/// receives its column j.
template <int N, class Read, class Write>
void transpose_square(const Read& read, const Write& write) {
  constexpr std::make_integer_sequence<int, N> kLanes;
  std::array<Vector<N>, N> rows;
#pragma GCC unroll 1
  for (int i = 0; i < N; ++i) rows[i] = read(i);
  for (int round = 1; round < N; round *= 2) {
    const std::array<Vector<N>, N> before = rows;
#pragma GCC unroll 8
    for (int i = 0; i < N / 2; ++i) {
      rows[2 * i] = interleaved<N, 0>(before[i], before[i + N / 2], kLanes);
      rows[2 * i + 1] = interleaved<N, N / 2>(before[i], before[i + N / 2], kLanes);
    }
  }
#pragma GCC unroll 1
  for (int j = 0; j < N; ++j) write(j, rows[j]);
}

/// Threads that each have `floats` of scratch memory. Each takes the tasks of its own range in
/// order, and then helps with the others' ranges. So one that shares its core with the image
/// decoders does not hold up the rest.
class Workers {
 public:
  Workers(int64_t tasks, int64_t floats)
      : ranges_{tasks, std::min<int64_t>(tasks, cpu_thread_count())},
        bytes_each_(kAlignment + aligned(floats * sizeof(float))) {}

  size_t bytes() const { return ranges_.parts * bytes_each_; }

  /// Calls `body(Lanes, task, scratch)` for each task. `workspace` must hold `bytes()`.
  template <class Body>
  void run(std::byte* workspace, const Body& body) const {
    const auto next_in = [&](int64_t range) {
      return std::atomic_ref(*reinterpret_cast<int64_t*>(workspace + range * bytes_each_));
    };
    for (int64_t range = 0; range < ranges_.parts; ++range) next_in(range) = ranges_.begin(range);
    parallel_for_lanes(ranges_.parts, [&](auto lanes, int64_t worker) {
      auto* scratch = reinterpret_cast<float*>(workspace + worker * bytes_each_ + kAlignment);
      for (int64_t i = 0; i < ranges_.parts; ++i) {
        const int64_t range = (worker + i) % ranges_.parts;
        const int64_t end = ranges_.begin(range + 1);
        for (int64_t task = next_in(range)++; task < end; task = next_in(range)++)
          body(lanes, task, scratch);
      }
    });
  }

 private:
  EvenSplit ranges_;
  size_t bytes_each_;  // of a range's counter and a thread's scratch memory
};

}  // namespace passl::cpu
