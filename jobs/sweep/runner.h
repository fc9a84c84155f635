#pragma once

#include "core/runtime/device_settings.h"
#include "jobs/sweep/folder.h"

namespace passl {

/// What one of the trials that run at once may use.
struct Slot {
  std::vector<int> cores;
  std::string gpu;  // for CUDA_VISIBLE_DEVICES; empty to leave that alone
};

/// Equal shares of `cores`, and a GPU each in turn. `visible` is CUDA_VISIBLE_DEVICES, if it is
/// set.
std::vector<Slot> share_out(int64_t jobs, const std::vector<int>& cores,
                            const std::vector<Gpu>& gpus, const std::string& visible);

/// Runs every trial that is due, each as a process of `program`, which is passl_sweep. With no
/// `jobs`, it is one for each GPU, or else for each core, up to eight. Returns false if a signal
/// stopped it.
bool run_trials(const SweepPlan& plan, const SweepFolder& folder, const std::string& program,
                std::optional<int64_t> jobs, const std::vector<Gpu>& gpus);

}  // namespace passl
