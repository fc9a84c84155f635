#pragma once

#include "jobs/training/setup/memory_fit.h"
#include "jobs/training/setup/run_setup.h"

namespace passl {

/// Those whose keys begin with `prefix`.
void announce_decisions(const std::vector<Decision>& decisions, std::string_view prefix = "");

/// Says what a run is about to do, and why each `auto` is what it is.
void announce(const RunSetup& setup, const FittedTrainer& fitted, const Backend& backend);

/// For instance "layer3.1 to layer4.2 and the heads".
std::string layers_of(const Stages& stages, int stage, const Backbone& backbone);

}  // namespace passl
