#include "recipe/passl/translation.h"

#include <algorithm>
#include <charconv>

#include "recipe/yaml.h"

namespace passl {

Translation::Translation(std::string origin, const std::vector<Override>& overrides)
    : origin_(std::move(origin)) {
  for (const Override& change : overrides) {
    // A deeper path may reach into a list that the translation has yet to write.
    if (std::ranges::count(change.path, '.') < 2) apply(change, overridden_);
  }
}

double Translation::overridden_or(std::string_view path, double value) const {
  if (const Setting* given = overridden(path))
    std::from_chars(given->value.data(), given->value.data() + given->value.size(), value);
  return value;
}

void Translation::set_yaml(const std::string& path, const std::string& yaml) {
  apply({path, parse_yaml(yaml, origin_, false)}, ours_);
}

void Translation::set_text(const std::string& path, const std::string& text) {
  apply(text_override(path, text, origin_), ours_);
}

void Translation::record_departure(const std::string& text) {
  if (std::ranges::count(departures_, text) == 0) departures_.push_back(text);
}

void ignore_keys(Options& options, std::initializer_list<const char*> keys,
                 const std::string& reason) {
  for (const char* key : keys) options.unused(key, reason);
}

double required_number(Options& options, const char* key, Range range) {
  if (!options.is_set(key)) options.refuse(key, "PASSL needs it. Give it a number");
  return options.number(key, range, {0});
}

int64_t required_count(Options& options, const char* key) {
  required_number(options, key, kPositive);
  return options.integer(key, {1, 1e9}, {1});
}

}  // namespace passl
