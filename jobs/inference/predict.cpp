// Implements jobs/predict.h: streams each image's label and confidence into a CSV file.

#include "jobs/predict.h"

#include <algorithm>

#include "core/support/files.h"
#include "jobs/inference/classifier.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/output/outputs.h"
#include "jobs/output/table.h"

namespace passl {

PredictSummary predict(const PredictRequest& request) {
  const SavedBackbone saved(request.backbone);
  const Classifier classifier = required_classifier(saved);
  const auto dataset = open_dataset(request.data, saved.decoding());
  const std::filesystem::path path = claim_output(request.output, OutputKind::labels);
  refuse_if_input(path, request.data, *dataset);
  FeatureExtractor extractor(saved);

  PredictSummary summary{.output = path, .is_calibrated = classifier.is_calibrated};
  std::vector<std::string> header{"path", "label", "confidence"};
  for (const std::string& name : classifier.class_names) {
    summary.classes.emplace_back(name, 0);
    if (request.with_probabilities) header.push_back("p_" + name);
  }
  AtomicFile file(path, FileLock::give_up);
  file.write(csv_line(header));
  const auto text_of = [](double probability) { return fmt::format("{:.6f}", probability); };
  summary.counts =
      extractor.extract_checked(*dataset, [&](int64_t sample, std::span<const float> features) {
        const std::vector<double> probabilities = classifier.head.probabilities(features);
        const auto best = std::ranges::max_element(probabilities);
        auto& [label, images] = summary.classes[best - probabilities.begin()];
        std::vector<std::string> cells{dataset->name(sample), label, text_of(*best)};
        if (request.with_probabilities)
          std::ranges::transform(probabilities, std::back_inserter(cells), text_of);
        file.write(csv_line(cells));
        ++images;
        ++summary.images;
      });
  file.commit();
  return summary;
}

}  // namespace passl
