// Implements `passl_data check`, which reads every image and lists those that fail.

#include <algorithm>

#include <fmt/core.h>

#include "core/support/text.h"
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

}  // namespace

CheckReport check_data(const DataRequest& request) {
  const RequestedData opened = open_requested_data(request, DataPurpose::check);
  const Tally dataset(*opened.dataset, opened.recipe.data.augment.pixels());
  CheckReport report;
  report.images = dataset.size();
  report.classes = std::ssize(dataset.labels().classes);
  read_in_parallel(
      dataset, opened.recipe.data.loader_threads,
      [&](ReadResult& result) {
        conform(result.image, opened.recipe.data.augment.pixels(), result.converted);
      },
      [&](int64_t index, const ReadResult& result) {
        if (!result.fault.empty()) {
          report.unreadable.push_back({.path = dataset.name(index), .reason = result.fault});
          return;
        }
        const auto [shorter, longer] =
            std::minmax(result.image.size.height, result.image.size.width);
        report.shortest_side =
            report.kinds.empty() ? shorter : std::min(report.shortest_side, shorter);
        report.longest_side = std::max(report.longest_side, longer);
        ++report.kinds[kind_of(result.image.type)];
      });
  report.would_train = std::ssize(report.unreadable) <=
                       most_unreadable(dataset.size(), opened.recipe.data.unreadable_share);
  warn_of(dataset.losses().sentences());
  report.counts = {std::ssize(report.unreadable), dataset.omissions().total(), dataset.losses()};
  return report;
}

}  // namespace passl
