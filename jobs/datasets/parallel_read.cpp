#include "jobs/datasets/parallel_read.h"

#include <algorithm>

#include "core/support/stopwatch.h"
#include "core/support/threads.h"
#include "jobs/output/console.h"

namespace passl {

void read_in_parallel(const Dataset& dataset, int threads,
                      const std::function<void(ReadResult&)>& process,
                      const std::function<void(int64_t index, const ReadResult&)>& use) {
  std::vector<ReadResult> results(8 * threads);
  const Stopwatch watch;
  for (int64_t first = 0; first < dataset.size(); first += std::ssize(results)) {
    const int64_t count = std::min(std::ssize(results), dataset.size() - first);
    run_on_threads(count, threads, [&](int64_t i) {
      ReadResult& result = results[i];
      try {
        result.fault.clear();
        result.index = first + i;
        result.image = dataset.fetch(result.index, {}, result.buffer).pixels;
        process(result);
      } catch (const BadImage& bad) {
        result.fault = bad.what();
      }
    });
    for (int64_t i = 0; i < count; ++i) use(first + i, results[i]);

    if (first / std::ssize(results) % 16 == 0)
      console::show_progress("images", first + count, dataset.size(), watch.seconds());
  }
  console::set_status("");
}

}  // namespace passl
