#pragma once

#include "core/runtime/device_settings.h"
#include "jobs/sweep/folder.h"

/// Runs a sweep's trials on this machine, several at once, each in a process of its own.
namespace passl {

/// The cores and the GPU of one of the trials that run at the same time.
struct Slot {
  std::vector<int> cores;
  std::string gpu;  // the trial's CUDA_VISIBLE_DEVICES; if it is empty, the variable is inherited
};

/// Makes `jobs` slots with equal shares of `cores`, and deals out the GPUs in turn. `visible` is
/// this process's CUDA_VISIBLE_DEVICES, or empty if that is not set.
std::vector<Slot> make_slots(int64_t jobs, const std::vector<int>& cores,
                             const std::vector<Gpu>& gpus, const std::string& visible);

/// Runs every trial that is due, each as a process of `program`, which is passl_sweep. `jobs`
/// trials run at once: by default one for each GPU or, without GPUs, one for each core up to eight.
/// Returns false if a signal stopped the sweep.
bool run_trials(const SweepPlan& plan, const SweepFolder& folder, const std::string& program,
                std::optional<int64_t> jobs, const std::vector<Gpu>& gpus);

}  // namespace passl
