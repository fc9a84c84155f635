// Typed reading of the JSON files that describe a public model. Every refusal names the file, the
// key and its value.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace passl {

/// One JSON object of such a file. A null value counts as left out.
class ConfigFile {
 public:
  /// Refuses a file that does not hold a JSON object.
  explicit ConfigFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::vector<std::string> keys() const;
  bool has(const std::string& key) const { return !value(key).is_null(); }
  /// Returns null for a key that is left out.
  const nlohmann::json& value(const std::string& key) const;
  /// Returns the object under a key, which is empty if the key is left out.
  ConfigFile section(const std::string& key) const;

  /// Reads a whole number from 0 to a million.
  int64_t integer(const std::string& key, int64_t fallback) const;
  double number(const std::string& key, double fallback) const;
  bool flag(const std::string& key, bool fallback) const;
  std::string text(const std::string& key, const std::string& fallback = "") const;
  /// Reads a list of numbers. A single number gives a list of one.
  std::vector<double> numbers(const std::string& key, std::vector<double> fallback) const;
  /// Reads as many whole numbers as `fallback` has. A single number is repeated.
  std::vector<int64_t> integers(const std::string& key, std::vector<int64_t> fallback) const;

  /// Refuses any value but `supported`. The key may be left out.
  void expect(const std::string& key, const nlohmann::json& supported) const;
  /// Refuses a key's value, as "file: key is value, but <problem>."
  [[noreturn]] void refuse(const std::string& key, std::string_view problem) const;

 private:
  int64_t as_integer(const std::string& key, const nlohmann::json& item) const;

  std::filesystem::path path_;
  std::string prefix_;  // the keys that lead to this object, each followed by a dot
  nlohmann::json object_;
};

}  // namespace passl
