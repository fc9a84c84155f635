#pragma once

#include "jobs/output/table.h"
#include "jobs/sweep/standings.h"

/// Draws a sweep's report.html: the table of trials, the score against each key, and curves.
namespace passl {

/// Returns the page. Each row of `table` begins with a trial's name. `counts` has the number of
/// trials with each status.
std::string sweep_page(const SweepPlan& plan, const SweepFolder& folder,
                       const std::vector<Standing>& standings, const Table& table,
                       const std::map<std::string, int64_t>& counts);

}  // namespace passl
