#pragma once

// Brings the operands of a product's next piece into the cache while the present one is multiplied.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/vectors.h"
#include "core/graph/tensor_type.h"

namespace passl::cpu {

/// `count` runs of `bytes` bytes, which start `stride` bytes apart.
struct Runs {
  const std::byte* start = nullptr;
  int64_t count = 0;
  int64_t bytes = 0;
  int64_t stride = 0;
};

/// Prefetches memory in `steps` even steps. A longer burst would stall the core, which can wait for
/// only a few cache lines at once.
class Prefetch {
 public:
  Prefetch(const Runs& runs, int64_t steps)
      : runs_(runs), lines_each_(ceil_div(runs.count * ceil_div(runs.bytes, kLine), steps)) {}

  void step() {
    for (int64_t i = 0; i < lines_each_ && runs_.count > 0; ++i) {
      prefetch_to_l2(runs_.start + done_);
      done_ += kLine;
      if (done_ < runs_.bytes) continue;
      done_ = 0;
      runs_.start += runs_.stride;
      --runs_.count;
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  Runs runs_;
  int64_t lines_each_;
  int64_t done_ = 0;  // the bytes of the first run
};

}  // namespace passl::cpu
