#include "recipe/migration.h"

#include <utility>

#include "recipe/composition.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

void set_unless_given(Setting& recipe, const char* key, const char* value) {
  if (!is_set_by_user(recipe, key)) apply(text_override(key, value, "the stored run"), recipe);
}

}  // namespace

Setting migrate(Setting stored) {
  if (!is_of_first_release(stored)) return stored;
  return as_in_first_release(std::move(stored));
}

bool is_of_first_release(const Setting& stored) {
  const Setting* version = stored.find("data.reader_version");
  return version == nullptr || version->value == "1";
}

Setting as_in_first_release(Setting recipe) {
  keep_first_reader(recipe);
  // That release had no warm-up by default, and none in the defaults of MoCo v1 and v2.
  const Setting* warmup = recipe.find("schedule.warmup_epochs");
  if (warmup == nullptr || warmup->origin.starts_with("bundled defaults/moco_v1.") ||
      warmup->origin.starts_with("bundled defaults/moco_v2.")) {
    set_unless_given(recipe, "schedule.warmup_epochs", "0");
  }
  // It also let `lr` win over `base_lr`, whereas a recipe that sets both is refused today.
  if (is_set_by_user(recipe, "optimizer.lr")) apply({"optimizer.base_lr", {}}, recipe);
  return recipe;
}

void keep_first_reader(Setting& recipe) { set_unless_given(recipe, "data.reader_version", "1"); }

Setting with_implied_choices(Setting stored) {
  if (stored.find("data.depth") != nullptr) return stored;
  // A run from before these keys took 8-bit RGB, whatever its files held.
  const Setting implied = parse_yaml("{channels: 3, depth: 8, range: [0, 65535]}", "", false);
  for (const Setting& item : implied.children) {
    const std::string path = "data." + item.key;
    if (stored.find(path) == nullptr) apply({path, item}, stored);
  }
  return stored;
}

}  // namespace passl
