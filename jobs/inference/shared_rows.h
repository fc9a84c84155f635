#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "jobs/embed.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/predict.h"

/// Lets several ranks make a file with a row for each image, as one rank would have made it.
namespace passl {

/// These run a request as one of several ranks, all of which must call them. Rank 0 writes the
/// files, and only its summary is complete.
EmbedSummary embed(const EmbedRequest& request, ProcessGroup& process_group);
PredictSummary predict(const PredictRequest& request, ProcessGroup& process_group);

/// Refuses ranks that have opened different images or weights. All ranks must call it.
void require_same_inputs(const FeatureExtractor& extractor, const Dataset& dataset);

struct RowHandlers {
  /// Turns an image's features into its row, on the rank that encoded it.
  std::function<std::string(int64_t sample, std::span<const float> features)> make;
  /// Gets every row on rank 0, in the dataset's order.
  std::function<void(int64_t sample, std::string_view row)> write;
};

/// Acts like `extract_checked`. The ranks take batches in turn, so none holds more than two batches
/// of rows, and only rank 0 needs the output's folder. All ranks must call it.
DataCounts extract_rows(FeatureExtractor& extractor, const Dataset& dataset,
                        const RowHandlers& rows);

}  // namespace passl
