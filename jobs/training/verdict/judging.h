#pragma once

#include "jobs/probing/probe_data.h"
#include "jobs/train.h"
#include "jobs/training/setup/run_setup.h"

/// Ends a run by comparing its saved backbones with its start and its teacher.
namespace passl {

/// Probes each of them on the same images, fills in `closing` and `verdict`, and puts the verdict
/// on the console and in the report. The run is saved by now, so a fault in the data costs only the
/// scores.
void judge_run(const RunSetup& setup, const ProbeData& data, TrainScores& scores);

}  // namespace passl
