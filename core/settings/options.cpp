#include "core/settings/options.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>
#include <utility>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

template <class T>
Setting literal(T value) {
  return {Setting::literal, fmt::format("{}", value)};
}

/// Parses all of `text` or nothing, so that "1.0/255.0" is never taken for 1.
template <class T>
std::optional<T> parse_whole(std::string text) {
  std::erase(text, '_');
  const char* begin = text.data() + (text.starts_with('+') ? 1 : 0);
  const char* end = text.data() + text.size();
  T value{};
  const auto result = std::from_chars(begin, end, value);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

bool is_scalar(const Setting& setting) {
  return setting.kind == Setting::text || setting.kind == Setting::literal;
}

std::string describe(Range range) {
  const std::string low =
      fmt::format("{} {}", range.excludes_low ? "above" : "at least", range.low);
  return std::isinf(range.high) ? low : fmt::format("{} and at most {}", low, range.high);
}

std::string extend(const std::string& path, std::string_view key) {
  return path + (path.empty() ? "" : ".") + std::string(key);
}

struct Suggestion {
  std::string path;
  size_t cost = std::numeric_limits<size_t>::max();
};

/// Finds the known key that is nearest to `key`. It searches the whole recipe, because a key is as
/// often misplaced as misspelt, but prefers the keys under `key_parent`.
void suggest(const std::string& key, const std::string& key_parent, const Setting& known,
             const std::string& path, Suggestion& best) {
  size_t index = 0;
  for (const Setting& item : known.children) {
    const bool in_list = known.kind == Setting::list;
    const std::string item_path = extend(path, in_list ? std::to_string(index++) : item.key);
    const size_t edits = std::min(edit_distance(key, item.key), edit_distance(key, item_path));
    const size_t cost = path == key_parent ? 2 * edits : 4 * edits + 1;
    if (!in_list && cost < best.cost) best = {item_path, cost};
    suggest(key, key_parent, item, item_path, best);
  }
}

void check_keys(const Setting& given, const Setting& resolved, const std::string& path,
                const Setting& root) {
  if (resolved.kind != given.kind) return;
  size_t index = 0;
  for (const Setting& item : given.children) {
    const std::string key = given.kind == Setting::list ? std::to_string(index++) : item.key;
    if (given.kind == Setting::list && item.children.empty()) continue;  // it has no keys
    if (const Setting* known = resolved.child(key)) {
      check_keys(item, *known, extend(path, key), root);
      continue;
    }
    Suggestion best;
    suggest(key, path, root, "", best);
    std::vector<std::string> siblings;
    for (const Setting& sibling : resolved.children) siblings.push_back(sibling.key);
    reject("{}: unknown key '{}'. The nearest known key is '{}'. The keys here are: {}.",
           item.origin, extend(path, key), best.path, join(siblings));
  }
}

}  // namespace

Options::Options(const Setting& given, Resolution& resolution)
    : Options(given, resolution.settings, "", resolution) {}

Options::Options(Setting given, Setting& resolved, std::string path, Resolution& resolution)
    : given_(std::move(given)),
      resolved_(&resolved),
      path_(std::move(path)),
      resolution_(&resolution) {
  resolved.kind = Setting::map;
}

std::string Options::path_of(std::string_view key) const { return extend(path_, key); }

void Options::refuse(std::string_view key, std::string_view problem) const {
  const Setting* setting = explicit_value(key);
  const Setting* resolved = std::as_const(*resolved_).child(key);
  if (setting == nullptr) {
    setting = resolved != nullptr && resolved->kind != Setting::null ? resolved : given(key);
  }
  const std::string& origin = setting != nullptr ? setting->origin : given_.origin;
  reject("{}{} is {}, but {}.", origin.empty() ? "" : origin + ": ", path_of(key),
         setting != nullptr ? "'" + to_string(*setting) + "'" : "missing", problem);
}

const Setting* Options::given(std::string_view key) const {
  const Setting* setting = given_.child(key);
  return setting != nullptr && setting->kind != Setting::null ? setting : nullptr;
}

const Setting* Options::explicit_value(std::string_view key) const {
  const Setting* setting = given(key);
  return setting != nullptr && setting->value != "auto" ? setting : nullptr;
}

