#pragma once

#include "jobs/sweep/folder.h"

/// The work of one trial's process, which `passl_sweep --trial` runs.
namespace passl {

/// Trains a trial to the end of a round and scores it, if it is due in that round. The machine's
/// memory is shared among `processes_on_node` trials, this one included. Returns false if a signal
/// stopped the trial. A failure is recorded in the folder and then rethrown. A round is refused
/// until each trial of the earlier ones has its scores or a failure.
bool run_trial(const SweepFolder& folder, int64_t trial, int64_t round, int processes_on_node);

/// Records that a trial has failed in a round, if it is due in that round. A trial that was killed
/// cannot do so itself.
void fail_trial(const SweepFolder& folder, int64_t trial, int64_t round, const std::string& reason);

}  // namespace passl
