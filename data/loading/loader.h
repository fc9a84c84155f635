#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "core/runtime/batch_source.h"

/// Fills batches on background threads, ahead of the training step.
namespace passl {

/// Describes the batches that a Loader makes, from `first_batch` up to but not including
/// `end_batch`.
struct LoaderPlan {
  int64_t first_batch = 0;
  int64_t end_batch = 0;
  int64_t rows = 0;
  size_t views = 0;
  size_t view_bytes = 0;  // the size of one view of one image
  /// Fills one row's part of every buffer, and returns the index of the image used. The result must
  /// depend on the arguments alone, so that batches do not depend on the number of threads.
  std::function<int64_t(int64_t batch, int64_t row, std::span<const std::span<uint8_t>> views)>
      fill;
  /// A batch may have more buffers after those views. This is the size of one row in each of them.
  std::vector<size_t> more_bytes{};
};

/// Makes batches ahead of their use. All threads work on the earliest unfinished batch.
class Loader final : public BatchSource {
 public:
  Loader(LoaderPlan plan, int threads);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// Waits for the next batch, and rethrows anything that `fill` threw for it.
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
  /// Workers have claimed all batches before `claimed_batch_`, and `claimed_rows_` rows of that
  /// one.
  int64_t claimed_batch_;
  int64_t claimed_rows_ = 0;
  int64_t oldest_batch_;  // the oldest batch that still needs its slot
  int64_t next_batch_;    // the batch that next() will return

  /// The workers are declared last, so that they stop before the other members are destroyed.
  std::vector<std::jthread> workers_;
};

}  // namespace passl
