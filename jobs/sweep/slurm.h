#pragma once

#include "jobs/sweep/folder.h"

/// Writes the scripts that run a sweep's trials under Slurm.
namespace passl {

/// Writes trial.sbatch, a job array with a task for each trial, and submit.sh, which submits it for
/// each round. Returns the path of submit.sh.
std::filesystem::path write_slurm_scripts(const SweepPlan& plan, const SweepFolder& folder,
                                          const std::string& program, bool uses_gpus);

}  // namespace passl
