#include "jobs/output/json.h"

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

Setting convert(const Json& value) {
  if (value.is_null() || value.is_discarded()) return {};
  if (value.is_string()) return {Setting::text, value.get<std::string>()};
  if (value.is_primitive()) return {Setting::literal, dump(value)};
  Setting result{value.is_array() ? Setting::list : Setting::map};
  for (const auto& item : value.items())
    result.children.emplace_back(convert(item.value())).key = value.is_array() ? "" : item.key();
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

JsonObject& JsonObject::object(const std::string& key, const JsonObject& value) {
  return add(key, value.str());
}
JsonObject& JsonObject::objects(const std::string& key, const std::vector<JsonObject>& values) {
  std::string items;
  for (const JsonObject& value : values)
    items.append(items.empty() ? "" : ", ").append(value.str());
  return add(key, items.insert(0, 1, '[') + "]");
}
JsonObject& JsonObject::numbers(const std::string& key, const std::vector<double>& values) {
  return add(key, dump(values));
}
JsonObject& JsonObject::integers(const std::string& key, const std::vector<int64_t>& values) {
  return add(key, dump(values));
}
JsonObject& JsonObject::table(const std::string& key,
                              const std::vector<std::vector<int64_t>>& rows) {
  return add(key, dump(rows));
}

Setting parse_json(const std::string& text) { return convert(Json::parse(text, nullptr, false)); }

Metrics number_fields(const std::string& line) {
  const Json object = Json::parse(line, nullptr, false);
  Metrics numbers;
  if (!object.is_object()) return numbers;
  for (const auto& item : object.items()) {
    if (item.value().is_number()) numbers[item.key()] = item.value();
  }
  return numbers;
}

std::string to_json(const Setting& setting) { return dump(convert(setting)); }

int64_t integer_field(const std::string& line, const std::string& key) {
  const Json object = Json::parse(line, nullptr, false);
  const auto found = object.find(key);
  return found != object.end() && found->is_number_integer() ? found->get<int64_t>() : -1;
}

}  // namespace passl
