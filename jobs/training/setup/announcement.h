#pragma once

#include "jobs/training/layout/memory_fit.h"
#include "jobs/training/setup/run_setup.h"

/// The lines that a run prints before its first step. A dry run prints the same.
namespace passl {

/// Prints the decisions whose keys begin with `prefix`. A value that was `auto` gets a plain line,
/// and one that overrules the user gets a warning.
void announce_decisions(const std::vector<Decision>& decisions, std::string_view prefix = "");

/// Says what a run is about to do, and why each `auto` is what it is.
void announce(const RunSetup& setup, const FittedPlan& fitted, const Backend& backend);

/// Names a pipeline stage's layers, as in "layer3.1 to layer4.2 and the heads".
std::string layers_of(const Stages& stages, int stage, const Backbone& backbone);

}  // namespace passl
