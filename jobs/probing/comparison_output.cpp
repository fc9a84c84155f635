#include "jobs/probing/comparison_output.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "core/support/files.h"
#include "core/support/text.h"
#include "data/inspect/identity.h"
#include "jobs/output/result_fields.h"
#include "jobs/output/table.h"
#include "jobs/probing/measures.h"

namespace passl {
namespace {

constexpr int64_t kMostClassesInJsonConfusion = 100;

/// The measures that come after `majority_top1` in the tables.
constexpr std::array kClassMeasures{"linear_macro_f1", "linear_auroc", "knn_macro_f1"};

std::vector<int64_t> images_in_each_class(const ProbeScores& scores) {
  std::vector<int64_t> counts(scores.sizes.classes);
  for (const int32_t label : scores.linear.labels) ++counts[label];
  return counts;
}

/// Adds a measure's interval and its comparison with the first checkpoint, for the field `key`.
void add_uncertainty(Json& json, const std::string& key, const Measure& measure) {
  json[key + "_interval"] = interval_json(measure.score);
  if (!measure.versus_first) return;
  json[key == "linear_top1" ? "versus_first" : key + "_versus_first"] =
      difference_json(*measure.versus_first);
}

void add_few_label_scores(Json& json, const CheckpointScores& row) {
  for (const FewLabelScores& few : row.scores.few_labels) {
    Json each{{"fraction", few.fraction},
              {"train_images", few.train_images},
              {"linear_top1", few.linear_top1.mean},
              {"linear_top1_std", few.linear_top1.deviation},
              {"knn_top1", few.knn_top1.mean},
              {"knn_top1_std", few.knn_top1.deviation}};
    add_uncertainty(each, "linear_top1", row.measure(few_label_name("linear", few.fraction)));
    add_uncertainty(each, "knn_top1", row.measure(few_label_name("knn", few.fraction)));
    json["fractions"].push_back(std::move(each));
  }
}

void add_sgd_scores(Json& json, const SgdScores& sgd) {
  json["sgd_top1"] = sgd.predictions.top1();
  json["sgd_top5"] = sgd.predictions.top5();
  json["sgd_balanced"] = sgd.predictions.balanced();
  json["sgd_lr"] = sgd.rate;
  json["sgd_top1_best_on_val"] = sgd.best_on_val.top1;
  json["sgd_lr_best_on_val"] = sgd.best_on_val.rate;
  for (const SgdScores::Rate& each : sgd.rates) {
    json["sgd_rates"].push_back(
        {{"lr", each.rate}, {"top1", each.top1}, {"held_out_top1", each.held_out_top1}});
  }
}

void add_class_scores(Json& json, const ProbeScores& scores,
                      const std::vector<std::string>& class_names) {
  const int64_t classes = scores.sizes.classes;
  const std::vector<int64_t> images = images_in_each_class(scores);
  const std::vector<double> linear = scores.linear.per_class(classes);
  const std::vector<double> knn = scores.knn.per_class(classes);
  for (int32_t c = 0; c < classes; ++c) {
    json["per_class"].push_back({{"class", class_names[c]},
                                 {"val_images", images[c]},
                                 {"linear_top1", linear[c]},
                                 {"knn_top1", knn[c]}});
  }
  if (classes > kMostClassesInJsonConfusion) return;
  for (int32_t c = 0; c < classes; ++c)
    json["confusion"].push_back(scores.linear.confusion(c, classes));
}

Json checkpoint_json(const CheckpointScores& row, const std::vector<std::string>& class_names) {
  const ProbeScores& scores = row.scores;
  Json json;
  add_scores(json, scores);
  json["penalty"] = scores.penalty;
  json["classes"] = scores.sizes.classes;
  json["train_images"] = scores.sizes.train_images;
  json["val_images"] = scores.sizes.val_images;
  json["knn_k"] = scores.knn_neighbours;
  json["untrained"] = row.untrained;
  json["linear_balanced"] = scores.linear.balanced();
  json["knn_balanced"] = scores.knn.balanced();
  for (const char* name : kClassMeasures) json[name] = row.measure(name).score.value;
  json["folds"] = scores.sizes.folds;
  json["val_groups"] = group_count(scores);
  add_counts(json, scores.counts);
  add_few_label_scores(json, row);
  if (scores.sgd) add_sgd_scores(json, *scores.sgd);
  for (const Measure& measure : row.measures) {
    if (json.contains(measure.name)) add_uncertainty(json, measure.name, measure);
  }
  add_class_scores(json, scores, class_names);
  return json;
}

enum class Audience : uint8_t { people, scripts };

/// Builds a table with a row for each checkpoint. People get two decimals, and a mean with its
/// deviation in one cell. Scripts get every digit and every column.
Table score_table(const Comparison& comparison, Audience audience) {
  const bool is_for_people = audience == Audience::people;
  const auto format = is_for_people ? two_decimals : all_digits;
  Table table(1);
  for (const CheckpointScores& row : comparison.checkpoints) {
    const ProbeScores& scores = row.scores;
    table.emplace_back();
    const auto add = [&](const std::string& column, const std::string& cell) {
      if (table.size() == 2) table.front().push_back(column);  // the first row fills the header
      table.back().push_back(cell);
    };
    const auto add_estimate = [&](const std::string& column, const Estimate& value) {
      const bool has_bar = is_for_people && !std::isnan(value.deviation);
      add(column, format(value.mean) + (has_bar ? " ± " + format(value.deviation) : ""));
      if (!is_for_people) add(column + "_std", format(value.deviation));
    };
    add("checkpoint", display_name(row));
    add("linear_top1", format(scores.linear.top1()));
    if (!is_for_people || scores.sizes.classes > 5)
      add("linear_top5", format(scores.linear.top5()));
    add("linear_balanced", format(scores.linear.balanced()));
    add("knn_top1", format(scores.knn.top1()));
    add("knn_balanced", format(scores.knn.balanced()));
    if (scores.sgd) {
      add("sgd_top1", format(scores.sgd->predictions.top1()));
      add("sgd_lr", all_digits(scores.sgd->rate));
    }
    for (const FewLabelScores& few : scores.few_labels) {
      add_estimate(fmt::format("linear_{}", few.fraction), few.linear_top1);
      add_estimate(fmt::format("knn_{}", few.fraction), few.knn_top1);
    }
    if (const std::optional<SgdScores>& sgd = scores.sgd)
      add("sgd_top1_best_on_val", format(sgd->best_on_val.top1));
    add("majority_top1", format(scores.linear.majority()));
    if (is_for_people) continue;
    for (const auto& [key, count] : scores.counts.all()) add(key, std::to_string(count));
    for (const char* name : kClassMeasures) add(name, format(row.measure(name).score.value));
    for (const Measure& measure : row.measures) {
      add(measure.name + "_low", format(measure.score.low));
      add(measure.name + "_high", format(measure.score.high));
    }
    const std::optional<Score>& difference = row.measure("linear_top1").versus_first;
    add("difference", difference ? format(difference->value) : "");
    add("difference_low", difference ? format(difference->low) : "");
    add("difference_high", difference ? format(difference->high) : "");
    add("verdict", difference ? verdict_of(*difference) : "");
  }
  return table;
}

/// Builds a table of the linear probe's main scores with their intervals, and of the verdicts.
Table verdict_table(const Comparison& comparison) {
  Table table{{"checkpoint", "linear_top1", "95% interval", "macro_f1", "auroc"}};
  if (comparison.checkpoints.size() > 1)
    table.front().insert(table.front().end(), {"versus first", "95% interval", "verdict"});
  for (const CheckpointScores& row : comparison.checkpoints) {
    const Measure& top1 = row.measure("linear_top1");
    table.push_back({display_name(row), two_decimals(top1.score.value), interval_text(top1.score),
                     two_decimals(row.measure("linear_macro_f1").score.value),
                     two_decimals(row.measure("linear_auroc").score.value)});
    if (!top1.versus_first) continue;
    const Score& difference = *top1.versus_first;
    table.back().insert(table.back().end(),
                        {fmt::format("{:+.2f}", difference.value), signed_interval_text(difference),
                         verdict_of(difference)});
  }
  return table;
}

/// Builds a table with a row for each class, and a column of linear accuracies for each checkpoint.
Table class_table(const Comparison& comparison) {
  const auto classes = std::ssize(comparison.class_names);
  const std::vector<int64_t> images = images_in_each_class(comparison.checkpoints.front().scores);
  Table table{{"class", "images"}};
  for (int64_t c = 0; c < classes; ++c)
    table.push_back({comparison.class_names[c], std::to_string(images[c])});
  for (const CheckpointScores& row : comparison.checkpoints) {
    table.front().push_back(comparison.checkpoints.size() == 1 ? "linear_top1" : display_name(row));
    const std::vector<double> accuracies = row.scores.linear.per_class(classes);
    for (int64_t c = 0; c < classes; ++c) table[c + 1].push_back(two_decimals(accuracies[c]));
  }
  return table;
}

void write_confusion(const Comparison& comparison, const std::string& path) {
  const std::vector<std::string>& names = comparison.class_names;
  AtomicFile file(path);
  std::vector<std::string> cells{"checkpoint", "class"};
  cells.insert(cells.end(), names.begin(), names.end());
  file.write(csv_line(cells));
  for (const CheckpointScores& row : comparison.checkpoints) {
    for (int32_t c = 0; c < std::ssize(names); ++c) {
      cells = {display_name(row), names[c]};
      for (const int64_t count : row.scores.linear.confusion(c, std::ssize(names)))
        cells.push_back(std::to_string(count));
      file.write(csv_line(cells));
    }
  }
  file.commit();
}

void write_predictions(const Comparison& comparison, const LabelledData& val,
                       const std::string& path) {
  const auto class_name = [&](int32_t c) { return c < 0 ? "" : comparison.class_names[c]; };
  AtomicFile file(path);
  file.write(csv_line({"checkpoint", "path", "class", "linear", "knn", "fold"}));
  for (const CheckpointScores& row : comparison.checkpoints) {
    const ProbeScores& scores = row.scores;
    // The rows follow the order of the files, whichever fold scored them.
    std::vector<int64_t> order = spread_indices(scores.sizes.val_images, scores.sizes.val_images);
    std::ranges::sort(order, {}, [&](int64_t i) { return val.indices[scores.val_samples[i]]; });
    for (const int64_t i : order) {
      const int64_t sample = scores.val_samples[i];
      file.write(csv_line(
          {display_name(row), val.images->name(sample), class_name(scores.linear.labels[i]),
           class_name(scores.linear.predicted[i]), class_name(scores.knn.predicted[i]),
           val.folds.empty() ? "" : std::to_string(val.folds[sample] + 1)}));
    }
  }
  file.commit();
}

}  // namespace

std::string display_name(const CheckpointScores& row) {
  if (!row.untrained) return row.checkpoint;
  return row.checkpoint + (row.is_pretrained_start ? " (start)" : " (untrained)");
}

std::string interval_text(const Score& score) {
  return std::isnan(score.value) ? "" : fmt::format("{:.2f} to {:.2f}", score.low, score.high);
}

std::string signed_interval_text(const Score& difference) {
  return fmt::format("{:+.2f} to {:+.2f}", difference.low, difference.high);
}

std::string basis_of(const ProbeScores& scores) {
  std::string images = counted(scores.sizes.val_images, "image");
  if (const int64_t groups = group_count(scores); groups > 0)
    images += " in " + counted(groups, "group");
  return scores.sizes.folds > 0
             ? fmt::format("{}-fold cross-validation of {}", scores.sizes.folds, images)
             : fmt::format("fitted to {}, and scored on {}",
                           counted(scores.sizes.train_images, "image"), images);
}

Json json_of(const Comparison& comparison) {
  Json json = checkpoint_json(comparison.checkpoints.front(), comparison.class_names);
  if (comparison.checkpoints.size() == 1) return json;
  for (const CheckpointScores& row : comparison.checkpoints) {
    Json each = checkpoint_json(row, comparison.class_names);
    each["checkpoint"] = row.checkpoint;
    json["checkpoints"].push_back(std::move(each));
  }
  return json;
}

std::string to_text(const Comparison& comparison, ScoreDetail detail) {
  const ProbeScores& first = comparison.checkpoints.front().scores;
  const bool fits_one_line = comparison.checkpoints.size() == 1 && !first.sgd &&
                             first.few_labels.empty() && detail == ScoreDetail::overall;
  const std::string verdicts =
      fmt::format("\n{}{}\n", to_text(verdict_table(comparison)), basis_of(first));
  if (fits_one_line) return to_string(first) + "\n" + verdicts;

  std::string text = to_text(score_table(comparison, Audience::people));
  if (detail == ScoreDetail::per_class) text.append("\n").append(to_text(class_table(comparison)));
  text += verdicts;
  if (const std::string counts = first.counts.words("of the data: "); !counts.empty())
    text.append(counts).append("\n");
  return text;
}

void write_csv_files(const Comparison& comparison, const LabelledData& val,
                     const ComparisonFiles& files) {
  if (!files.scores.empty())
    write_atomically(files.scores, to_csv(score_table(comparison, Audience::scripts)));
  if (!files.confusion.empty()) write_confusion(comparison, files.confusion);
  if (!files.predictions.empty()) write_predictions(comparison, val, files.predictions);
}

}  // namespace passl
