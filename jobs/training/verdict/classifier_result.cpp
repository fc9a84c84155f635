#include "jobs/training/verdict/classifier_result.h"

#include <algorithm>

#include "core/support/files.h"
#include "core/support/text.h"
#include "eval/statistics/intervals.h"
#include "jobs/export/source.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/output/console.h"
#include "jobs/output/result_fields.h"
#include "jobs/output/table.h"
#include "jobs/probing/comparison_output.h"
#include "jobs/report/classification.h"
#include "jobs/report/html.h"
#include "jobs/report/run_report.h"
#include "jobs/training/validation.h"

namespace passl {
namespace {

constexpr int64_t kMostToCalibrateOn = 20'000;
constexpr size_t kMostClassesOnConsole = 30;

Predictions answers_of(const LinearHead& head, const LabelledFeatures& data) {
  Predictions answers{.labels = data.labels};
  for (int64_t row = 0; row < data.features.rows(); ++row) {
    const std::vector<double> probabilities = head.probabilities(data.features.row(row));
    const auto best = std::ranges::max_element(probabilities);
    answers.append({.predicted = {static_cast<int32_t>(best - probabilities.begin())},
                    .confidence = {*best},
                    .probabilities = probabilities});
  }
  return answers;
}

ClassifierScores scores_of(const Predictions& answers, const std::vector<std::string>& names,
                           const Dependence& dependence) {
  ClassifierScores scores{.images = std::ssize(answers.labels),
                          .top1 = accuracy_of(answers.hits(), dependence)};
  const std::vector<double> recalls = answers.per_class(std::ssize(names));
  const std::vector<double> precisions =
      Predictions{.labels = answers.predicted, .predicted = answers.labels}.per_class(
          std::ssize(names));
  for (int32_t c = 0; c < std::ssize(names); ++c)
    scores.classes.push_back(
        {names[c], std::ranges::count(answers.labels, c), precisions[c], recalls[c]});
  return scores;
}

Table class_table(const std::vector<ClassScores>& classes) {
  Table table{{"class", "images", "precision", "recall"}};
  for (const ClassScores& each : classes)
    table.push_back({each.name, std::to_string(each.images), two_decimals(each.precision),
                     two_decimals(each.recall)});
  return table;
}

std::string top1_sentence(const ClassifierScores& scores) {
  return fmt::format("{:.2f}% of {} right (95% interval {})", scores.top1.value,
                     counted(scores.images, "held-out image"), interval_text(scores.top1));
}

void announce_classifier(const ClassifierScores& scores) {
  const bool is_short = scores.classes.size() <= kMostClassesOnConsole;
  console::say(fmt::format("\nthe classifier gets {}\n{}", top1_sentence(scores),
                           is_short ? to_text(class_table(scores.classes)) : ""));
  if (!scores.file.empty())
    console::say(fmt::format(
        "For new images: passl_predict --checkpoint {} --data PATH --output predictions.csv",
        scores.file));
}

/// Returns the file, or "" after a warning.
std::string save_calibrated(const SavedBackbone& model, const Classifier& classifier,
                            const RunFolder& folder) try {
  const std::filesystem::path path = folder.classifier();
  if (is_there(path) && !Checkpoint(path).has(kClassifierSourceKey))
    fail("{} is someone else's. Move it away, and --resume", path.string());
  ExportSource(model).save(path, classifier, {{kClassifierSourceKey, model.checksum()}});
  return path;
} catch (const std::runtime_error& error) {
  console::warn(fmt::format("the calibrated classifier is not saved: {}", error.what()));
  return "";
}

}  // namespace

std::optional<ClassifierScores> finish_classifier(const RunSetup& setup,
                                                  const ProbeData& data) try {
  const LabelledData val = at_most(
      kMostToCalibrateOn, keep_unseen(data, separation_for(setup.recipe), single_process()).val);
  FeatureExtractor extractor(
      {.checkpoint = setup.folder->state(), .device = setup.recipe.device.name});
  Classifier classifier = classifier_in(*extractor.saved().checkpoint(), extractor.feature_count())
                              .value_or(Classifier{});
  LabelledFeatures features{{extractor.feature_count()}, {}};
  std::vector<int64_t> samples;
  extractor.extract(*val.images, [&](int64_t sample, std::span<const float> row) {
    features.features.append(row);
    features.labels.push_back(val.labels[samples.emplace_back(sample)]);
  });
  if (samples.empty()) reject("it can read none of the validation images.");
  classifier.head.calibrate(answers_of(classifier.head, features));
  classifier.is_calibrated = true;

  const Predictions answers = answers_of(classifier.head, features);
  const std::vector<std::string>& names = classifier.class_names;
  ClassifierScores scores = scores_of(answers, names, {.groups = values_at(val.groups, samples)});
  scores.file = save_calibrated(extractor.saved(), classifier, *setup.folder);
  announce_classifier(scores);
  const auto picture = [&](size_t i) {
    return picture_as_seen(*val.images, samples[i], extractor.card().preprocess);
  };
  fill_report_slot(
      setup.folder->report(), kClassifierSlot,
      html::section(
          "Classes",
          fmt::format(
              "The classifier gets {}. Precision is how often it is right when it names a class, "
              "and recall is how much of the class it finds.",
              top1_sentence(scores)),
          html::table(class_table(scores.classes))) +
          html::section("Confusions", "Each row is a true class, with what it was taken for.",
                        confusions_table(answers, names)) +
          html::section("Worst errors",
                        "The wrong answers of which it was surest. Look here for wrong labels.",
                        worst_errors(answers, names, picture)));
  return scores;
} catch (const InputError& error) {
  console::warn(fmt::format("the classifier is not calibrated, because {}", error.what()));
  return std::nullopt;
}

Json json_of(const ClassifierScores& scores) {
  Json classes = Json::array();
  for (const ClassScores& each : scores.classes)
    classes.push_back({{"name", each.name},
                       {"images", each.images},
                       {"precision", each.precision},
                       {"recall", each.recall}});
  return {{"file", scores.file},
          {"images", scores.images},
          {"top1", scores.top1.value},
          {"top1_interval", interval_json(scores.top1)},
          {"classes", classes}};
}

}  // namespace passl
