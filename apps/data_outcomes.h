#pragma once

#include "apps/command.h"
#include "jobs/data_tools.h"
#include "jobs/explore.h"

/// What each command of passl_data prints, for people and as JSON.
namespace passl {

Outcome outcome_of(const CheckReport& report);
Outcome outcome_of(const ExploreSummary& summary);
Outcome outcome_of(const TileReport& report, const std::string& output);
Outcome outcome_of(const PackReport& report, const std::string& output);
Outcome outcome_of(const BenchReport& report);

}  // namespace passl
