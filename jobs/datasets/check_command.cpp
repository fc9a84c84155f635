// Implements `passl_data check`, which reads every image, describes the set, and lists the images
// that fail.

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "core/support/text.h"
#include "data/inspect/identity.h"
#include "data/inspect/levels.h"
#include "data/inspect/tally.h"
#include "jobs/data_tools.h"
#include "jobs/datasets/parallel_read.h"
#include "jobs/datasets/requested_data.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

std::string kind_of(PixelType type) {
  return fmt::format(
      "{}{} of {}", counted(type.colors(), "channel"), type.has_alpha ? " and alpha" : "",
      type.depth == Depth::f32 ? "floats"
                               : fmt::format("{} bits", 8 * static_cast<int>(type.depth)));
}

constexpr std::array kMeasures{"height", "width", "lowest", "mean", "highest"};

/// What is kept of each image. The id of an unreadable one is kUnreadableId.
struct ImageFacts {
  ImageId id = kUnreadableId;
  std::array<float, kMeasures.size()> measures{};  // of which the values are NaN if all are missing
};

ImageFacts facts_of(ImageView image) {
  const std::vector<float> values = sorted_values(image, 1024);
  ImageFacts facts{
      id_of(image),
      {static_cast<float>(image.size.height), static_cast<float>(image.size.width), NAN, NAN, NAN}};
  if (values.empty()) return facts;
  facts.measures[2] = values.front();
  facts.measures[3] = static_cast<float>(std::reduce(values.begin(), values.end(), 0.0) /
                                         static_cast<double>(values.size()));
  facts.measures[4] = values.back();
  return facts;
}

void add_spreads(std::span<const ImageFacts> images, CheckReport& report) {
  for (size_t measure = 0; measure < kMeasures.size(); ++measure) {
    std::vector<double> values;
    for (const ImageFacts& image : images) {
      if (image.id != kUnreadableId && !std::isnan(image.measures.at(measure)))
        values.push_back(image.measures.at(measure));
    }
    if (values.empty()) continue;
    std::ranges::sort(values);
    const auto at = [&](size_t percent) {
      return values[((values.size() - 1) * percent + 50) / 100];
    };
    report.spreads.emplace_back(kMeasures.at(measure),
                                std::array{at(0), at(5), at(50), at(95), at(100)});
  }
}

void add_duplicates(std::span<const ImageFacts> images, const Dataset& dataset,
                    CheckReport& report) {
  std::map<ImageId, std::vector<int64_t>> copies;
  for (int64_t i = 0; i < std::ssize(images); ++i) copies[images[i].id].push_back(i);
  for (const auto& [id, indices] : copies) {
    if (id == kUnreadableId || indices.size() == 1) continue;
    report.duplicates.emplace_back();
    for (const int64_t index : indices) report.duplicates.back().push_back(dataset.name(index));
  }
  std::ranges::sort(report.duplicates);
}

void add_classes(const Labels& labels, CheckReport& report) {
  report.classes = std::ssize(labels.classes);
  report.label_obstacle = labels.obstacle;
  for (const std::string& name : labels.classes) report.class_sizes.emplace_back(name, 0);
  for (const int32_t label : labels.of_image)
    ++(label == kUnlabelled ? report.unlabelled : report.class_sizes[label].second);
}

}  // namespace

CheckReport check_data(const DataRequest& request) {
  const RequestedData opened = open_requested_data(request, DataPurpose::check);
  const Tally dataset(*opened.dataset, opened.recipe.data.augment.pixels());
  CheckReport report;
  report.images = dataset.size();
  add_classes(dataset.labels(), report);
  std::vector<ImageFacts> facts(dataset.size());
  read_in_parallel(
      dataset, opened.recipe.data.loader_threads,
      [&](ReadResult& result) {
        conform(result.image, opened.recipe.data.augment.pixels(), result.converted);
        facts[result.index] = facts_of(result.image);
      },
      [&](int64_t index, const ReadResult& result) {
        if (!result.fault.empty()) {
          report.unreadable.push_back({.path = dataset.name(index), .reason = result.fault});
          return;
        }
        ++report.kinds[kind_of(result.image.type)];
      });
  add_spreads(facts, report);
  add_duplicates(facts, dataset, report);
  report.would_train = std::ssize(report.unreadable) <=
                       most_unreadable(dataset.size(), opened.recipe.data.unreadable_share);
  warn_of(dataset.losses().sentences());
  report.counts = {std::ssize(report.unreadable), dataset.omissions().total(), dataset.losses()};
  return report;
}

}  // namespace passl
