#pragma once

#include <optional>
#include <string>

#include "eval/probes/knn.h"
#include "jobs/inference/feature_extractor.h"
#include "jobs/probing/overlap.h"
#include "jobs/probing/sgd_protocol.h"

namespace passl {

struct ProbeSettings {
  KnnSettings knn{};
  std::vector<double> fractions{};  // of the training labels, to probe with as well
  int64_t repeats = 5;              // draws of each
  uint64_t seed = 0;
  std::optional<SgdSettings> sgd{};
  size_t memory_bytes = 0;  // for a rank's features; 0 for a quarter of its share
};

/// Over several draws.
struct Estimate {
  double mean = 0;
  double deviation = 0;  // of one draw; not a number if there was only one
};

struct FewLabelScores {
  double fraction = 1;
  int64_t train_images = 0;
  Estimate linear_top1{};
  Estimate knn_top1{};
};

/// Accuracies are in percent, on the validation set.
struct ProbeScores {
  double linear_top1 = 0;
  double linear_top5 = 0;
  double knn_top1 = 0;
  double penalty = 0;
  int64_t train_images = 0;
  int64_t val_images = 0;

  Verdicts linear{};
  Verdicts knn{};
  std::vector<int64_t> val_samples{};  // the image of each verdict
  std::vector<FewLabelScores> few_labels{};
  std::optional<SgdScores> sgd{};
  int64_t knn_neighbours = 0;
  int64_t classes = 0;
  DataCounts counts{};
};

ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data, KnnSettings knn = {});
/// The sides of `data` must have been separated. All ranks must call it, and all get the scores.
ProbeScores probe(const BackboneRequest& backbone, const ProbeData& data,
                  const ProbeSettings& settings, ProcessGroup& process_group);

/// The part of that which needs only features.
ProbeScores probe_features(Backend& backend, const Examples& train, const Examples& val,
                           int64_t classes, const ProbeSettings& settings,
                           ProcessGroup& process_group);
/// What a rank may keep of features in memory.
size_t feature_budget(const ProbeSettings& settings, const ProcessGroup& process_group);

/// For people, on one line.
std::string to_string(const ProbeScores& scores);

}  // namespace passl
