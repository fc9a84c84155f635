#include "recipe/defaults/backbone_defaults.h"

#include <algorithm>

#include "models/method.h"
#include "recipe/bundled.h"
#include "recipe/composition.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

bool names_family(const Setting& given, std::string_view prefix) {
  const Setting* name = given.find("backbone.name");
  return name != nullptr && name->value.starts_with(prefix);
}

bool is_methods_default(const Setting& setting) {
  return setting.origin.starts_with("bundled defaults/");
}

/// Writes `defaults` wherever `given` has nothing, or only the method's own default. A list of
/// those is changed item by item, so that an override of one item holds.
void replace_defaults(Setting& given, const Setting& defaults) {
  if (given.kind == Setting::map && defaults.kind == Setting::map) {
    for (const Setting& item : defaults.children) replace_defaults(given.ensure(item.key), item);
  } else if (is_methods_default(given) && given.kind == Setting::list &&
             given.children.size() == defaults.children.size()) {
    auto other = defaults.children.begin();
    for (Setting& item : given.children) replace_defaults(item, *other++);
  } else if (given.kind == Setting::null || is_methods_default(given)) {
    given = defaults;
  }
}

/// Returns the defaults that all methods share, with the recipe's method's own in their place.
Setting transformer_defaults(const Setting& given) {
  const Setting* method = given.find("method.name");
  Setting defaults{Setting::map};
  for (const std::string& name :
       {std::string("shared"), method != nullptr ? method->value : kDefaultMethod}) {
    const auto files = bundled_files();
    const auto file =
        std::ranges::find(files, "defaults/transformers/" + name + ".yaml", &BundledFile::name);
    if (file != files.end())
      replace_defaults(defaults,
                       parse_yaml(std::string(file->text), "bundled " + std::string(file->name)));
  }
  return defaults;
}

}  // namespace

bool names_vit(const Setting& given) { return names_family(given, "vit_"); }

Setting with_backbone_defaults(Setting given, std::vector<Decision>& decisions) {
  if (!names_vit(given) && !names_family(given, "convnext")) return given;
  Setting defaults = transformer_defaults(given);
  if (!names_vit(given))
    defaults.ensure("backbone").children.remove_if([](const Setting& item) {
      return item.key != "drop_path";
    });

  // What a bundled recipe says of its backbone and its optimiser does not suit another backbone.
  const bool is_replaced = is_set_by_user(given, "backbone.name");
  const auto is_stale = [&](const Setting& item) {
    return item.key != "groups" &&
           (is_methods_default(item) || (is_replaced && item.origin.starts_with("bundled ")));
  };
  given.ensure("backbone").children.remove_if(is_stale);

  Setting& optimizer = given.ensure("optimizer");
  const Setting* name = optimizer.child("name");
  const bool is_chosen = name != nullptr && name->kind != Setting::null && !is_stale(*name);
  if (is_chosen && name->value != "adamw") {
    defaults.children.remove_if([](const Setting& item) { return item.key == "optimizer"; });
  } else {
    if (!is_chosen)
      decisions.push_back({"optimizer.name", "adamw",
                           "the usual one for this backbone, which learns poorly with SGD"});
    optimizer.children.remove_if(is_stale);
    if (const Setting* rate = optimizer.child("lr");
        rate != nullptr && rate->kind != Setting::null && rate->value != "auto")
      defaults.ensure("optimizer").children.remove_if([](const Setting& item) {
        return item.key == "base_lr";
      });
  }
  for (const Setting& section : defaults.children) {
    if (!section.children.empty()) replace_defaults(given.ensure(section.key), section);
  }
  return given;
}

}  // namespace passl
