#pragma once

#include "jobs/output/json.h"
#include "jobs/probing/probe_data.h"
#include "jobs/train.h"
#include "jobs/training/setup/run_setup.h"

/// Ends a run that has trained a classifier.
namespace passl {

/// Calibrates the run's last classifier on the validation images, saves it, and shows its scores
/// for each class on the console and in the report. The run is saved by now, so a fault is only a
/// warning, after which there is no result.
std::optional<ClassifierScores> finish_classifier(const RunSetup& setup, const ProbeData& data);

Json json_of(const ClassifierScores& scores);

}  // namespace passl
