#pragma once

#include "jobs/output/json.h"
#include "jobs/sweep/standings.h"

namespace passl {

struct SweepResults {
  JsonObject json;
  std::string text;  // a table, best first
  bool has_winner = false;
};

/// Those that are numbers or flags, as such.
JsonObject values_as_json(const SweepPlan& plan, size_t trial);

/// Writes results.csv, results.json, best.yaml and report.html, from whatever scores there are.
SweepResults publish_results(const SweepPlan& plan, const SweepFolder& folder);

}  // namespace passl
