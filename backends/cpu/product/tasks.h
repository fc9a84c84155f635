#pragma once

// Divides a product of activations and a weight among the threads.

#include <algorithm>

#include "backends/backends.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/parallel.h"

namespace passl::cpu {

/// A task multiplies some tiles of kBlockRows rows by some strips of kColumnsPerTask columns.
struct ProductTasks {
  static constexpr int64_t kMostTiles = 16;
  /// With several slabs, a task keeps the sums of all its tiles, so it takes only this many strips.
  static constexpr int64_t kMostKeptStrips = 8;

  ProductTasks(int64_t rows, int64_t slabs, int64_t all_strips) {
    const int64_t threads = cpu_thread_count();
    const auto all_tiles = ceil_div<int64_t>(rows, kBlockRows);
    const int64_t fewest = ceil_div(all_tiles, kMostTiles);
    tiles = ceil_div(all_tiles, fewest > threads ? round_up(fewest, threads) : fewest);
    down = ceil_div(all_tiles, tiles);
    const int64_t for_threads = threads > 1 ? ceil_div(4 * threads, down) : 1;
    const int64_t for_cache = slabs > 1 ? ceil_div(all_strips, kMostKeptStrips) : 1;
    strips = ceil_div(all_strips, std::max(for_threads, for_cache));
    across = ceil_div(all_strips, strips);
  }

  int64_t tiles;   // down one task
  int64_t strips;  // across one task
  int64_t down;    // the number of tasks in each direction
  int64_t across;
};

}  // namespace passl::cpu
