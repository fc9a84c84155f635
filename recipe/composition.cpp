#include "recipe/composition.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "models/method.h"
#include "recipe/bundled.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDefaultsFolder = "defaults/";
constexpr std::string_view kPresetsFolder = "presets/";

/// Writes `over` into `under`, so that `over` wins wherever both have a value.
void merge(Setting& under, const Setting& over) {
  // A section whose keys are all commented out is null, and must not erase its base's.
  if (under.kind == Setting::map && over.kind == Setting::null) return;
  if (under.kind == Setting::map && over.kind == Setting::map) {
    for (const Setting& item : over.children) merge(under.ensure(item.key), item);
    return;
  }
  const std::string key = under.key;
  under = over;
  under.key = key;
}

/// Takes from `defaults` only the keys that `recipe` leaves out or sets to null.
void fill_in(Setting& recipe, const Setting& defaults) {
  if (recipe.kind == Setting::null) merge(recipe, defaults);
  if (recipe.kind != Setting::map || defaults.kind != Setting::map) return;
  for (const Setting& item : defaults.children) fill_in(recipe.ensure(item.key), item);
}

bool has_value(const Setting* setting) {
  return setting != nullptr && setting->kind != Setting::null && setting->value != "auto";
}

/// `lr` and `base_lr` are two ways to give one rate, so if `over` sets either, `under` loses both.
void drop_replaced_rate(Setting& under, const Setting& over) {
  Setting* optimizer = under.child("optimizer");
  if (optimizer == nullptr ||
      !(has_value(over.find("optimizer.lr")) || has_value(over.find("optimizer.base_lr"))))
    return;
  optimizer->children.remove_if(
      [](const Setting& item) { return item.key == "lr" || item.key == "base_lr"; });
}

/// Refuses a source that sets both `lr` and `base_lr`. The method's `usual` base rate is let
/// through, because a recipe that a sweep wrote lists it whatever else it sets.
void refuse_two_rates(const Setting& layer, const Setting* usual) {
  const Setting* base = layer.find("optimizer.base_lr");
  const Setting* rate = layer.find("optimizer.lr");
  if (!has_value(base) || !has_value(rate) || (usual != nullptr && usual->value == base->value))
    return;
  reject("{}: optimizer.base_lr has no effect, because {} sets optimizer.lr. Keep one of them.",
         base->origin, rate->origin);
}

/// Turns a bare word into {key: word}.
void expand_word(Setting& setting, const char* key = "name") {
  if (setting.kind != Setting::text) return;
  setting.children.push_back(
      {Setting::text, std::exchange(setting.value, ""), key, setting.origin});
  setting.kind = Setting::map;
}

/// Expands `method: simclr` to `method: {name: simclr}`, and `data: x` to `data: {train: x}`.
void expand_section(std::string_view key, Setting& section) {
  if (key == "data") expand_word(section, "train");
  if (key == "method" || key == "backbone" || key == "optimizer" || key == "schedule") {
    expand_word(section);
  }
}

/// Finds the item that one `part` of an override's path addresses, by its name or by its index.
Setting& list_item(Setting& list, const std::string& part, const Override& change) {
  std::vector<std::string> names;
  for (Setting& item : list.children) {
    const Setting* name = item.kind == Setting::map ? item.child("name") : &item;
    names.push_back(name != nullptr ? name->value : "");
    if (names.back() == part || std::to_string(names.size() - 1) == part) return item;
  }
  reject("{}: the list has no item '{}'. Give an index from 0, or one of: {}.", change.value.origin,
         part, join(names));
}

/// A recipe's file, which is either on disk or, if `bundled`, a path within configs/.
struct Source {
  fs::path path;
  bool bundled;

  bool operator==(const Source&) const = default;
};

const BundledFile* find_bundled(const std::string& name) {
  const auto files = bundled_files();
  const auto found = std::ranges::find(files, name, &BundledFile::name);
  return found == files.end() ? nullptr : &*found;
}

