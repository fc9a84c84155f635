#pragma once

#include "jobs/output/json.h"
#include "jobs/probing/probe.h"

/// The job of passl_probe: one or more checkpoints, scored on the same images.
namespace passl {

struct ComparisonRequest {
  std::vector<std::string> checkpoints;
  BackboneRequest backbone{};   // all but its checkpoint
  bool with_untrained = false;  // adds the weights that the first run began with
  std::string train{};
  std::string val{};
  double holdout = 0.2;  // of `train`, if there is no `val`
  ProbeSettings settings{};
  bool shows_classes = false;
  // CSV files to write.
  std::string table_path{};
  std::string confusion_path{};
  std::string predictions_path{};
};

struct Comparison {
  JsonObject json;
  std::string text;
};

/// All ranks must call it. The first writes the files.
Comparison compare_checkpoints(const ComparisonRequest& request, ProcessGroup& process_group);

/// `linear_top1`, `linear_top5`, `knn_top1` and `majority_top1`.
void add_scores(JsonObject& json, const ProbeScores& scores);

}  // namespace passl
