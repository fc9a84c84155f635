#pragma once

#include <limits>
#include <optional>
#include <string>

#include "jobs/output/json.h"
#include "jobs/output/metrics.h"
#include "jobs/probing/probe.h"
#include "jobs/training/setup/run_setup.h"

namespace passl {

struct TrainSummary {
  Setting recipe;           // resolved
  size_t memory_bytes = 0;  // of state and activations
  std::string output_dir;
  int64_t steps = 0;  // that the saved state has taken, earlier runs included
  double loss = std::numeric_limits<double>::quiet_NaN();  // of the last of them
  double images_per_s = 0;
  DataCounts counts{0, 0, {}};
  int64_t skipped_steps = 0;
  bool interrupted = false;             // by a signal, after saving
  std::optional<ProbeScores> scores{};  // if the recipe has data.val
  int ranks = 1;
  int64_t micro_batch_size = 0;  // the first rank's, as are memory_bytes and sent_bytes
  size_t sent_bytes = 0;         // to other ranks, in a step
  Metrics validation{};          // the latest
  Metrics start_validation{};    // of step 0
  bool has_collapsed = false;
  std::vector<JsonObject> stages{};  // of a pipeline: each one's layers and memory
  double idle_share = 0;             // that those are expected to have
  Metrics staleness{};               // with an asynchronous server
};

/// Trains, or for a dry run only plans. Throws InputError before it changes anything.
TrainSummary train(const TrainRequest& request);
/// The same as one of several ranks, which must all call it. Only the first has speed and scores.
TrainSummary train(const TrainRequest& request, ProcessGroup& process_group);

/// What `passl_train --json` prints; for a dry run, with the recipe.
JsonObject to_json(const TrainSummary& summary, bool with_recipe);

}  // namespace passl