/// Finds the recipe `name`: first beside `asker`, the recipe that names it as its base (or in the
/// current folder, if none does), and then among the bundled ones. A file is never its own base, so
/// a user's moco.yaml can start from the bundled moco.yaml.
Source locate(const std::string& name, const Source& asker, const std::string& origin) {
  const fs::path beside = asker.path.parent_path() / expand_home(name);
  std::error_code error;
  if (!asker.bundled && is_there(beside) && !fs::is_directory(beside, error) &&
      !is_same_file(beside, asker.path)) {
    return {.path = beside.lexically_normal(), .bundled = false};
  }
  const std::string bare = name.starts_with("configs/") ? name.substr(name.find('/') + 1) : name;
  for (const fs::path& candidate :
       {asker.bundled ? beside : "", fs::path(bare), fs::path(bare + ".yaml")}) {
    if (find_bundled(candidate.lexically_normal()) != nullptr)
      return {.path = candidate.lexically_normal(), .bundled = true};
  }
  std::vector<std::string> names;
  for (const BundledFile& file : bundled_files()) {
    if (!file.name.starts_with(kDefaultsFolder) && !file.name.starts_with(kPresetsFolder))
      names.emplace_back(file.name);
  }
  reject(
      "{}there is no recipe file {}, and no bundled recipe of that name. The bundled ones are: {}.",
      origin, beside.string(), join(names));
}

Setting load(const Source& source, int depth) {
  const std::string name = source.path.string();
  Setting recipe = source.bundled
                       ? parse_yaml(std::string(find_bundled(name)->text), "bundled " + name)
                       : read_yaml(source.path, name);
  if (recipe.kind != Setting::map) {
    reject("{}: a recipe must hold keys and values, such as 'epochs: 100'.", recipe.origin);
  }
  for (Setting& section : recipe.children) expand_section(section.key, section);

  const Setting base = recipe.ensure("base");
  recipe.children.remove_if([](const Setting& item) { return item.key == "base"; });
  if (base.kind == Setting::null) return recipe;
  if (base.kind != Setting::text) reject("{}: base must name one recipe.", base.origin);
  if (depth == 32)
    reject("{}: the chain of bases is over 32 long, or goes round in a circle. Break it.",
           base.origin);
  Setting merged = load(locate(base.value, source, base.origin + ": "), depth + 1);
  drop_replaced_rate(merged, recipe);
  merge(merged, recipe);
  return merged;
}

/// Replaces a preset's name, as in `augment: satellite`, with its list from configs/presets/. A
/// preset may bring a `preprocess` too, which counts as given where the preset's name was.
void expand_preset(Setting& recipe) {
  Setting* data = recipe.child("data");
  Setting* augment = data != nullptr ? data->child("augment") : nullptr;
  if (augment == nullptr || augment->kind != Setting::text) return;
  std::vector<std::string> names;
  for (const BundledFile& file : bundled_files()) {
    if (!file.name.starts_with(kPresetsFolder)) continue;
    if (names.emplace_back(fs::path(file.name).stem()) != augment->value) continue;
    Setting preset = parse_yaml(std::string(file.text), "bundled " + std::string(file.name));
    if (Setting* preprocess = preset.child("preprocess");
        preprocess != nullptr && !has_value(data->child("preprocess"))) {
      preprocess->origin = augment->origin;
      merge(data->ensure("preprocess"), *preprocess);
    }
    return merge(*augment, preset.ensure("augment"));
  }
  reject("{}: data.augment is '{}', but it must be a list of transforms, or one of: {}.",
         augment->origin, augment->value, join(names));
}

}  // namespace

Override parse_override(const std::string& argument) {
  const size_t equals = argument.find('=');
  const std::string origin = "-o " + argument;
  if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size()) {
    reject("{}: an override is written key=value, as in -o optimizer.lr=0.1", origin);
  }
  return override_of(argument.substr(0, equals),
                     parse_yaml(argument.substr(equals + 1), origin, false));
}

