#include "recipe/passl/translation.h"

#include <algorithm>
#include <charconv>

#include "core/support/text.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

double number_or(const Setting* given, double value) {
  if (given != nullptr)
    std::from_chars(given->value.data(), given->value.data() + given->value.size(), value);
  return value;
}

}  // namespace

Translation::Translation(std::string name, Setting file, const std::vector<Override>& overrides)
    : name_(std::move(name)), origin_(name_ + ", translated"), written_(std::move(file)) {
  for (const Override& change : overrides) {
    // A deeper path may reach into a list that the translation has yet to write.
    if (std::ranges::count(change.path, '.') < 2) apply(change, overridden_);
  }
}

double Translation::overridden_or(std::string_view path, double value) const {
  return number_or(overridden(path), value);
}

double Translation::written_or(std::string_view path, double value) const {
  return number_or(written_.find(path), value);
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

void check_input(Options& layer, const char* key, int64_t inputs, Translation& out) {
  if (layer.integer(key, kCount, {inputs}) != inputs)
    out.add_departure("{} is {}, to fit the layer before", key, inputs);
}

std::string list_of(const std::vector<double>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const double number : numbers) texts.push_back(fmt::format("{:.12g}", number));
  return fmt::format("[{}]", join(texts));
}

std::string list_of_maps(const std::vector<std::string>& items) {
  return items.empty() ? "[]" : fmt::format("[{{{}}}]", join(items, "}, {"));
}

}  // namespace passl
