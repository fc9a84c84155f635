#include "jobs/report/comparison_page.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/support/text.h"
#include "jobs/output/table.h"
#include "jobs/probing/comparison_output.h"
#include "jobs/probing/measures.h"
#include "jobs/report/chart.h"
#include "jobs/report/html.h"

namespace passl {
namespace {

using html::heading_cell;
using html::wide_table;

constexpr std::string_view kComparisonTitle = "Comparison of models";
std::string score_cell(const Score& score) {
  return fmt::format("<td>{}<small>{}</small></td>", two_decimals(score.value),
                     interval_text(score));
}

std::string verdict_cell(const Measure& measure) {
  if (!measure.versus_first) return "<td></td>";
  const Score& difference = *measure.versus_first;
  return fmt::format("<td class=\"{0}\">{1:+.2f}, {0}<small>{2}</small></td>",
                     verdict_of(difference), difference.value, signed_interval_text(difference));
}

/// A measure's name, and the heading of its column.
using MeasureColumns = std::vector<std::pair<std::string, std::string>>;

/// Draws a row for each checkpoint. A measure that is compared has its verdict in the next column.
std::string measures_table(const Comparison& comparison, const MeasureColumns& columns) {
  const auto is_compared = [&](const std::string& name) {
    return comparison.checkpoints.back().measure(name).versus_first.has_value();
  };
  std::string rows = "<tr><th>Model</th>";
  for (const auto& [name, heading] : columns)
    rows += heading_cell(heading) + (is_compared(name) ? "<th>Versus the first</th>" : "");
  rows += "</tr>\n";
  for (const CheckpointScores& row : comparison.checkpoints) {
    rows += fmt::format("<tr><td>{}</td>", html::escape(display_name(row)));
    for (const auto& [name, heading] : columns) {
      rows += score_cell(row.measure(name).score);
      if (is_compared(name)) rows += verdict_cell(row.measure(name));
    }
    rows += "</tr>\n";
  }
  return wide_table("scores", rows);
}

std::string scores_section(const Comparison& comparison) {
  const ProbeScores& first = comparison.checkpoints.front().scores;
  MeasureColumns columns{{"linear_top1", "Linear top-1"},
                         {"linear_balanced", "Balanced"},
                         {"linear_macro_f1", "Macro F1"},
                         {"linear_auroc", "AUROC"},
                         {"knn_top1", "kNN top-1"}};
  if (first.sgd) columns.emplace_back("sgd_top1", "SGD top-1");
  return html::section(
      "Scores",
      fmt::format("In percent, each above its 95% interval. Always guessing the most common class "
                  "scores {:.2f}. A difference is unclear if its interval includes 0.{}",
                  first.linear.majority(), first.counts.words(" Of the data: ")),
      measures_table(comparison, columns));
}

std::string labels_section(const Comparison& comparison) {
  const ProbeScores& first = comparison.checkpoints.front().scores;
  std::map<int64_t, double> fractions;  // by their numbers of labels
  for (const FewLabelScores& few : first.few_labels) fractions[few.train_images] = few.fraction;
  fractions.erase(first.sizes.train_images);
  const auto columns_of = [&](const char* probe) {
    MeasureColumns columns;
    for (const auto& [labels, fraction] : fractions)
      columns.emplace_back(few_label_name(probe, fraction), counted(labels, "label"));
    return columns;
  };

  std::vector<html::Chart> charts;
  for (const auto& [probe, title] : {std::pair{"linear", "Linear top-1"}, {"knn", "kNN top-1"}}) {
    charts.push_back(
        {.title = title, .x_name = "labelled images", .is_log_x = true, .is_percent = true});
    for (const CheckpointScores& row : comparison.checkpoints) {
      html::Series line{
          display_name(row), std::string(html::color(charts.back().series.size())), {}};
      for (const auto& [labels, fraction] : fractions)
        line.points.push_back({static_cast<double>(labels),
                               row.measure(few_label_name(probe, fraction)).score.value});
      line.points.push_back({static_cast<double>(first.sizes.train_images),
                             row.measure(std::string(probe) + "_top1").score.value});
      charts.back().series.push_back(std::move(line));
    }
  }
  std::string legend;
  for (const html::Series& line : charts.front().series)
    legend += fmt::format("<small><i style=\"background:{}\"></i>{}</small>", line.color,
                          html::escape(line.name));
  return html::section(
      "Accuracy against the number of labels",
      "Every model is given the same draws of labels. If a curve still climbs at its end, more "
      "labels would help. The table is of the linear probe.",
      fmt::format("<div class=\"legend\">{}</div>{}{}", legend, html::draw(charts),
                  fractions.empty() ? "" : measures_table(comparison, columns_of("linear"))));
}

}  // namespace

std::string comparison_page(const Comparison& comparison, const PictureSource& picture) {
  const bool fits_matrix = std::ssize(comparison.class_names) <= kMostClassesInMatrix;
  std::string confusions;
  std::string errors;
  for (size_t row = 0; row < comparison.checkpoints.size(); ++row) {
    const CheckpointScores& each = comparison.checkpoints[row];
    const std::string heading = fmt::format("<h3>{}</h3>", html::escape(display_name(each)));
    confusions += heading + confusions_table(each.scores.linear, comparison.class_names);
    errors += heading + worst_errors(each.scores.linear, comparison.class_names, [&](size_t i) {
                return picture(row, each.scores.val_samples[i]);
              });
  }
  const std::string body =
      scores_section(comparison) + labels_section(comparison) +
      html::section("Confusion matrix",
                    fits_matrix
                        ? "Each row is a true class, and each column is the linear probe's answer."
                        : "There are too many classes to draw. These are the linear probe's "
                          "commonest errors, and --confusion writes all of them.",
                    confusions) +
      html::section(
          "Worst errors",
          "The wrong answers of which the linear probe was surest, with the images as the "
          "model saw them. Look here for wrong labels.",
          errors);
  return html::page(kComparisonTitle, basis_of(comparison.checkpoints.front().scores), body,
                    /*live=*/false);
}

bool is_comparison_page(std::string_view start) {
  return html::is_our_page(start) &&
         start.find(fmt::format("<title>{}</title>", kComparisonTitle)) != std::string_view::npos;
}

}  // namespace passl
