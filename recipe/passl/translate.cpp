#include "recipe/passl/translate.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "core/support/error.h"
#include "core/support/text.h"
#include "recipe/passl/dialect.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// PASSL has Python evaluate its values. This handles the expressions that its recipes use: `None`,
/// tuples, and quotients such as `1.0/255.0`.
void read_as_python(Setting& setting) {
  for (Setting& item : setting.children) read_as_python(item);
  const std::string text = setting.value;
  if (setting.kind != Setting::text) return;
  if (text == "None") setting = {.key = setting.key, .origin = setting.origin};
  if (text.starts_with('(') && text.ends_with(')')) {
    setting.children =
        parse_yaml(fmt::format("[{}]", text.substr(1, text.size() - 2)), setting.origin, false)
            .children;
    setting.kind = Setting::list;
    setting.value.clear();
    return read_as_python(setting);
  }
  std::string bare = text;
  std::erase(bare, ' ');
  const char* end = bare.data() + bare.size();
  double top = 0;
  double bottom = 0;
  const char* slash = std::from_chars(bare.data(), end, top).ptr;
  if (slash != bare.data() && slash != end && *slash == '/' &&
      std::from_chars(slash + 1, end, bottom).ptr == end && bottom != 0) {
    setting.value = fmt::format("{}", top / bottom);
  }
}

/// Keys that have no effect for the same reason are reported in one sentence.
void report_unused_keys(const Resolution& resolution, Translation& out) {
  std::map<std::string, std::vector<std::string>> keys_by_reason;
  for (const Decision& decision : resolution.decisions)
    keys_by_reason[decision.reason].push_back(decision.key);
  for (const auto& [reason, keys] : keys_by_reason)
    out.add_departure("{} {} no effect: {}", join(keys), keys.size() == 1 ? "has" : "have", reason);
}

GivenRecipe translate(const Dialect& dialect, Setting file, const std::string& name,
                      const std::vector<Override>& overrides) {
  // Keys of ours, in the file or in an override, are set aside and applied after the translation.
  std::vector<Override> ours;
  file.children.remove_if([&](const Setting& item) {
    const bool moves = item.key != dialect.optimizer_key && dialect.is_ours({item.key, item});
    if (moves) ours.push_back({item.key, item});
    return moves;
  });
  read_as_python(file);
  const Setting written = file;
  bool names_data = false;
  for (Override change : overrides) {
    names_data |= change.path == "data" || change.path == "data.train" ||
                  std::ranges::count(dialect.data_keys, change.path) > 0;
    if (dialect.is_ours(change)) {
      ours.push_back(change);
      continue;
    }
    read_as_python(change.value);
    apply(change, file);
  }

  Resolution resolution;
  Translation out(name, written, ours);
  dialect.translate(file, resolution, out);
  out.set("continuation.enabled", "false");  // PASSL trains pretrained weights like any others
  reject_unknown_keys(file, resolution.settings);
  report_unused_keys(resolution, out);
  if (const Setting* method = out.overridden("method.name");
      method != nullptr && method->value != out.ours().find("method.name")->value) {
    reject("{}: a PASSL recipe's model decides its method. Start from {}.yaml instead.",
           method->origin, method->value);
  }
  GivenRecipe given{.recipe = complete(out.ours(), ours),
                    .departures = out.departures(),
                    .published_images = names_data ? 0 : out.scale.images};
  for (const char* key : {"pretrained", "load"}) {
    if (out.ours().child(key) != nullptr && out.overridden(key) == nullptr)
      given.published_weights_key = key;
  }
  return given;
}

}  // namespace

GivenRecipe assemble_recipe(const std::string& name, const std::vector<Override>& overrides) {
  Setting file = load_recipe(name);
  if (file.child("Global") != nullptr || file.child("Model") != nullptr)
    return translate(tasks_dialect(), std::move(file), name, overrides);
  if (file.child("model") != nullptr && file.child("dataloader") != nullptr)
    return translate(v110_dialect(), std::move(file), name, overrides);
  return {complete(std::move(file), overrides)};
}

}  // namespace passl
