#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "core/runtime/batch_source.h"

namespace passl {

/// What a Loader is to make.
struct LoaderPlan {
  int64_t first_batch = 0;
  int64_t end_batch = 0;
  int64_t rows = 0;
  size_t views = 0;
  size_t view_bytes = 0;  // of one image
  /// Fills a row's views and returns its sample. Its result must depend on its arguments alone,
  /// which is what makes the number of threads irrelevant.
  std::function<int64_t(int64_t batch, int64_t row, std::span<const std::span<uint8_t>> views)>
      fill;
  /// For one image, in each further buffer that a batch has after those views.
  std::vector<size_t> more_bytes{};
};

/// Makes batches ahead of their use. All threads work on the earliest unfinished batch.
class Loader final : public BatchSource {
 public:
  Loader(LoaderPlan plan, int threads);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// Rethrows whatever `fill` threw for this batch.
  const Batch& next() override;

 private:
  struct Slot {
    Batch batch;
    int64_t rows_done = 0;
    std::exception_ptr failure;
  };

  Slot& slot_of(int64_t batch) { return slots_[batch % std::ssize(slots_)]; }
  void work(const std::stop_token& stop);

  LoaderPlan plan_;
  int64_t rows_per_task_;
  std::array<Slot, 3> slots_;  // one in use, and two ahead

  std::mutex mutex_;
  std::condition_variable_any slot_freed_;
  std::condition_variable batch_finished_;
  int64_t claimed_batch_;  // with `claimed_rows_`: how far work has been handed out
  int64_t claimed_rows_ = 0;
  int64_t oldest_batch_;  // that still needs its slot
  int64_t next_batch_;    // that next() returns

  std::vector<std::jthread> workers_;  // last, so that they stop before the rest is destroyed
};

}  // namespace passl
