#pragma once

#include <string>

#include "core/setting.h"

namespace passl {

/// One JSON object on one line, with keys in the order given. Numbers keep every digit, and those
/// that are not finite become null. It keeps the JSON library's weight out of other files.
class JsonObject {
 public:
  JsonObject& number(const std::string& key, double value);
  JsonObject& integer(const std::string& key, int64_t value);
  JsonObject& flag(const std::string& key, bool value);
  JsonObject& text(const std::string& key, const std::string& value);
  JsonObject& setting(const std::string& key, const Setting& value);

  std::string str() const { return "{" + fields_ + "}"; }

 private:
  JsonObject& add(const std::string& key, const std::string& json);

  std::string fields_;
};

/// Of a resolved recipe, or a part of one.
std::string to_json(const Setting& setting);

/// The integer `key` of the JSON object in `line`, or -1 if there is none.
int64_t integer_field(const std::string& line, const std::string& key);

}  // namespace passl
