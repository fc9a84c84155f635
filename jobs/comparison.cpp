#include "jobs/comparison.h"

#include <algorithm>
#include <cmath>

#include "core/support/files.h"
#include "jobs/launch/failures.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"
#include "jobs/output/table.h"

namespace passl {
namespace {

constexpr int64_t kMostClassesInJsonConfusion = 100;
constexpr double kPatienceSeconds = 6 * 3600;  // ranks meet only after each has done its share

struct Entry {
  BackboneRequest backbone;
  Decoding decoding{};
  std::shared_ptr<const ProbeData> data{};
  ProbeScores scores{};
  bool is_pretrained = false;  // where its run began

  std::string name() const {
    return backbone.checkpoint +
           (backbone.untrained ? (is_pretrained ? " (start)" : " (untrained)") : "");
  }
};

/// Refuses whatever it can before any work is done.
std::vector<Entry> open_entries(const ComparisonRequest& request) {
  if (request.holdout >= 1) reject("--holdout is {}, but it must be below 1.", request.holdout);
  for (const double fraction : request.settings.fractions) {
    if (fraction > 1)
      reject("--fractions has {}, but 1 is all of the labels. Write 10% as 0.1.", fraction);
  }
  std::vector<Entry> entries;
  for (const std::string& checkpoint : request.checkpoints)
    entries.emplace_back(Entry{request.backbone}).backbone.checkpoint = checkpoint;
  if (request.with_untrained) entries.emplace_back(entries.front()).backbone.untrained = true;

  for (Entry& entry : entries) {
    entry.decoding = decoding_for(entry.backbone);
    entry.is_pretrained = entry.backbone.untrained && open_checkpoint(entry.backbone).has("start");
  }
  return entries;
}

ProbeData open_sides(const ComparisonRequest& request, const Decoding& decoding) {
  return open_labelled(open_dataset(request.train, decoding), request.train, request.val, decoding);
}

void check_ranks_agree(const ProbeData& data, ProcessGroup& process_group) {
  const auto describe = [](const LabelledData& side) {
    return side.images ? fmt::format("{} images with the fingerprint {:016x}", side.images->size(),
                                     side.images->fingerprint())
                       : "no --val";
  };
  require_same_on_all_ranks(process_group,
                            fmt::format("{} and {}, in {} classes", describe(data.train),
                                        describe(data.val), data.classes),
                            "Give every rank the same data.");
}

/// Checkpoints that decode JPEG files at another size still get the same images on each side.
void attach_data(std::vector<Entry>& entries, const ProbeData& separated,
                 const ComparisonRequest& request) {
  std::map<Decoding, std::shared_ptr<const ProbeData>> opened{
      {entries.front().decoding, std::make_shared<ProbeData>(separated)}};
  for (Entry& entry : entries) {
    std::shared_ptr<const ProbeData>& data = opened[entry.decoding];
    if (!data) {
      const ProbeData other = open_sides(request, entry.decoding);
      ProbeData same = separated;
      same.train = other.train.select(separated.train.indices);
      same.val = (other.val.images ? other.val : other.train).select(separated.val.indices);
      data = std::make_shared<ProbeData>(std::move(same));
    }
    entry.data = data;
  }
}

std::vector<int64_t> images_in_each_class(const Entry& entry) {
  std::vector<int64_t> counts(entry.data->classes);
  for (const int32_t label : entry.scores.linear.labels) ++counts[label];
  return counts;
}

void describe_classes(const Entry& entry, JsonObject& json) {
  const int64_t classes = entry.data->classes;
  const std::vector<int64_t> images = images_in_each_class(entry);
  const std::vector<double> linear = entry.scores.linear.of_each_class(classes);
  const std::vector<double> knn = entry.scores.knn.of_each_class(classes);
  std::vector<JsonObject> each(classes);
  std::vector<std::vector<int64_t>> confusion;
  for (int32_t c = 0; c < classes; ++c) {
    each[c].text("class", entry.data->class_names[c]).integer("val_images", images[c]);
    each[c].number("linear_top1", linear[c]).number("knn_top1", knn[c]);
    if (classes <= kMostClassesInJsonConfusion)
      confusion.push_back(entry.scores.linear.confusion(c, classes));
  }
  json.objects("per_class", each);
  if (!confusion.empty()) json.table("confusion", confusion);
}

void describe_options(const ProbeScores& scores, JsonObject& json) {
  std::vector<JsonObject> items;
  for (const FewLabelScores& few : scores.few_labels) {
    items.emplace_back()
        .number("fraction", few.fraction)
        .integer("train_images", few.train_images)
        .number("linear_top1", few.linear_top1.mean)
        .number("linear_top1_std", few.linear_top1.deviation)
        .number("knn_top1", few.knn_top1.mean)
        .number("knn_top1_std", few.knn_top1.deviation);
  }
  if (!items.empty()) json.objects("fractions", items);
  if (!scores.sgd) return;
  items.clear();
  for (const auto& [rate, held_out_top1, top1] : scores.sgd->rates)
    items.emplace_back()
        .number("lr", rate)
        .number("top1", top1)
        .number("held_out_top1", held_out_top1);
  json.number("sgd_top1", scores.sgd->verdicts.top1())
      .number("sgd_top5", scores.sgd->verdicts.top5())
      .number("sgd_balanced", scores.sgd->verdicts.balanced())
      .number("sgd_lr", scores.sgd->rate)
      .number("sgd_top1_best_on_val", scores.sgd->best_on_val.top1)
      .number("sgd_lr_best_on_val", scores.sgd->best_on_val.rate)
      .objects("sgd_rates", items);
}

JsonObject describe(const Entry& entry) {
  const ProbeScores& scores = entry.scores;
  JsonObject json;
  add_scores(json, scores);
  json.number("penalty", scores.penalty)
      .integer("classes", entry.data->classes)
      .integer("train_images", scores.train_images)
      .integer("val_images", scores.val_images)
      .integer("knn_k", scores.knn_neighbours)
      .flag("untrained", entry.backbone.untrained)
      .number("linear_balanced", scores.linear.balanced())
      .number("knn_balanced", scores.knn.balanced());
  scores.counts.add_to(json);
  describe_options(scores, json);
  describe_classes(entry, json);
  return json;
}

/// A row for each checkpoint. People get a mean and its deviation in one cell.
Table summary(const std::vector<Entry>& entries, bool is_for_people) {
  const auto format = is_for_people ? two_decimals : all_digits;
  Table table(1);
  for (const Entry& entry : entries) {
    const ProbeScores& scores = entry.scores;
    table.emplace_back();
    const auto add = [&](const std::string& column, const std::string& cell) {
      if (table.size() == 2) table.front().push_back(column);
      table.back().push_back(cell);
    };
    const auto add_estimate = [&](const std::string& column, const Estimate& value) {
      const bool has_bar = is_for_people && !std::isnan(value.deviation);
      add(column, format(value.mean) + (has_bar ? " ± " + format(value.deviation) : ""));
      if (!is_for_people) add(column + "_std", format(value.deviation));
    };
    add("checkpoint", entry.name());
    add("linear_top1", format(scores.linear_top1));
    if (!is_for_people || scores.classes > 5) add("linear_top5", format(scores.linear_top5));
    add("linear_balanced", format(scores.linear.balanced()));
    add("knn_top1", format(scores.knn_top1));
    add("knn_balanced", format(scores.knn.balanced()));
    if (scores.sgd) {
      add("sgd_top1", format(scores.sgd->verdicts.top1()));
      add("sgd_lr", all_digits(scores.sgd->rate));
    }
    for (const FewLabelScores& few : scores.few_labels) {
      add_estimate(fmt::format("linear_{}", few.fraction), few.linear_top1);
      add_estimate(fmt::format("knn_{}", few.fraction), few.knn_top1);
    }
    if (scores.sgd) add("sgd_top1_best_on_val", format(scores.sgd->best_on_val.top1));
    add("majority_top1", format(scores.linear.majority()));
    if (is_for_people) continue;
    for (const auto& [key, count] : scores.counts.all()) add(key, std::to_string(count));
  }
  return table;
}

Table class_table(const std::vector<Entry>& entries) {
  const ProbeData& data = *entries.front().data;
  const std::vector<int64_t> images = images_in_each_class(entries.front());
  Table table{{"class", "images"}};
  for (int64_t c = 0; c < data.classes; ++c)
    table.push_back({data.class_names[c], std::to_string(images[c])});
  for (const Entry& entry : entries) {
    table.front().push_back(entries.size() == 1 ? "linear_top1" : entry.name());
    const std::vector<double> accuracies = entry.scores.linear.of_each_class(data.classes);
    for (int64_t c = 0; c < data.classes; ++c) table[c + 1].push_back(two_decimals(accuracies[c]));
  }
  return table;
}

void write_confusion(const std::vector<Entry>& entries, AtomicFile& file) {
  const std::vector<std::string>& names = entries.front().data->class_names;
  std::vector<std::string> cells{"checkpoint", "class"};
  cells.insert(cells.end(), names.begin(), names.end());
  file.write(csv_line(cells));
  for (const Entry& entry : entries) {
    for (int32_t c = 0; c < std::ssize(names); ++c) {
      cells = {entry.name(), names[c]};
      for (const int64_t count : entry.scores.linear.confusion(c, std::ssize(names)))
        cells.push_back(std::to_string(count));
      file.write(csv_line(cells));
    }
  }
}

void write_predictions(const std::vector<Entry>& entries, AtomicFile& file) {
  file.write(csv_line({"checkpoint", "path", "class", "linear", "knn"}));
  for (const Entry& entry : entries) {
    const ProbeScores& scores = entry.scores;
    const auto name_of = [&](int32_t c) { return c < 0 ? "" : entry.data->class_names[c]; };
    for (size_t i = 0; i < scores.val_samples.size(); ++i) {
      file.write(csv_line({entry.name(), entry.data->val.images->name(scores.val_samples[i]),
                           name_of(scores.linear.labels[i]), name_of(scores.linear.predictions[i]),
                           name_of(scores.knn.predictions[i])}));
    }
  }
}

void write_summary(const std::vector<Entry>& entries, AtomicFile& file) {
  file.write(to_csv(summary(entries, false)));
}

struct Output {
  const char* flag;
  std::string path;
  OutputKind kind;
  void (*write)(const std::vector<Entry>&, AtomicFile&);
};

std::vector<Output> prepare_outputs(const ComparisonRequest& request, const ProbeData& data) {
  std::vector<Output> outputs{
      {"--csv", request.table_path, OutputKind::scores, write_summary},
      {"--confusion", request.confusion_path, OutputKind::confusion, write_confusion},
      {"--predictions", request.predictions_path, OutputKind::predictions, write_predictions}};
  std::erase_if(outputs, [](const Output& output) { return output.path.empty(); });
  for (Output& output : outputs) {
    output.path = claim_output(output.path, output.kind, output.flag);
    refuse_if_input(output.path, request.train + kPathSeparator + request.val, *data.train.images);
    if (std::ranges::count(outputs, output.path, &Output::path) > 1)
      reject("{} is named twice. Give each table a file of its own.", output.path);
  }
  return outputs;
}

}  // namespace

void add_scores(JsonObject& json, const ProbeScores& scores) {
  json.number("linear_top1", scores.linear_top1)
      .number("linear_top5", scores.linear_top5)
      .number("knn_top1", scores.knn_top1)
      .number("majority_top1", scores.linear.majority());
}

Comparison compare_checkpoints(const ComparisonRequest& request, ProcessGroup& process_group) {
  std::vector<Entry> entries;
  std::vector<Output> outputs;
  process_group.set_timeout(kPatienceSeconds);
  or_abandon(process_group, [&] {
    ProbeData data;
    process_group.run_and_share_errors("the opening of the data", [&] {
      entries = open_entries(request);
      data = open_sides(request, entries.front().decoding);
      if (process_group.is_rank_zero()) outputs = prepare_outputs(request, data);
    });
    check_ranks_agree(data, process_group);
    warn_of(data.set_aside.omissions.sentences());
    process_group.run_and_share_errors("the comparison of the images", [&] {
      const Separation how{request.holdout, request.settings.seed,
                           request.backbone.unreadable_share};
      attach_data(entries, separate_sides(data, how, process_group), request);
    });
    if (request.val.empty()) {
      console::say(fmt::format("there is no --val, so {} of the images are held out",
                               entries.front().data->val.images->size()));
    }
    for (Entry& entry : entries) {
      if (entries.size() > 1) console::say("probing " + entry.name());
      entry.scores = probe(entry.backbone, *entry.data, request.settings, process_group);
    }
  });
  for (const Output& output : outputs) {
    AtomicFile file(output.path);
    output.write(entries, file);
    file.commit();
  }

  const bool is_plain =
      entries.size() == 1 && !request.settings.sgd && request.settings.fractions.empty();
  Comparison result{describe(entries.front()), is_plain ? to_string(entries.front().scores) + "\n"
                                                        : to_text(summary(entries, true))};
  if (request.shows_classes) {
    if (is_plain) result.text = to_text(summary(entries, true));
    result.text.append("\n").append(to_text(class_table(entries)));
  }
  if (const std::string counts = entries.front().scores.counts.words("of the data: ");
      !counts.empty() && (!is_plain || request.shows_classes))
    result.text.append(counts).append("\n");
  std::vector<JsonObject> each;
  each.reserve(entries.size());
  for (const Entry& entry : entries)
    each.push_back(describe(entry).text("checkpoint", entry.backbone.checkpoint));
  if (each.size() > 1) result.json.objects("checkpoints", each);
  return result;
}

}  // namespace passl
