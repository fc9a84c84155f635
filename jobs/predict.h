#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "jobs/datasets/data_counts.h"
#include "jobs/inference/backbone_request.h"

/// The public C++ interface to what `passl_predict` does: it gives each image a label and a
/// confidence. This header is installed, so it declares only plain data.
namespace passl {

struct PredictRequest {
  BackboneRequest backbone{};       // whose checkpoint must have a classifier
  std::string data{};               // one or more paths, separated by newlines
  std::string output{};             // a CSV file
  bool with_probabilities = false;  // add a column for each class
};

struct PredictSummary {
  int64_t images = 0;
  std::string output{};
  /// Every class of the model, with the number of images that were given it.
  std::vector<std::pair<std::string, int64_t>> classes{};
  bool is_calibrated = false;
  DataCounts counts{};
};

/// Throws InputError (core/support/error.h) if the request or the data is refused. The file appears
/// only when it is complete.
PredictSummary predict(const PredictRequest& request);

}  // namespace passl