void Options::record(std::string_view key, Setting value, const Setting* given,
                     const std::string& reason) {
  if (given == nullptr && !reason.empty()) {
    resolution_->decisions.push_back({path_of(key), to_string(value), reason});
  }
  value.key = key;
  resolved_->ensure(key) = std::move(value);
}

double Options::parse_number(std::string_view key, const Setting& setting, Range range) const {
  const auto value = parse_whole<double>(setting.value);
  if (!value || !std::isfinite(*value)) refuse(key, "it must be a number, such as 3, 0.5 or 1e-4");
  if (*value < range.low || *value > range.high || (range.excludes_low && *value == range.low)) {
    refuse(key, "it must be " + describe(range));
  }
  return *value;
}

double Options::number(std::string_view key, Range range, const Default<double>& fallback) {
  const Setting* setting = given_over(key, fallback);
  const double value = setting != nullptr ? parse_number(key, *setting, range) : fallback.value;
  record(key, literal(value), setting, fallback.reason);
  return value;
}

int64_t Options::integer(std::string_view key, Range range, const Default<int64_t>& fallback) {
  const Setting* setting = given_over(key, fallback);
  int64_t value = fallback.value;
  if (setting != nullptr) {
    const double number = parse_number(key, *setting, range);
    const auto exact = parse_whole<int64_t>(setting->value);  // a double would round a long seed
    if (!exact && (number != std::floor(number) || std::abs(number) > 0x1p53)) {
      refuse(key, "it must be a whole number below 2^63");
    }
    value = exact ? *exact : static_cast<int64_t>(number);
  }
  record(key, literal(value), setting, fallback.reason);
  return value;
}

std::optional<int64_t> Options::optional_integer(std::string_view key, Range range) {
  if (given(key) != nullptr) return integer(key, range, {0});
  record(key, {}, nullptr, "");
  return std::nullopt;
}

std::optional<double> Options::optional_number(std::string_view key, Range range) {
  if (given(key) != nullptr) return number(key, range, {0});
  record(key, {}, nullptr, "");
  return std::nullopt;
}

bool Options::flag(std::string_view key, const Default<bool>& fallback) {
  const Setting* setting = given_over(key, fallback);
  bool value = fallback.value;
  if (setting != nullptr) {
    const std::string word = lowercase(setting->value);
    value = word == "true" || word == "yes" || word == "on";
    if (!value && word != "false" && word != "no" && word != "off") {
      refuse(key, "it must be true or false");
    }
  }
  record(key, literal(value), setting, fallback.reason);
  return value;
}

std::string Options::text(std::string_view key,
                          const std::function<std::string(const std::string&)>& resolve) {
  const Setting* setting = given(key);
  if (setting != nullptr && !is_scalar(*setting)) refuse(key, "it must be a single value");
  std::string value = setting != nullptr ? setting->value : "";
  if (resolve) value = resolve(value);
  record(key, {value.empty() ? Setting::null : Setting::text, value}, setting, "");
  return value;
}

std::string Options::lines(std::string_view key,
                           const std::function<std::string(const std::string&)>& resolve) {
  const Setting* setting = given(key);
  if (setting == nullptr || (!is_list(key) && setting->value.find('\n') == std::string::npos))
    return text(key, resolve);
  std::vector<std::string> items;
  std::istringstream given_lines(setting->value);
  for (std::string line; std::getline(given_lines, line);) items.push_back(resolve(line));
  for (const Setting& item : setting->children) {
    if (!is_scalar(item)) refuse(key, "each item must be a single value");
    items.push_back(resolve(item.value));
  }
  Setting list{Setting::list};
  for (const std::string& item : items) list.children.push_back({Setting::text, item});
  record(key, std::move(list), setting, "");
  return join(items, "\n");
}

std::vector<std::string> Options::words(std::string_view key,
                                        const std::vector<std::string>& fallback,
                                        const std::vector<std::string>& names) {
  const Setting* setting = given(key);
  std::vector<std::string> values = setting == nullptr ? fallback : std::vector<std::string>{};
  if (setting != nullptr) {
    for (const Setting& item : is_list(key) ? setting->children : std::list{*setting}) {
      if (!is_scalar(item)) refuse(key, "it must be a word or a list of words");
      if (!names.empty() && std::ranges::count(names, item.value) == 0)
        refuse(key, "each item must be one of: " + join(names));
      values.push_back(item.value);
    }
  }
  Setting list{Setting::list};
  for (const std::string& value : values) list.children.push_back({Setting::text, value});
  record(key, std::move(list), setting, "");
  return values;
}

