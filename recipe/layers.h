#pragma once

#include <string>
#include <vector>

#include "core/settings/setting.h"

/// A recipe is built in layers: the method's defaults, its bases, the file, and then overrides.
/// Maps merge key by key; lists and single values replace.
namespace passl {

struct Override {
  std::string path;  // dotted; a list item goes by its index or its name
  Setting value;
};

/// From "key=value", where the value is YAML.
Override parse_override(const std::string& argument);
/// The same from a value that has been parsed.
Override override_of(const std::string& path, Setting value);
/// A value to be taken as it is, such as a path from a flag.
Override text_override(const std::string& path, const std::string& value,
                       const std::string& origin);

void apply(const Override& change, Setting& recipe);

/// A file or a bundled recipe, merged over its chain of bases.
Setting load_recipe(const std::string& name);

/// Whether a file or an override of the user's gives that key a value other than `auto`.
bool is_set_by_user(const Setting& recipe, std::string_view path);

/// Applies the overrides, over the defaults of whichever method the recipe then names.
Setting complete(Setting recipe, const std::vector<Override>& overrides);

}  // namespace passl
