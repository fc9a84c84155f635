#pragma once
// Shares independent pieces of work among threads.

#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

namespace passl {

/// Calls `work(i)` once for each i below `count`, on `threads` threads including this one, in no
/// particular order. If a call throws, no more are begun, and the exception is thrown here.
template <class Work>
void run_on_threads(int64_t count, int threads, const Work& work) {
  std::atomic<int64_t> next = 0;
  const auto take_turns = [&] {
    try {
      for (int64_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> workers(threads - 1);
  for (auto& worker : workers) worker = std::async(std::launch::async, take_turns);
  take_turns();
  for (auto& worker : workers) worker.get();
}

}  // namespace passl
