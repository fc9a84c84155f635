#pragma once

#include <map>
#include <string>

namespace passl {

/// Figures for metrics.jsonl or a result, by their JSON keys.
using Metrics = std::map<std::string, double>;

}  // namespace passl
