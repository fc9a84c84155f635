// Measures the peak arithmetic rate of the CPU, with multiply-adds that touch only registers.
#include <array>
#include <vector>

#include <fmt/format.h>

#include "backends/backends.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/vectors.h"
#include "core/support/stopwatch.h"

namespace passl::cpu {
namespace {

template <class T>
double gflops() {
  constexpr int64_t kRepeats = 5'000'000;
  constexpr int kSums = 12;  // enough to hide the latency
  const int threads = cpu_thread_count();
  std::vector<float> data(int64_t{16} * kSums * threads, 1);
  std::vector<int> lanes(threads);
  double best = 0;
  for (int turn = 0; turn < 200; ++turn) {
    const Stopwatch watch;
    parallel_for_lanes(threads, [&]<int N>(Lanes<N>, int64_t thread) {
      float* own = &data[thread * 16 * kSums];
      const float a = own[0];
      const Vector<N> b = load<N>(own);
      std::array<Vector<N>, kSums> sums;
      for (int64_t s = 0; s < kSums; ++s) sums[s] = load<N>(own + s * N);
      for (int64_t i = 0; i < kRepeats; ++i) {
#pragma GCC unroll 12
        for (int s = 0; s < kSums; ++s) multiply_add<T>(sums[s], &a, b);
      }
      for (int64_t s = 0; s < kSums; ++s) store(own + s * N, sums[s] * 1e-9F + 1);
      lanes[thread] = N;
    });
    const double products = 1.0 * kRepeats * kSums * lanes[0] * kPerLane<T> * threads;
    best = std::max(best, 2 * products / watch.seconds() / 1e9);
  }
  return best;
}

}  // namespace
}  // namespace passl::cpu

int main() {
  const double fp32 = passl::cpu::gflops<float>();
  const double bf16 = passl::cpu_has_bf16() ? passl::cpu::gflops<passl::BFloat16>() : fp32;
  fmt::print("{{\"fp32\": {:.0f}, \"bf16\": {:.0f}}}\n", fp32, bf16);
}
