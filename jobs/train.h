#pragma once

#include <limits>
#include <optional>
#include <string>

#include "jobs/probe.h"
#include "jobs/run_setup.h"

namespace passl {

struct TrainSummary {
  Setting recipe;           // resolved
  size_t memory_bytes = 0;  // of state and activations
  std::string output_dir;
  int64_t steps = 0;  // that the saved state has taken, earlier runs included
  double loss = std::numeric_limits<double>::quiet_NaN();  // of the last of them
  double images_per_s = 0;
  int64_t unreadable_images = 0;
  int64_t skipped_steps = 0;
  bool interrupted = false;             // by a signal, after saving
  std::optional<ProbeScores> scores{};  // if the recipe has data.val
};

/// Trains, or for a dry run only plans. Throws InputError before it changes anything.
TrainSummary train(const TrainRequest& request);

}  // namespace passl
