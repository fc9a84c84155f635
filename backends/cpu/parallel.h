#pragma once

// Loops that use every core, and the widest vectors of the processor that they run on.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/graph/tensor_type.h"

namespace passl::cpu {

enum class Isa : uint8_t { baseline, avx2, avx512, avx512_bf16, amx };

/// Returns the instruction set to use. It follows oneDNN's choice, so that ONEDNN_MAX_CPU_ISA
/// limits our kernels too.
Isa isa();

/// Returns whether AVX-512 additions run beside multiply-adds at no cost, as on AMD's processors.
bool adds_beside_multiplying();

constexpr int64_t round_up(int64_t count, int64_t multiple) {
  return ceil_div(count, multiple) * multiple;
}

/// Splits [0, count) into one range for each thread, and calls `run(context, begin, end)` on each.
/// If it is called inside a parallel region, the calling thread does all the work.
void split_among_threads(int64_t count, void (*run)(const void*, int64_t, int64_t),
                         const void* context);

/// The number of floats in one vector register, as a type.
template <int N>
using Lanes = std::integral_constant<int, N>;

namespace detail {

template <int N, class Body>
void run_tasks(const void* body, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) (*static_cast<const Body*>(body))(Lanes<N>{}, i);
}

// `flatten` inlines the body and everything it calls. Each function below therefore holds a whole
// copy of the loop, compiled for its own instruction set, while shared functions stay compiled for
// the baseline.
template <class Body>
[[gnu::flatten]] void run_baseline(const void* body, int64_t begin, int64_t end) {
  run_tasks<4, Body>(body, begin, end);
}

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void run_avx2(const void* body, int64_t begin,
                                                        int64_t end) {
  run_tasks<8, Body>(body, begin, end);
}

template <class Body>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma")]] void run_avx512(
    const void* body, int64_t begin, int64_t end) {
  run_tasks<16, Body>(body, begin, end);
}
#endif

}  // namespace detail

/// Calls `body(Lanes, task)` for each task in [0, tasks).
template <class Body>
void parallel_for_lanes(int64_t tasks, const Body& body) {
  auto* run = &detail::run_baseline<Body>;
#ifdef __x86_64__
  if (isa() == Isa::avx2) run = &detail::run_avx2<Body>;
  if (isa() >= Isa::avx512) run = &detail::run_avx512<Body>;
#endif
  split_among_threads(tasks, run, &body);
}

/// Calls `body(task)` for each task in [0, tasks), and leaves vectorisation to the compiler.
template <class Body>
void parallel_for(int64_t tasks, const Body& body) {
  parallel_for_lanes(tasks, [&](auto /*lanes*/, int64_t task) { body(task); });
}

/// A task covers about this many elements: enough to hide its overhead, and few enough to stay in
/// cache.
constexpr int64_t kTaskElements = 16384;

/// Calls `body(begin, end)` in parallel on ranges that cover [0, count). Each item stands for
/// `weight` elements, which decides the length of a range.
template <class Body>
void parallel_runs(int64_t count, int64_t weight, const Body& body) {
  const int64_t run = ceil_div(kTaskElements, weight);
  parallel_for(ceil_div(count, run),
               [&](int64_t task) { body(task * run, std::min(count, (task + 1) * run)); });
}

/// Calls `body(i)` for each i in [0, count), in vector lanes: the calls must be independent.
template <class Body>
void vector_for(int64_t count, Body body) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) body(i);
}

/// Acts like vector_for, but on all cores. `body` should capture by value, so that the compiler
/// knows that stores cannot change what it captured.
template <class Body>
void for_each_element(int64_t count, const Body& body) {
  parallel_runs(count, 1, [&](int64_t begin, int64_t end) {
    vector_for(end - begin, [begin, body](int64_t i) { body(begin + i); });
  });
}

}  // namespace passl::cpu
