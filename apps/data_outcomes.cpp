#include "apps/data_outcomes.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/support/text.h"
#include "core/support/unicode.h"
#include "jobs/output/result_fields.h"
#include "jobs/output/table.h"

namespace passl {
namespace {

std::string spreads_text(const CheckReport& report) {
  Table table{{"of each image", "least", "5%", "median", "95%", "greatest"}};
  for (const auto& [name, values] : report.spreads) {
    table.push_back({name == "height" || name == "width" ? name : name + " value"});
    for (const double value : values) table.back().push_back(fmt::format("{:.5g}", value));
  }
  return table.size() > 1 ? to_text(table) + "\n" : "";
}

std::string labels_text(const CheckReport& report) {
  if (report.classes == 0)
    return fmt::format("There are no labels: {}.\n\n", report.label_obstacle);
  return fmt::format("{}There {} {}, and {} without a label.\n\n",
                     class_counts_text(report.class_sizes), report.classes == 1 ? "is" : "are",
                     report.classes == 1 ? "1 class" : fmt::format("{} classes", report.classes),
                     counted(report.unlabelled, "image"));
}

std::string duplicates_text(const CheckReport& report) {
  constexpr size_t kMostShown = 10;
  std::string text;
  size_t copies = 0;
  for (const std::vector<std::string>& names : report.duplicates) {
    copies += names.size() - 1;
    if (std::cmp_less(&names - report.duplicates.data(), kMostShown)) {
      text += fmt::format("the same pixels: {} and {}{}\n", as_one_line(names[0]),
                          as_one_line(names[1]),
                          names.size() > 2 ? fmt::format(", and {} more", names.size() - 2) : "");
    }
  }
  return fmt::format("{}{} of {} images are exact copies of others{}.\n", text, copies,
                     report.images,
                     report.duplicates.size() > kMostShown ? "; --json lists them all" : "");
}

}  // namespace

Outcome outcome_of(const CheckReport& report) {
  Outcome outcome{.json = {{"images", report.images},
                           {"classes", report.classes},
                           {"class_sizes", Json::object()},
                           {"unlabelled_images", report.unlabelled},
                           {"spreads", Json::object()},
                           {"duplicates", report.duplicates},
                           {"unreadable", Json::array()}},
                  .text = labels_text(report) + spreads_text(report)};
  for (const auto& [name, images] : report.class_sizes) outcome.json["class_sizes"][name] = images;
  for (const auto& [name, values] : report.spreads) outcome.json["spreads"][name] = values;
  for (const auto& [kind, count] : report.kinds)
    outcome.text += fmt::format("{:10} have {}\n", count, kind);
  outcome.text += duplicates_text(report);
  for (const auto& [path, reason] : report.unreadable) {
    outcome.text += fmt::format("{}: {}\n", path, reason);
    outcome.json["unreadable"].push_back({{"path", path}, {"reason", reason}});
  }
  outcome.text +=
      fmt::format("{} of {} images cannot be read{}{}.\n", report.unreadable.size(), report.images,
                  report.would_train ? "" : ", which is more than data.max_unreadable allows",
                  report.counts.words());
  add_counts(outcome.json, report.counts);
  if (!report.would_train) outcome.status = kExitBadInput;
  return outcome;
}

Outcome outcome_of(const ExploreSummary& summary) {
  Outcome outcome{
      .json = {{"images", summary.images},
               {"clusters", summary.clusters},
               {"duplicate_groups", summary.duplicate_groups},
               {"duplicates", summary.duplicates},
               {"outliers", summary.outliers},
               {"contradicted_labels", summary.contradicted_labels},
               {"selected", summary.selected},
               {"page", summary.page}},
      .text = fmt::format(
          "{} in {}, with {} of near-duplicates, {} and {}{}\n{}open {}\n",
          counted(summary.images, "image"), counted(summary.clusters, "cluster"),
          counted(summary.duplicate_groups, "group"), counted(summary.outliers, "outlier"),
          counted(summary.contradicted_labels, "doubtful label"), summary.counts.words(),
          summary.selected > 0 ? fmt::format("selected.txt lists {} to label\n", summary.selected)
                               : "",
          summary.page)};
  add_counts(outcome.json, summary.counts);
  return outcome;
}

Outcome outcome_of(const TileReport& report, const std::string& output) {
  return {.json = {{"images", report.images},
                   {"unreadable_images", report.unreadable_images},
                   {"tiles", report.tiles},
                   {"flat_tiles", report.flat_tiles},
                   {"output", output}},
          .text = fmt::format(
              "{} of {} in {}, with their list in tiles.csv; {} left out; {} unreadable\n",
              counted(report.tiles, "tile"), counted(report.images, "image"), output,
              counted(report.flat_tiles, "flat tile"), counted(report.unreadable_images, "image"))};
}

Outcome outcome_of(const PackReport& report, const std::string& output) {
  return {.json = {{"images", report.images},
                   {"unreadable_images", report.unreadable_images},
                   {"left_out_files", report.left_out_files},
                   {"bytes", report.bytes},
                   {"output", output}},
          .text = fmt::format("{} images in {} ({})\n", report.images, output,
                              format_bytes(report.bytes))};
}

Outcome outcome_of(const BenchReport& report) {
  return {.json = {{"images_per_s", report.images_per_s},
                   {"threads", report.threads},
                   {"views", report.views},
                   {"cached", report.is_cached}},
          .text = fmt::format(
              "{:.0f} images/s, in {} views each, on {} thread(s){}\n", report.images_per_s,
              report.views, report.threads,
              report.is_cached ? ", with the cache (-o data.cache=false turns it off)" : "")};
}

}  // namespace passl
