#pragma once

#include "jobs/sweep/results.h"

/// The job of `passl_sweep`: trains many recipes, and compares them (docs/sweeps.md).
namespace passl {

struct SweepRequest {
  std::string config;
  std::string output;
  std::string program;  // the path of passl_sweep, which is started again for each trial
  std::vector<std::string> overrides{};
  std::string data{};
  std::optional<int64_t> jobs{};
  bool dry_run = false;
  bool for_slurm = false;
};

struct SweepSummary {
  Json json{};
  std::string text{};
  bool interrupted = false;  // a signal stopped the sweep, and the trials have saved
  bool has_failed = false;   // no trial reached its end
};

/// A mistake in the request throws InputError before anything on disk is changed.
SweepSummary sweep(const SweepRequest& request);

}  // namespace passl