std::string Options::choice(std::string_view key, const std::vector<std::string>& names,
                            const Default<std::string>& fallback) {
  const Setting* setting = given_over(key, fallback);
  std::string value = setting != nullptr ? setting->value : fallback.value;
  if (std::ranges::find(names, value) == names.end()) {
    refuse(key, "it must be one of: " + join(names));
  }
  record(key, {Setting::text, value}, setting, fallback.reason);
  return value;
}

std::vector<double> Options::numbers(std::string_view key, size_t count, Range range,
                                     const Default<std::vector<double>>& fallback) {
  const Setting* setting = given_over(key, fallback);
  std::vector<double> values;
  if (setting == nullptr) {
    values = fallback.value;
  } else if (setting->kind == Setting::list) {
    for (const Setting& item : setting->children) values.push_back(parse_number(key, item, range));
    if (count != 0 && values.size() != count) {
      refuse(key, fmt::format("it must be a list of {} numbers", count));
    }
  } else {
    values.assign(std::max<size_t>(count, 1), parse_number(key, *setting, range));
  }
  Setting list{Setting::list};
  for (const double value : values) list.children.push_back(literal(value));
  record(key, std::move(list), setting, fallback.reason);
  return values;
}

Options Options::section(std::string_view key) {
  const Setting* setting = given(key);
  if (setting != nullptr && setting->kind != Setting::map) {
    refuse(key, fmt::format("it must hold keys, as in '{}: {{key: value}}'", key));
  }
  return {setting != nullptr ? *setting : Setting{Setting::map}, resolved_->ensure(key),
          path_of(key), *resolution_};
}

std::vector<Options> Options::sections(std::string_view key, const Default<Setting>& fallback) {
  const Setting* setting = given_over(key, fallback);
  const Setting& list = setting != nullptr ? *setting : fallback.value;
  const auto is_section = [](const Setting& s) { return s.kind == Setting::map || is_scalar(s); };
  if (list.kind != Setting::list || !std::ranges::all_of(list.children, is_section)) {
    refuse(key, "it must be a list such as [{name: ...}, {name: ...}]");
  }
  record(key, list, setting, fallback.reason);
  Setting& resolved = resolved_->ensure(key);
  resolved.children.clear();
  std::vector<Options> items;
  for (Setting item : list.children) {
    if (is_scalar(item)) {
      const Setting name{
          .kind = Setting::text, .value = item.value, .key = "name", .origin = item.origin};
      item = {.kind = Setting::map, .origin = name.origin, .children = {name}};
    }
    items.push_back({std::move(item), resolved.children.emplace_back(),
                     extend(path_of(key), std::to_string(items.size())), *resolution_});
  }
  return items;
}

std::string_view Options::layout_key(std::string_view key) {
  resolution_->layout_keys.insert(path_of(key));
  return key;
}

void Options::unused(std::string_view key, const std::string& reason) {
  if (explicit_value(key) != nullptr) {
    resolution_->decisions.push_back(
        {.key = path_of(key), .value = "unused", .reason = reason, .automatic = false});
  }
  record(key, {Setting::unused}, nullptr, "");
}

void Options::remark(std::string_view key, const std::string& reason) {
  const Setting* setting = given(key);
  if (setting != nullptr && setting->origin.starts_with("bundled "))
    return;  // the user did not choose this value
  resolution_->decisions.push_back({.key = path_of(key),
                                    .value = to_string(resolved_->ensure(key)),
                                    .reason = reason,
                                    .automatic = false});
}

void Options::overrule(std::string_view key, int64_t value, const std::string& reason) {
  resolution_->decisions.push_back(
      {.key = path_of(key), .value = std::to_string(value), .reason = reason, .automatic = false});
  record(key, literal(value), nullptr, "");
}

void reject_unknown_keys(const Setting& given, const Setting& resolved) {
  check_keys(given, resolved, "", resolved);
}

}  // namespace passl
