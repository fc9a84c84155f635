#pragma once

#include "recipe/passl/translation.h"

/// Turns the ways in which PASSL selects parameters by their names into the patterns of our
/// `optimizer.exempt` and `optimizer.groups`. Within a backbone, its names are the same as ours.
namespace passl {

/// Returns the patterns for the trained parameters whose names in PASSL begin with `start`.
std::vector<std::string> patterns_from(const std::string& start, const Translation& out);

/// Formats patterns as a YAML list.
std::string list_of_patterns(const std::vector<std::string>& patterns);

/// Sets `optimizer.exempt` from `key`, a list of texts that may lie anywhere in a name.
void translate_exemptions(Options& optimizer, const char* key, Translation& out);

/// Sets `optimizer.groups` from the key `layer_decay`, and returns whether there is such a decay.
bool translate_layer_decay(Options& optimizer, Translation& out);

}  // namespace passl
