#include "jobs/report/classification.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "data/inspect/sheet.h"
#include "jobs/datasets/sample_views.h"
#include "jobs/output/console.h"
#include "jobs/report/html.h"

namespace passl {
namespace {

using html::heading_cell;
using html::wide_table;

constexpr size_t kMostConfusedPairs = 20;
constexpr size_t kMostErrorsShown = 12;

std::string confusion_matrix(const Predictions& answers, const std::vector<std::string>& names) {
  std::string rows = "<tr><th></th>";
  for (const std::string& name : names) rows += heading_cell(name);
  rows += "</tr>\n";
  for (int32_t label = 0; label < std::ssize(names); ++label) {
    const std::vector<int64_t> counts = answers.confusion(label, std::ssize(names));
    const int64_t images = std::max<int64_t>(1, std::ranges::count(answers.labels, label));
    rows += "<tr>" + heading_cell(names[label]);
    for (int32_t guess = 0; guess < std::ssize(names); ++guess) {
      // The more of the class's images a cell has, the more opaque it is.
      rows += fmt::format("<td style=\"background:{}{:02x}\">{}</td>",
                          guess == label ? "#009e73" : "#d55e00", 160 * counts[guess] / images,
                          counts[guess]);
    }
    rows += "</tr>\n";
  }
  return wide_table("confusion", rows);
}

/// Lists the largest cells off the diagonal, for a matrix that is too large to read.
std::string confused_pairs(const Predictions& answers, const std::vector<std::string>& names) {
  std::map<std::pair<int32_t, int32_t>, int64_t> counts;
  for (size_t i = 0; i < answers.labels.size(); ++i) {
    if (answers.predicted[i] >= 0 && answers.predicted[i] != answers.labels[i])
      ++counts[{answers.labels[i], answers.predicted[i]}];
  }
  std::vector<std::pair<std::pair<int32_t, int32_t>, int64_t>> pairs(counts.begin(), counts.end());
  std::ranges::stable_sort(pairs, {}, [](const auto& each) { return -each.second; });
  pairs.resize(std::min(pairs.size(), kMostConfusedPairs));
  std::string rows = "<tr><th>Class</th><th>Taken for</th><th>Images</th></tr>\n";
  for (const auto& [classes, count] : pairs) {
    rows += fmt::format("<tr>{}{}<td>{}</td></tr>\n", heading_cell(names[classes.first]),
                        heading_cell(names[classes.second]), count);
  }
  return wide_table("confusion", rows);
}

}  // namespace

NamedPicture picture_as_seen(const Dataset& images, int64_t index,
                             const TransformList& preprocess) {
  NamedPicture result{.name = images.name(index)};
  try {
    result.file = draw_thumbnail(as_evaluation_sees(images, index, preprocess).view());
  } catch (const BadImage& bad) {
    console::warn(fmt::format("the report has no picture of {}: {}", result.name, bad.what()));
  }
  return result;
}

std::string confusions_table(const Predictions& answers, const std::vector<std::string>& names) {
  return (std::ssize(names) <= kMostClassesInMatrix ? confusion_matrix : confused_pairs)(answers,
                                                                                         names);
}

std::string worst_errors(const Predictions& answers, const std::vector<std::string>& names,
                         const std::function<NamedPicture(size_t)>& picture) {
  std::vector<size_t> errors;
  for (size_t i = 0; i < answers.labels.size(); ++i) {
    if (answers.predicted[i] >= 0 && answers.predicted[i] != answers.labels[i]) errors.push_back(i);
  }
  if (errors.empty()) return "<p>It made no errors.</p>\n";
  std::ranges::stable_sort(errors, {}, [&](size_t i) { return -answers.confidence[i]; });
  errors.resize(std::min(errors.size(), kMostErrorsShown));
  std::string figures;
  for (const size_t i : errors) {
    const auto [name, file] = picture(i);
    figures += fmt::format(
        "<figure>{}<figcaption>{}, taken for {} ({:.0f}%)<small>{}</small></figcaption></figure>\n",
        file.empty() ? "" : html::image(file, name), html::escape(names[answers.labels[i]]),
        html::escape(names[answers.predicted[i]]), 100 * answers.confidence[i], html::escape(name));
  }
  return fmt::format("<div class=\"errors\">{}</div>\n", figures);
}

}  // namespace passl
