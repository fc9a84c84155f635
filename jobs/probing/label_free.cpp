#include "jobs/probing/label_free.h"

#include <algorithm>

#include <fmt/core.h>

#include "backends/backends.h"
#include "data/loading/batches.h"
#include "data/sources/subset.h"
#include "eval/features/health.h"
#include "eval/probes/knn.h"
#include "eval/probes/predictions.h"
#include "jobs/probing/sgd_protocol.h"
#include "recipe/data_settings.h"

namespace passl {
namespace {

constexpr int64_t kImages = 1024;
constexpr int64_t kBatch = 64;
constexpr int64_t kQueryViews = 3;

/// Every recipe is tested on these same views, so that none can win by choosing easier ones.
TransformList fixed_augment(const ViewFormat& format) {
  return parse_augment(
      fmt::format(
          "[{{name: random_resized_crop, scale: [0.3, 1]}}, horizontal_flip, {{name: color_jitter, "
          "brightness: 0.4, contrast: 0.4}}{}]",
          format.pixels.channels == kImageChannels ? ", {name: grayscale, p: 0.5}" : ""),
      "the fixed views", format);
}

/// Returns how often, in percent, the image nearest to an augmented view is the one that it was
/// made from. Each row of `images` is labelled with its index in `sample`.
double retrieve_views(FeatureExtractor& extractor, const Dataset& sample,
                      const LabelledFeatures& images) {
  const TransformList augment = fixed_augment(extractor.card().view_format());
  const int64_t batch = std::min(kBatch, sample.size());
  const Sampling sampling{
      .batch_size = batch, .views = 1, .end_step = kQueryViews * (sample.size() / batch)};
  BadImages bad;
  Loader loader(training_batches(sample, augment, sampling, bad),
                default_loader_threads(cpu_thread_count()));
  Matrix views{extractor.feature_count()};
  std::vector<int32_t> sources;
  for (int64_t step = 0; step < sampling.end_step; ++step) {
    extractor.embed(loader.next(), [&](int64_t image, std::span<const float> features) {
      views.append(features);
      sources.push_back(static_cast<int32_t>(image));
    });
  }
  return Predictions{
      .labels = sources,
      .predicted = knn_predict(extractor.backend(), images, views, {.neighbours = 1})}
      .top1();
}

}  // namespace

Metrics score_without_labels(FeatureExtractor& extractor, const Dataset& dataset) {
  std::vector<int64_t> indices(std::min(dataset.size(), kImages));
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    indices[i] = Random(0).at("rank").permuted(i, dataset.size());
  const Subset sample(dataset, indices);
  LabelledFeatures images{{extractor.feature_count()}, {}};
  extractor.extract(sample, [&](int64_t image, std::span<const float> features) {
    images.features.append(features);
    images.labels.push_back(static_cast<int32_t>(image));
  });
  const std::vector<double> values(images.features.values.begin(), images.features.values.end());
  const Health health = measure_health(values, extractor.feature_count());
  return {{"view_retrieval", retrieve_views(extractor, sample, images)},
          {"effective_rank", health.effective_rank},
          {"feature_spread", health.spread}};
}

}  // namespace passl
