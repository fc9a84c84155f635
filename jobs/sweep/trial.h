#pragma once

#include "jobs/sweep/folder.h"

namespace passl {

/// Takes a trial through a round and scores it, if it has a place in that round and no scores yet.
/// `neighbours` processes, this one included, share the machine's memory. Returns false if a signal
/// stopped it. A failure is recorded in the folder, and thrown on.
bool run_trial(const SweepFolder& folder, int64_t trial, int64_t round, int neighbours);

}  // namespace passl
