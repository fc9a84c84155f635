// Implements `passl_data bench`, which times the training loader without a network.

#include <algorithm>

#include "core/support/stopwatch.h"
#include "data/inspect/tally.h"
#include "data/loading/batches.h"
#include "jobs/data_tools.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/datasets/requested_data.h"
#include "jobs/training/unreadable.h"

namespace passl {

BenchReport bench_data(const DataRequest& request, double seconds) {
  const RequestedData opened = open_requested_data(request, DataPurpose::use);
  const Recipe& recipe = opened.recipe;
  const auto dataset = cached_as_asked(opened.dataset, recipe);
  // Training reads its images through a Tally, so the measurement must include one.
  const Tally tally(*dataset, recipe.data.augment.pixels());
  BadImages bad(warn_of_replacing);
  const Sampling sampling{
      .seed = recipe.seed,
      .batch_size =
          std::min<int64_t>(std::max(32, 8 * recipe.data.loader_threads), dataset->size()),
      .views = static_cast<size_t>(kFullViews + recipe.data.augment.local_views()),
      .end_step = INT32_MAX,
      .defers_color_augments = !recipe.training.color_augments.empty()};
  Loader loader(training_batches(tally, recipe.data.augment, sampling, bad),
                recipe.data.loader_threads);
  const auto images_per_s = [&](int64_t most) {
    const Stopwatch watch;
    int64_t images = 0;
    for (; images < most && watch.seconds() < seconds; images += sampling.batch_size) loader.next();
    return static_cast<double>(images) / watch.seconds();
  };
  images_per_s(dataset->size());  // the warm-up
  return {.images_per_s = images_per_s(INT64_MAX),
          .threads = recipe.data.loader_threads,
          .views = static_cast<int64_t>(sampling.views),
          .is_cached = dataset != opened.dataset};
}

}  // namespace passl
