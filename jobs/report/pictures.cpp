#include "jobs/report/pictures.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "backends/backends.h"
#include "core/support/stopwatch.h"
#include "data/inspect/sheet.h"
#include "data/sources/subset.h"
#include "eval/probes/knn.h"
#include "jobs/datasets/sample_views.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/report/html.h"
#include "weights/checkpoint.h"

namespace passl {
namespace {

constexpr int64_t kRows = 6;
constexpr int64_t kNeighbours = 8;
constexpr int64_t kFewestSearched = 16;
constexpr int64_t kMostSearched = 8192;

std::string strip(const std::string& images, const std::string& name) {
  return fmt::format("<div class=\"strip\">{}</div><small class=\"name\">{}</small>\n", images,
                     html::escape(name));
}

/// The images that are searched. Their order is shuffled, but is the same in every search.
struct Gallery {
  std::vector<int64_t> samples;  // each row's index in the dataset
  LabelledFeatures features;     // [images, features]; the labels are not used
};

Gallery embed_some(const Dataset& dataset, const Recipe& recipe, const Checkpoint& backbone,
                   double seconds, Backend& backend) {
  const Stopwatch watch;
  const int64_t count = std::min(dataset.size(), kMostSearched);
  Encoder encoder(recipe.training.backbone, Precision::fp32,
                  std::min(count, batch_size_for(recipe.training.backbone, {})), backend);
  backbone.restore(encoder.store());

  std::vector<int64_t> order(count);
  for (int64_t i = 0; i < count; ++i)
    order[i] = Random(0).at("gallery").permuted(i, dataset.size());
  const Subset shuffled(dataset, order);
  BadImages bad;
  const LoaderPlan plan =
      evaluation_batches(shuffled, recipe.data.preprocess, encoder.batch_size(), bad);
  Loader loader(plan, recipe.data.loader_threads);
  Gallery gallery{{}, {{encoder.feature_count()}, {}}};
  for (int64_t batch = 0; batch < plan.end_batch; ++batch) {
    if (batch * encoder.batch_size() >= kFewestSearched && watch.seconds() > seconds) break;
    encoder.embed(loader.next(), [&](int64_t sample, std::span<const float> features) {
      if (!std::ranges::all_of(features, [](float value) { return std::isfinite(value); })) return;
      gallery.samples.push_back(order[sample]);
      gallery.features.features.append(features);
      gallery.features.labels.push_back(0);
    });
  }
  return gallery;
}

}  // namespace

std::string views_section(const Dataset& dataset, const Recipe& recipe) {
  BadImages bad;
  std::string strips;
  for (const SampleViews& row : sample_views(dataset, recipe, kRows, bad)) {
    std::string images;
    for (size_t i = 0; i < row.images.size(); ++i)
      images += html::image(draw_thumbnail(row.images[i].view()),
                            i == 0 ? row.name : fmt::format("view {}", i));
    strips += fmt::format("<div>{}</div>", strip(images, row.name));
  }
  return html::section(
      "Sample views",
      "An image, and the views of it that the network learns from. They should differ "
      "in what does not matter to you, and keep what does.",
      fmt::format("<div class=\"views\">{}</div>", strips));
}

std::string neighbours_section(const Dataset& dataset, const Recipe& recipe,
                               const std::filesystem::path& backbone, double seconds) {
  const auto backend = make_cpu_backend();
  const Checkpoint checkpoint(backbone);
  const Gallery gallery = embed_some(dataset, recipe, checkpoint, seconds, *backend);
  if (gallery.samples.size() < 2) return "";
  Matrix queries{gallery.features.features.columns};
  queries.append(gallery.features.features.rows(0, std::min(kRows, std::ssize(gallery.samples))));
  const auto nearest = nearest_neighbours(*backend, gallery.features, queries, kNeighbours + 1);

  const auto name_of = [&](int64_t row) { return dataset.name(gallery.samples[row]); };
  const auto picture = [&](int64_t row, const std::string& description) {
    return html::image(
        draw_thumbnail(
            as_evaluation_sees(dataset, gallery.samples[row], recipe.data.preprocess).view()),
        description);
  };
  std::string strips;
  for (int64_t query = 0; query < queries.rows(); ++query) {
    std::string images = picture(query, name_of(query));
    for (const auto& [cosine, row] : nearest[query]) {
      if (row != query)
        images += picture(row, fmt::format("{}, cosine {:.3f}", name_of(row), cosine));
    }
    strips += strip(images, name_of(query));
  }
  return html::section(
      "Nearest neighbours",
      fmt::format("An image, and the most like it among {} of the training images, by the backbone "
                  "of step {}. Hover for names.",
                  gallery.samples.size(), checkpoint.step()),
      strips);
}

}  // namespace passl
