#include "jobs/datasets/parallel_read.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/support/stopwatch.h"
#include "jobs/output/console.h"

namespace passl {

void read_in_parallel(const Dataset& dataset, int threads,
                      const std::function<void(ReadResult&)>& process,
                      const std::function<void(int64_t index, const ReadResult&)>& use) {
  std::vector<ReadResult> results(8 * threads);
  const Stopwatch watch;
  for (int64_t first = 0; first < dataset.size(); first += std::ssize(results)) {
    const int64_t count = std::min(std::ssize(results), dataset.size() - first);
    std::atomic<int64_t> next = 0;
    const auto work = [&] {
      for (int64_t i = next++; i < count; i = next++) {
        ReadResult& result = results[i];
        try {
          result.fault.clear();
          result.image = dataset.fetch(first + i, {}, result.buffer).pixels;
          process(result);
        } catch (const BadImage& bad) {
          result.fault = bad.what();
        }
      }
    };
    std::vector<std::future<void>> workers(threads - 1);
    for (auto& worker : workers) worker = std::async(std::launch::async, work);
    work();
    for (auto& worker : workers) worker.get();
    for (int64_t i = 0; i < count; ++i) use(first + i, results[i]);

    if (first / std::ssize(results) % 16 == 0)
      console::show_progress("images", first + count, dataset.size(), watch.seconds());
  }
  console::set_status("");
}

}  // namespace passl
