#include "jobs/training/summary_json.h"

#include "jobs/output/result_fields.h"
#include "jobs/training/verdict/classifier_result.h"
#include "jobs/training/verdict/verdict_output.h"

namespace passl {
namespace {

/// The closing probes supersede the last validation, whose `knn_top1` used fewer images.
void add_train_scores(Json& json, const TrainScores& scores) {
  for (const auto& [key, value] : scores.start) json["start_" + key] = value;
  if (scores.closing) return add_scores(json, *scores.closing);
  for (const auto& [key, value] : scores.latest) json[key] = value;
}

void add_stages(Json& json, const LayoutSummary& layout) {
  if (layout.stages.empty()) return;
  for (const StageSummary& stage : layout.stages) {
    json["stages"].push_back(Json{{"layers", stage.layers},
                                  {"state_bytes", stage.state_bytes},
                                  {"activation_bytes", stage.activation_bytes}});
  }
  json["idle_share"] = layout.idle_share;
}

void add_layout_options(Json& json, const std::vector<LayoutOption>& options) {
  for (const LayoutOption& option : options) {
    json["layouts"].push_back(Json{{"tensor_ranks", option.tensor_ranks},
                                   {"pipeline_stages", option.stages},
                                   {"replicas", option.replicas},
                                   {"shard_optimizer", option.shards_optimizer},
                                   {"micro_batch_size", option.micro_batch_size},
                                   {"memory_bytes", option.memory_bytes},
                                   {"sent_bytes", option.sent_bytes},
                                   {"idle_share", option.idle_share},
                                   {"fits", option.fits}});
  }
}

}  // namespace

Json json_of(const TrainSummary& summary) {
  Json json{{"steps", summary.steps},
            {"loss", summary.loss},
            {"images_per_s", summary.images_per_s},
            {"output_dir", summary.output_dir},
            {"skipped_steps", summary.skipped_steps},
            {"memory_bytes", summary.layout.memory_bytes},
            {"ranks", summary.layout.ranks},
            {"micro_batch_size", summary.layout.micro_batch_size},
            {"sent_bytes", summary.layout.sent_bytes},
            {"collapsed", summary.has_collapsed}};
  add_counts(json, summary.counts);
  add_train_scores(json, summary.scores);
  if (summary.scores.verdict) add_verdict(json, *summary.scores.verdict);
  if (summary.scores.classifier) json["classifier"] = json_of(*summary.scores.classifier);
  add_stages(json, summary.layout);
  add_layout_options(json, summary.layout.options);
  if (summary.staleness) {
    json["dropped_gradients"] = summary.staleness->dropped_gradients;
    json["max_staleness"] = summary.staleness->max;
    json["mean_staleness"] = summary.staleness->mean;
  }
  return json;
}

}  // namespace passl
