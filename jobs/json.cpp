#include "jobs/json.h"

#include <nlohmann/json.hpp>

namespace passl {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);  // paths need not be UTF-8
}

Json convert(const Setting& setting) {
  if (setting.kind == Setting::literal) return Json::parse(setting.value);
  if (setting.kind == Setting::text) return setting.value;
  Json result;
  if (setting.kind == Setting::list) result = Json::array();
  for (const Setting& item : setting.children) {
    if (setting.kind == Setting::list) {
      result.push_back(convert(item));
    } else if (item.kind != Setting::unused) {
      result[item.key] = convert(item);
    }
  }
  return result;
}

}  // namespace

JsonObject& JsonObject::add(const std::string& key, const std::string& json) {
  fields_ += (fields_.empty() ? "" : ", ") + dump(key) + ": " + json;
  return *this;
}

JsonObject& JsonObject::number(const std::string& key, double value) {
  return add(key, dump(value));
}
JsonObject& JsonObject::integer(const std::string& key, int64_t value) {
  return add(key, dump(value));
}
JsonObject& JsonObject::flag(const std::string& key, bool value) { return add(key, dump(value)); }
JsonObject& JsonObject::text(const std::string& key, const std::string& value) {
  return add(key, dump(value));
}
JsonObject& JsonObject::setting(const std::string& key, const Setting& value) {
  return add(key, to_json(value));
}

std::string to_json(const Setting& setting) { return dump(convert(setting)); }

int64_t integer_field(const std::string& line, const std::string& key) {
  const Json object = Json::parse(line, nullptr, false);
  const auto found = object.find(key);
  return found != object.end() && found->is_number_integer() ? found->get<int64_t>() : -1;
}

}  // namespace passl
