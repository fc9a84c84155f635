#include "core/settings/setting.h"

#include <algorithm>
#include <utility>

namespace passl {

const Setting* Setting::child(std::string_view name) const {
  size_t index = 0;
  for (const Setting& item : children) {
    if (name == (kind == list ? std::to_string(index++) : item.key)) return &item;
  }
  return nullptr;
}

Setting* Setting::child(std::string_view name) {
  return const_cast<Setting*>(std::as_const(*this).child(name));
}

Setting& Setting::ensure(std::string_view name) {
  if (Setting* known = child(name)) return *known;
  Setting& added = children.emplace_back();
  added.key = name;
  return added;
}

const Setting* Setting::find(std::string_view path) const {
  const size_t dot = path.find('.');
  const Setting* next = child(path.substr(0, dot));
  return next == nullptr || dot == std::string_view::npos ? next : next->find(path.substr(dot + 1));
}

std::string to_string(const Setting& setting) {
  if (setting.kind == Setting::literal || setting.kind == Setting::text) return setting.value;
  if (setting.kind != Setting::list && setting.kind != Setting::map) return "null";
  const bool is_map = setting.kind == Setting::map;
  std::string items;
  for (const Setting& item : setting.children) {
    if (item.kind == Setting::unused) continue;
    items += (items.empty() ? "" : ", ") + (is_map ? item.key + ": " : "") + to_string(item);
  }
  return is_map ? "{" + items + "}" : "[" + items + "]";
}

}  // namespace passl
