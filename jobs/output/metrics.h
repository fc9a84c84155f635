#pragma once

#include <map>
#include <string>

/// Named figures, as training and evaluation report them.
namespace passl {

/// Each key is the name of a field in metrics.jsonl or in a JSON result.
using Metrics = std::map<std::string, double>;

}  // namespace passl
