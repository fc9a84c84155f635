// Implements jobs/predict.h: streams each image's label and confidence into a CSV file.

#include "jobs/predict.h"

#include <algorithm>

#include "core/support/files.h"
#include "jobs/inference/classifier.h"
#include "jobs/inference/shared_rows.h"
#include "jobs/launch/failures.h"
#include "jobs/output/outputs.h"
#include "jobs/output/table.h"

namespace passl {
namespace {

/// Returns the number of an image's class, a space, and the image's line of the file.
std::string labelled_row(const Classifier& classifier, const std::string& name,
                         std::span<const float> features, bool with_probabilities) {
  const auto text_of = [](double probability) { return fmt::format("{:.6f}", probability); };
  const std::vector<double> probabilities = classifier.head.probabilities(features);
  const auto best = std::ranges::max_element(probabilities) - probabilities.begin();
  std::vector<std::string> cells{name, classifier.class_names[best], text_of(probabilities[best])};
  if (with_probabilities) std::ranges::transform(probabilities, std::back_inserter(cells), text_of);
  return fmt::format("{} {}", best, csv_line(cells));
}

PredictSummary write_labels(const PredictRequest& request, ProcessGroup& process_group) {
  Classifier classifier;
  std::shared_ptr<const Dataset> dataset;
  std::unique_ptr<FeatureExtractor> extractor;
  std::unique_ptr<AtomicFile> file;
  PredictSummary summary;
  process_group.run_and_share_errors("the reading of the model and the data", [&] {
    const SavedBackbone saved(request.backbone);
    classifier = required_classifier(saved);
    dataset = open_dataset(request.data, saved.decoding());
    if (process_group.is_rank_zero()) {
      summary.output = claim_output(request.output, OutputKind::labels);
      refuse_if_input(summary.output, request.data, *dataset);
      file = std::make_unique<AtomicFile>(summary.output, FileLock::give_up);
    }
    extractor = std::make_unique<FeatureExtractor>(saved, process_group);
  });
  require_same_inputs(*extractor, *dataset);

  summary.is_calibrated = classifier.is_calibrated;
  std::vector<std::string> header{"path", "label", "confidence"};
  for (const std::string& name : classifier.class_names) {
    summary.classes.emplace_back(name, 0);
    if (request.with_probabilities) header.push_back("p_" + name);
  }
  if (file) file->write(csv_line(header));
  const auto make = [&](int64_t sample, std::span<const float> features) {
    return labelled_row(classifier, dataset->name(sample), features, request.with_probabilities);
  };
  const auto write = [&](int64_t /*sample*/, std::string_view row) {
    const size_t space = row.find(' ');
    ++summary.classes.at(std::stoul(std::string(row.substr(0, space)))).second;
    ++summary.images;
    file->write(row.substr(space + 1));
  };
  summary.counts = extract_rows(*extractor, *dataset, {make, write});
  if (!file) return summary;
  claim_output(request.output, OutputKind::labels);  // in case a file has appeared meanwhile
  file->commit();
  return summary;
}

}  // namespace

PredictSummary predict(const PredictRequest& request) { return predict(request, single_process()); }

PredictSummary predict(const PredictRequest& request, ProcessGroup& process_group) {
  PredictSummary summary;
  or_abandon(process_group, [&] { summary = write_labels(request, process_group); });
  return summary;
}

}  // namespace passl
