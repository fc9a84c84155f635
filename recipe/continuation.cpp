#include "recipe/continuation.h"

#include <fmt/core.h>

#include "recipe/layers.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

void remove_layout(Setting& map, const std::string& prefix) {
  map.children.remove_if([&](const Setting& item) { return is_layout_key(prefix + item.key); });
  for (Setting& item : map.children) remove_layout(item, prefix + item.key + ".");
}

void compare(const Setting& now, const Setting& then, const std::string& path,
             std::vector<std::string>& found) {
  if (path == "data.train" || path == "pretrained" || path == "load" ||
      path == "optimizer.base_lr" || to_string(now) == to_string(then))
    return;
  const bool same_length = now.children.size() == then.children.size();
  const bool has_parts = now.kind == Setting::map || (now.kind == Setting::list && same_length);
  if (now.kind != then.kind || !has_parts) {
    found.push_back(fmt::format("{} is {}, but was {}", path, to_string(now), to_string(then)));
    return;
  }
  // Only the earlier run's keys count, so that a release can add a key without stranding it.
  size_t index = 0;
  for (const Setting& item : then.children) {
    const std::string key = then.kind == Setting::list ? std::to_string(index++) : item.key;
    const Setting* current = now.child(key);
    compare(current != nullptr ? *current : Setting{}, item,
            path.empty() ? key : fmt::format("{}.{}", path, key), found);
  }
}

}  // namespace

Setting without_layout(Setting resolved) {
  remove_layout(resolved, "");
  return resolved;
}

Setting with_saved_choices(Setting given, const Recipe& recipe, const Setting& saved) {
  // A run from before these keys took 8-bit RGB, whatever its files held.
  const Setting first_release =
      parse_yaml("data: {channels: 3, depth: 8, range: [0, 65535]}", "", false);
  const bool predates_them = saved.find("data.depth") == nullptr;
  for (const Decision& decision : recipe.decisions) {
    const Setting* earlier = saved.find(decision.key);
    if (earlier == nullptr && predates_them) earlier = first_release.find(decision.key);
    if (decision.automatic && !is_layout_key(decision.key) && earlier != nullptr) {
      apply({decision.key, *earlier}, given);
    }
  }
  return given;
}

std::vector<std::string> differences(const Setting& resolved, const Setting& saved) {
  std::vector<std::string> found;
  // `saved` has been through YAML, which respells a few numbers.
  compare(parse_yaml(to_yaml(resolved), ""), without_layout(saved), "", found);
  return found;
}

std::vector<std::string> differences_between_ranks(const Setting& resolved, Setting first) {
  const auto drop = [](Setting& map, std::string_view key) {
    map.children.remove_if([&](const Setting& item) { return item.key == key; });
  };
  for (const char* key : {"output_dir", "device"}) drop(first, key);
  for (const char* key : {"threads", "val", "cache", "cache_gb"}) drop(first.ensure("data"), key);
  std::vector<std::string> found;
  compare(parse_yaml(to_yaml(resolved), ""), first, "", found);
  return found;
}

}  // namespace passl
