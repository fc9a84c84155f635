#include "jobs/datasets/sample_views.h"

#include <algorithm>

namespace passl {

Image as_evaluation_sees(const Dataset& dataset, int64_t index, const TransformList& preprocess) {
  Image buffer;
  Image image;
  image.reshape(preprocess.size_of(0), preprocess.pixels().type());
  preprocess.apply(dataset.fetch(index, {}, buffer).pixels, Random(0),
                   {image.row(0).data(), preprocess.bytes_of(0)});
  return image;
}

std::vector<SampleViews> sample_views(const Dataset& dataset, const Recipe& recipe, int64_t count,
                                      BadImages& bad) {
  const TransformList& augment = recipe.data.augment;
  const int64_t views = kFullViews + augment.local_views();
  const Sampling sampling{.seed = recipe.seed,
                          .batch_size = std::min(count, dataset.size()),
                          .views = static_cast<size_t>(views),
                          .end_step = 1};
  Loader loader(training_batches(dataset, augment, sampling, bad), recipe.data.loader_threads);
  const Batch& batch = loader.next();

  std::vector<SampleViews> rows;
  for (int64_t row = 0; row < sampling.batch_size; ++row) {
    const int64_t index = batch.samples[row];
    rows.push_back(
        {index, dataset.name(index), {as_evaluation_sees(dataset, index, recipe.data.preprocess)}});
    for (int64_t view = 0; view < views; ++view) {
      Image& image = rows.back().images.emplace_back();
      image.reshape(augment.size_of(view), augment.pixels().type());
      std::copy_n(&batch.views[view][row * augment.bytes_of(view)], augment.bytes_of(view),
                  image.row(0).data());
    }
  }
  return rows;
}

}  // namespace passl
