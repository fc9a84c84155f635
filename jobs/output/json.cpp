#include "jobs/output/json.h"

namespace passl {
namespace {

/// Returns a discarded value, rather than throwing, if `text` is not JSON.
Json parse_or_discard(const std::string& text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

Setting setting_from_json(const Json& value) {
  if (value.is_null() || value.is_discarded()) return {};
  if (value.is_string()) return {Setting::text, value.get<std::string>()};
  if (value.is_primitive()) return {Setting::literal, json_line(value)};
  Setting result{value.is_array() ? Setting::list : Setting::map};
  for (const auto& item : value.items()) {
    result.children.emplace_back(setting_from_json(item.value())).key =
        value.is_array() ? "" : item.key();
  }
  return result;
}

}  // namespace

std::string json_line(const Json& value) {
  return value.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json json_of(const Setting& setting) {
  if (setting.kind == Setting::literal) return Json::parse(setting.value);
  if (setting.kind == Setting::text) return setting.value;
  Json result;
  if (setting.kind == Setting::list) result = Json::array();
  for (const Setting& item : setting.children) {
    if (setting.kind == Setting::list) {
      result.push_back(json_of(item));
    } else if (item.kind != Setting::unused) {
      result[item.key] = json_of(item);
    }
  }
  return result;
}

Setting parse_json(const std::string& text) { return setting_from_json(parse_or_discard(text)); }

Metrics number_fields(const std::string& line) {
  const Json object = parse_or_discard(line);
  Metrics numbers;
  if (!object.is_object()) return numbers;
  for (const auto& item : object.items()) {
    if (item.value().is_number()) numbers[item.key()] = item.value().get<double>();
  }
  return numbers;
}

}  // namespace passl
