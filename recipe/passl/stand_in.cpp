#include "recipe/passl/stand_in.h"

#include <fmt/core.h>

#include "core/support/files.h"
#include "data/dataset.h"

namespace passl {
namespace {

bool names_missing_path(const Setting& recipe, std::string_view key) {
  const Setting* path = recipe.find(key);
  return path != nullptr && path->kind == Setting::text && !is_there(expand_home(path->value)) &&
         !names_synthetic_data(path->value);
}

void plan_without_missing_weights(GivenRecipe& given) {
  const std::string& key = given.published_weights_key;
  if (key.empty() || !names_missing_path(given.recipe, key)) return;
  const std::string absent = given.recipe.find(key)->value;
  if (absent.starts_with("hf:")) return;
  given.departures.push_back(fmt::format(
      "there is no {}, so this plan is for random weights. Pass --{} MODEL to train", absent, key));
  apply({key, {}}, given.recipe);
}

}  // namespace

void stand_in_for_missing_data(GivenRecipe& given, StandIn stand_in) {
  if (stand_in == StandIn::noise) plan_without_missing_weights(given);
  Setting& recipe = given.recipe;
  if (given.published_images == 0 || !names_missing_path(recipe, "data.train")) return;
  const std::string absent = recipe.find("data.train")->value;
  if (stand_in == StandIn::validation_set) {
    const Setting* val = recipe.find("data.val");
    if (val == nullptr) return;
    given.departures.push_back(
        fmt::format("there is no {}, so the classes are numbered by the validation set, which must "
                    "have them all",
                    absent));
    apply({"data.train", *val}, recipe);
    // No step is taken, but a batch that is larger than the data would still be refused.
    apply(text_override("batch_size", "2", ""), recipe);
    return;
  }
  given.departures.push_back(fmt::format(
      "there is no {}, so this plan is for {} images of noise. Pass --data PATH to train", absent,
      given.published_images));
  apply(text_override("data.train", fmt::format("synthetic:{}", given.published_images), ""),
        recipe);
  if (names_missing_path(recipe, "data.val")) apply({"data.val", {}}, recipe);
}

}  // namespace passl
