#include "recipe/migration.h"

#include "recipe/layers.h"

namespace passl {

bool is_of_first_release(const Setting& saved) {
  const Setting* version = saved.find("data.reader_version");
  return version == nullptr || version->value == "1";
}

Setting as_in_first_release(Setting recipe) {
  const auto set = [&](const char* key, const char* value) {
    if (!is_set_by_user(recipe, key)) apply(text_override(key, value, "the stored run"), recipe);
  };
  set("data.reader_version", "1");  // which the other defaults of `data` follow
  const Setting* warmup = recipe.find("schedule.warmup_epochs");
  if (warmup == nullptr || warmup->origin.starts_with("bundled defaults/moco_v1.") ||
      warmup->origin.starts_with("bundled defaults/moco_v2.")) {
    set("schedule.warmup_epochs", "0");
  }
  if (is_set_by_user(recipe, "optimizer.lr")) apply({"optimizer.base_lr", {}}, recipe);
  return recipe;
}

}  // namespace passl
