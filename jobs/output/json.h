#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "core/settings/setting.h"
#include "jobs/output/metrics.h"

/// The JSON type of results and logs, and its conversions to and from recipe settings.
namespace passl {

/// A JSON value whose keys stay in the order in which they were set.
using Json = nlohmann::ordered_json;

/// Writes `value` on one line. Numbers keep every digit, and those that are not finite become null.
/// Bytes that are not UTF-8, as in some file names, become U+FFFD.
std::string json_line(const Json& value);

/// Converts a resolved recipe, or a part of one. Keys that the recipe does not use are left out.
Json json_of(const Setting& setting);

/// Parses `text` into settings, which `Options` can then validate. The result is null if `text` is
/// not JSON.
Setting parse_json(const std::string& text);

/// Returns the numeric fields of the JSON object in `line`, or none if it holds no JSON object.
Metrics number_fields(const std::string& line);

}  // namespace passl
