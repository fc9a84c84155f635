#pragma once

#include <string>
#include <vector>

#include "core/settings/setting.h"

/// Composes a recipe from its sources. From the lowest precedence to the highest, those are the
/// method's defaults, the chain of bases, the file itself, and the overrides. Maps merge key by
/// key, whereas a list or a single value replaces the one beneath it.
namespace passl {

struct Override {
  std::string path;  // dotted; a list item is addressed by its index or by its name
  Setting value;
};

/// Parses "key=value", where the value is YAML.
Override parse_override(const std::string& argument);
/// Makes an override from a parsed value, and expands a short form such as `backbone: NAME`.
Override override_of(const std::string& path, Setting value);
/// Makes an override from text that must not be parsed as YAML, such as a path from a flag.
Override text_override(const std::string& path, const std::string& value,
                       const std::string& origin);

/// Merges the override's value into `recipe`, creating any maps that its path lacks.
void apply(const Override& change, Setting& recipe);

/// Loads a file or a bundled recipe, and merges it over its chain of bases.
Setting load_recipe(const std::string& name);

/// Whether a file or an override of the user's gives that key a value other than `auto`.
bool is_set_by_user(const Setting& recipe, std::string_view path);

/// Applies the overrides, and fills the gaps from the defaults of the method that is then named.
Setting complete(Setting recipe, const std::vector<Override>& overrides);

}  // namespace passl
