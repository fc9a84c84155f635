#include "weights/public/config_file.h"

#include <cmath>

#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {

ConfigFile::ConfigFile(const std::filesystem::path& path) : path_(path) {
  // Copying a deeply nested value would overflow the stack.
  constexpr int kDeepest = 32;
  const auto is_shallow = [&](int depth, nlohmann::json::parse_event_t /*event*/,
                              const nlohmann::json& /*value*/) {
    if (depth > kDeepest) reject("{} is nested too deeply to be a model's.", path.string());
    return true;
  };
  object_ = nlohmann::json::parse(read_file(path), is_shallow, /*allow_exceptions=*/false);
  if (!object_.is_object())
    reject("{} is not a valid JSON object. Mend it, or download it again.", path.string());
}

std::vector<std::string> ConfigFile::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : object_.items()) {
    if (!item.value().is_null()) keys.push_back(item.key());
  }
  return keys;
}

const nlohmann::json& ConfigFile::value(const std::string& key) const {
  static const nlohmann::json kLeftOut;
  const auto found = object_.find(key);
  return found == object_.end() ? kLeftOut : *found;
}

ConfigFile ConfigFile::section(const std::string& key) const {
  if (has(key) && !value(key).is_object()) refuse(key, "it must be an object");
  ConfigFile section = *this;
  section.prefix_ += key + ".";
  section.object_ = has(key) ? value(key) : nlohmann::json::object();
  return section;
}

int64_t ConfigFile::as_integer(const std::string& key, const nlohmann::json& item) const {
  constexpr double kLargest = 1e6;
  const double number = item.is_number() ? item.get<double>() : -1;
  if (number < 0 || number > kLargest || number != std::floor(number))
    refuse(key, "only whole numbers from 0 to a million are allowed there");
  return static_cast<int64_t>(number);
}

int64_t ConfigFile::integer(const std::string& key, int64_t fallback) const {
  return has(key) ? as_integer(key, value(key)) : fallback;
}

double ConfigFile::number(const std::string& key, double fallback) const {
  if (!has(key)) return fallback;
  if (!value(key).is_number()) refuse(key, "it must be a number");
  return value(key).get<double>();
}

bool ConfigFile::flag(const std::string& key, bool fallback) const {
  if (!has(key)) return fallback;
  if (!value(key).is_boolean()) refuse(key, "it must be true or false");
  return value(key).get<bool>();
}

std::string ConfigFile::text(const std::string& key, const std::string& fallback) const {
  if (!has(key)) return fallback;
  if (!value(key).is_string()) refuse(key, "it must be a string");
  return value(key).get<std::string>();
}

std::vector<double> ConfigFile::numbers(const std::string& key,
                                        std::vector<double> fallback) const {
  if (!has(key)) return fallback;
  if (!value(key).is_array()) return {number(key, 0)};
  std::vector<double> numbers;
  for (const nlohmann::json& item : value(key)) {
    if (!item.is_number()) refuse(key, "it must be a list of numbers");
    numbers.push_back(item.get<double>());
  }
  return numbers;
}

std::vector<int64_t> ConfigFile::integers(const std::string& key,
                                          std::vector<int64_t> fallback) const {
  if (!has(key)) return fallback;
  const nlohmann::json& given = value(key);
  if (given.is_array() && given.size() != fallback.size())
    refuse(key, fmt::format("only a list of {} is supported", fallback.size()));
  for (size_t i = 0; i < fallback.size(); ++i)
    fallback[i] = as_integer(key, given.is_array() ? given[i] : given);
  return fallback;
}

void ConfigFile::expect(const std::string& key, const nlohmann::json& supported) const {
  if (has(key) && value(key) != supported)
    refuse(key, fmt::format("only {} is supported. Name another model", supported.dump()));
}

void ConfigFile::refuse(const std::string& key, std::string_view problem) const {
  constexpr size_t kLongest = 100;
  std::string shown = has(key) ? value(key).dump(-1, ' ', /*ensure_ascii=*/true) : "left out";
  if (shown.size() > kLongest) shown = shown.substr(0, kLongest) + "...";
  reject("{}: {}{} is {}, but {}.", path_.string(), prefix_, key, shown, problem);
}

}  // namespace passl
