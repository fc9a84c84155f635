#pragma once

#include <cstdint>

#include "core/runtime/device_settings.h"
#include "jobs/sweep/folder.h"

/// Checks every trial of a sweep against its data before any of them runs.
namespace passl {

struct PreparedSweep {
  SweepPlan plan{};
  /// Each trial's recipe, merged with its base and overrides, but with `auto` values unresolved.
  std::vector<Setting> recipes{};
  std::vector<Gpu> gpus{};  // empty if no trial uses a GPU
  bool names_gpus = false;  // whether any trial's device is cuda:N
};

/// Where the trials will run. For a cluster, this machine needs no GPU.
enum class TrialHost : uint8_t { this_machine, cluster };

/// Changes nothing on disk. Trials that `folder` already holds keep their numbers, and are refused
/// if they have changed.
PreparedSweep prepare_sweep(const Sweep& sweep, const SweepFolder& folder, TrialHost host);

}  // namespace passl
