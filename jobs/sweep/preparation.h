#pragma once

#include "core/runtime/device_settings.h"
#include "jobs/sweep/folder.h"

namespace passl {

/// A sweep whose every trial has been checked. Making one changes nothing on disk.
struct PreparedSweep {
  SweepPlan plan;
  std::vector<Setting> recipes;  // each with all its layers, and its `auto`s still open
  std::vector<Gpu> gpus;         // none if no trial uses one
  bool names_gpus = false;       // whether any trial's device is cuda:N
};

/// Trials that `folder` holds already keep their numbers, and must not have changed. If they
/// `run_elsewhere`, this machine needs no GPU.
PreparedSweep prepare_sweep(const Sweep& sweep, const SweepFolder& folder, bool run_elsewhere);

}  // namespace passl
