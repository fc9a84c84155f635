#include "data/loading/loader.h"

#include <algorithm>
#include <utility>

#include "core/support/error.h"
#include "core/support/interruption.h"

namespace passl {

Loader::Loader(LoaderPlan plan, int threads)
    : plan_(std::move(plan)),
      rows_per_task_(std::clamp<int64_t>(plan_.rows / threads / 4, 1, 16)),
      claimed_batch_(plan_.first_batch),
      oldest_batch_(plan_.first_batch),
      next_batch_(plan_.first_batch) {
  for (Slot& slot : slots_) {
    slot.batch.views.assign(plan_.views, std::vector<uint8_t>(plan_.rows * plan_.view_bytes));
    for (const size_t bytes : plan_.more_bytes) slot.batch.views.emplace_back(plan_.rows * bytes);
    slot.batch.samples.resize(plan_.rows);
  }
  for (int i = 0; i < threads; ++i) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Loader::work(const std::stop_token& stop) {
  const auto has_work = [this] {
    return claimed_batch_ < std::min(plan_.end_batch, oldest_batch_ + std::ssize(slots_));
  };
  std::vector<std::span<uint8_t>> views(plan_.views + plan_.more_bytes.size());
  std::unique_lock lock(mutex_);
  while (slot_freed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    const int64_t batch = claimed_batch_;
    const int64_t first = claimed_rows_;
    const int64_t end = std::min(first + rows_per_task_, plan_.rows);
    claimed_rows_ = end % plan_.rows;
    if (claimed_rows_ == 0) ++claimed_batch_;
    Slot& slot = slot_of(batch);

    lock.unlock();
    std::exception_ptr failure;
    try {
      for (int64_t row = first; row < end; ++row) {
        for (size_t i = 0; i < views.size(); ++i) {
          const size_t bytes = slot.batch.views[i].size() / plan_.rows;
          views[i] = std::span(slot.batch.views[i]).subspan(row * bytes, bytes);
        }
        slot.batch.samples[row] = plan_.fill(batch, row, views);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();

    if (failure) slot.failure = failure;
    slot.rows_done += end - first;
    if (slot.rows_done == plan_.rows) batch_finished_.notify_one();
  }
}

const Batch& Loader::next() {
  Interruption::check();
  std::unique_lock lock(mutex_);
  require(next_batch_ < plan_.end_batch, "the loader has no batch {}", next_batch_);
  if (oldest_batch_ < next_batch_) {
    slot_of(oldest_batch_++).rows_done = 0;
    slot_freed_.notify_all();
  }
  Slot& slot = slot_of(next_batch_++);
  batch_finished_.wait(lock, [&] { return slot.rows_done == plan_.rows; });
  if (slot.failure) std::rethrow_exception(slot.failure);
  return slot.batch;
}

}  // namespace passl
