#include "recipe/resuming.h"

#include <fmt/core.h>

#include "recipe/composition.h"
#include "recipe/migration.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// Removes the keys with these dotted paths from `map`, whose own path is `prefix`.
void remove_keys(Setting& map, const std::set<std::string>& paths, const std::string& prefix = "") {
  map.children.remove_if([&](const Setting& item) { return paths.contains(prefix + item.key); });
  for (Setting& item : map.children) remove_keys(item, paths, prefix + item.key + ".");
}

/// Files may move, and `base_lr` acts only through `lr`, which is compared.
bool may_differ(std::string_view path) {
  return path == "data.train" || path == "data.root" || path == "pretrained" || path == "load" ||
         path == "method.teacher" || path == "optimizer.base_lr";
}

/// Adds to `found` a sentence for each key at or below `path` whose values differ.
void compare(const Setting& now, const Setting& then, const std::string& path,
             std::vector<std::string>& found) {
  if (may_differ(path) || to_string(now) == to_string(then)) return;
  const bool same_length = now.children.size() == then.children.size();
  const bool has_parts = now.kind == Setting::map || (now.kind == Setting::list && same_length);
  if (now.kind != then.kind || !has_parts) {
    found.push_back(fmt::format("{} is {}, but was {}", path, to_string(now), to_string(then)));
    return;
  }
  // Only the earlier run's keys count, so a release that adds a key can still resume older runs.
  size_t index = 0;
  for (const Setting& item : then.children) {
    const std::string key = then.kind == Setting::list ? std::to_string(index++) : item.key;
    const Setting* current = now.child(key);
    compare(current != nullptr ? *current : Setting{}, item,
            path.empty() ? key : fmt::format("{}.{}", path, key), found);
  }
}

std::vector<std::string> differences_except(const Setting& resolved, Setting saved,
                                            const std::set<std::string>& ignored) {
  remove_keys(saved, ignored);
  std::vector<std::string> found;
  // `saved` has been through YAML, which respells a few numbers, so `resolved` goes through it too.
  compare(parse_yaml(to_yaml(resolved), ""), saved, "", found);
  return found;
}

}  // namespace

Setting without_layout(const Recipe& recipe) {
  Setting resolved = recipe.resolved;
  remove_keys(resolved, recipe.layout_keys);
  return resolved;
}

Setting with_saved_choices(Setting given, const Recipe& recipe, const Setting& saved) {
  const Setting choices = with_implied_choices(saved);
  for (const Decision& decision : recipe.decisions) {
    const Setting* earlier = choices.find(decision.key);
    if (decision.automatic && !recipe.layout_keys.contains(decision.key) && earlier != nullptr)
      apply({decision.key, *earlier}, given);
  }
  return given;
}

std::vector<std::string> differences(const Recipe& recipe, const Setting& saved) {
  std::vector<std::string> found = differences_except(recipe.resolved, saved, recipe.layout_keys);
  const Setting* careful = recipe.resolved.find("continuation.enabled");
  if (saved.child("continuation") == nullptr && careful != nullptr && careful->value == "true")
    found.emplace_back("continuation.enabled is true, but was false");
  return found;
}

std::vector<std::string> differences_between_ranks(const Setting& resolved, Setting rank_zero) {
  return differences_except(
      resolved, std::move(rank_zero),
      {"output_dir", "device", "data.threads", "data.val", "data.cache", "data.cache_gb"});
}

}  // namespace passl
