#pragma once

#include "jobs/output/table.h"
#include "jobs/sweep/standings.h"

namespace passl {

/// A sweep's report.html. Each row of `table` begins with a trial's name. `counts` is by status.
std::string sweep_page(const SweepPlan& plan, const SweepFolder& folder,
                       const std::vector<Standing>& standings, const Table& table,
                       const std::map<std::string, int64_t>& counts);

}  // namespace passl