Override override_of(const std::string& path, Setting value) {
  expand_section(path, value);
  return {path, std::move(value)};
}

Override text_override(const std::string& path, const std::string& value,
                       const std::string& origin) {
  return {path, {Setting::text, value, "", origin}};
}

void apply(const Override& change, Setting& recipe) {
  if (std::ranges::count(change.path, '.') >= 32)
    reject("{}: a key may have 32 parts at most.", change.value.origin.substr(0, 200));
  Setting* place = &recipe;
  bool in_list = false;
  for (size_t start = 0; start <= change.path.size();) {
    const size_t dot = std::min(change.path.find('.', start), change.path.size());
    const std::string part = change.path.substr(start, dot - start);
    if (in_list) expand_word(*place);
    in_list = place->kind == Setting::list;
    if (place->kind == Setting::null && start > 0 &&
        part.find_first_not_of("0123456789") == std::string::npos) {
      reject("{}: the recipe does not list {}, so set it as a whole.", change.value.origin,
             change.path.substr(0, start - 1));
    }
    if (place->kind == Setting::null) merge(*place, {Setting::map, "", "", change.value.origin});
    if (!in_list && place->kind != Setting::map) {
      reject("{}: {} is the single value '{}', so it has no '{}'. Set it as a whole.",
             change.value.origin, change.path.substr(0, start - 1), place->value, part);
    }
    place = in_list ? &list_item(*place, part, change) : &place->ensure(part);
    start = dot + 1;
  }
  merge(*place, change.value);
}

Setting load_recipe(const std::string& name) {
  return load(locate(name, {.path = "", .bundled = false}, ""), 0);
}

bool is_set_by_user(const Setting& recipe, std::string_view path) {
  const Setting* setting = recipe.find(path);
  return has_value(setting) && !setting->origin.starts_with("bundled ");
}

Setting complete(Setting recipe, const std::vector<Override>& overrides) {
  // A rate that an override gives replaces the file's, whichever of the two keys each one uses.
  Setting rates{Setting::map};
  for (const Override& change : overrides) {
    if (change.path == "optimizer" || change.path == "optimizer.lr" ||
        change.path == "optimizer.base_lr")
      apply(change, rates);
  }
  refuse_two_rates(rates, nullptr);
  drop_replaced_rate(recipe, rates);
  // The method and the optimiser decide which defaults apply, so their overrides go first.
  for (const Override& change : overrides) {
    const std::string section = change.path.ends_with(".name")
                                    ? change.path.substr(0, change.path.size() - 5)
                                    : change.path;
    if (section == "method" || section == "optimizer") apply(change, recipe);
  }
  const Setting* name = recipe.find("method.name");
  const std::string method =
      name != nullptr && name->kind != Setting::null ? name->value : kDefaultMethod;
  const std::string file = std::string(kDefaultsFolder) + method + ".yaml";
  // An unknown method has no defaults; reading the recipe will refuse it by name.
  Setting defaults =
      find_bundled(file) != nullptr ? load({.path = file, .bundled = true}, 0) : Setting{};
  refuse_two_rates(recipe, defaults.find("optimizer.base_lr"));
  // The paper's rate and decay suit only the paper's optimiser.
  const Setting* chosen = recipe.find("optimizer.name");
  const Setting* papers = defaults.find("optimizer.name");
  if (chosen != nullptr && papers != nullptr && chosen->kind != Setting::null &&
      chosen->value != papers->value) {
    defaults.ensure("optimizer") = {.key = "optimizer"};
  }

  // The defaults go in before the overrides, so that an override can reach into a default list.
  fill_in(recipe, defaults);
  expand_preset(recipe);
  for (const Override& change : overrides) {
    apply(change, recipe);
    expand_preset(recipe);
  }
  fill_in(recipe, defaults);  // a key that an override set to null returns to its default
  return recipe;
}

}  // namespace passl
