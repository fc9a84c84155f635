#include "jobs/output/result_fields.h"

namespace passl {

void add_counts(Json& json, const DataCounts& counts) {
  for (const auto& [key, count] : counts.all()) json[key] = count;
}

void add_scores(Json& json, const ProbeScores& scores) {
  json["linear_top1"] = scores.linear.top1();
  json["linear_top5"] = scores.linear.top5();
  json["knn_top1"] = scores.knn.top1();
  json["majority_top1"] = scores.linear.majority();
}

Json interval_json(const Score& score) { return Json::array({score.low, score.high}); }

Json difference_json(const Score& difference) {
  return {{"difference", difference.value},
          {"interval", interval_json(difference)},
          {"verdict", verdict_of(difference)}};
}

}  // namespace passl
