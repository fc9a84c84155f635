#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "core/settings/setting.h"
#include "jobs/output/metrics.h"

namespace passl {

/// A JSON value whose keys stay in the order in which they were set.
using Json = nlohmann::ordered_json;

/// Writes `value` on one line. Numbers keep every digit, and those that are not finite become null.
/// Bytes that are not UTF-8, as in some file names, become U+FFFD.
std::string json_line(const Json& value);

/// Converts a resolved recipe, or a part of one.
Json json_of(const Setting& setting);

/// One JSON object on one line, with keys in the order given. Numbers keep every digit, and those
/// that are not finite become null. It keeps the JSON library's weight out of other files.
class JsonObject {
 public:
  JsonObject& number(const std::string& key, double value);
  JsonObject& integer(const std::string& key, int64_t value);
  JsonObject& flag(const std::string& key, bool value);
  JsonObject& text(const std::string& key, const std::string& value);
  JsonObject& setting(const std::string& key, const Setting& value);

  JsonObject& object(const std::string& key, const JsonObject& value);
  JsonObject& objects(const std::string& key, const std::vector<JsonObject>& values);
  JsonObject& numbers(const std::string& key, const std::vector<double>& values);
  JsonObject& integers(const std::string& key, const std::vector<int64_t>& values);
  JsonObject& table(const std::string& key, const std::vector<std::vector<int64_t>>& rows);

  std::string str() const { return "{" + fields_ + "}"; }

 private:
  JsonObject& add(const std::string& key, const std::string& json);

  std::string fields_;
};

/// Of a resolved recipe, or a part of one.
std::string to_json(const Setting& setting);

/// The reverse. Null if `text` is not JSON.
Setting parse_json(const std::string& text);

/// The fields of the JSON object in `line` that are numbers.
Metrics number_fields(const std::string& line);

/// The integer `key` of the JSON object in `line`, or -1 if there is none.
int64_t integer_field(const std::string& line, const std::string& key);

}  // namespace passl
