#pragma once

#include "jobs/output/json.h"
#include "jobs/sweep/standings.h"

/// Builds a sweep's tables from the scores in its folder.
namespace passl {

struct SweepResults {
  Json json{};
  std::string text{};       // a table, best first
  bool has_winner = false;  // whether the best trial has run to its end
};

/// Returns a trial's values by key. A value that is valid JSON, such as a number, keeps its type,
/// and any other becomes a string.
Json values_as_json(const SweepPlan& plan, size_t trial);

/// Writes results.csv, results.json, best.yaml and report.html, from the scores so far.
SweepResults publish_results(const SweepPlan& plan, const SweepFolder& folder);

}  // namespace passl
