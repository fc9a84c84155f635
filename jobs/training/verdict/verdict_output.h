#pragma once

#include <filesystem>
#include <string>

#include "jobs/output/json.h"
#include "jobs/train.h"

/// Formats a run's verdict for the console, for `--json` and for the report.
namespace passl {

std::string to_text(const Verdict& verdict);

void add_verdict(Json& json, const Verdict& verdict);

/// Puts the verdict at the top of a run's report.html, if the run wrote one. A failure to write is
/// only a warning.
void add_to_report(const Verdict& verdict, const std::filesystem::path& report);

}  // namespace passl
