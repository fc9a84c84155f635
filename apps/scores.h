#pragma once

#include "jobs/json.h"
#include "jobs/probe.h"

namespace passl {

inline void add_scores(JsonObject& json, const ProbeScores& scores) {
  json.number("linear_top1", scores.linear_top1)
      .number("linear_top5", scores.linear_top5)
      .number("knn_top1", scores.knn_top1);
}

}  // namespace passl
