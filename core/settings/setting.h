#pragma once

// The untyped form of a recipe. Options gives typed access to it.

#include <cstdint>
#include <list>
#include <string>
#include <string_view>

namespace passl {

/// A recipe, or a part of one, as an untyped tree that remembers where each value was written.
struct Setting {
  enum Kind : uint8_t {
    null,
    literal,  // a number or a flag in its one canonical spelling
    text,     // anything else, and any scalar that has not been read yet
    list,
    map,
    unused,  // a known key that has no effect in this recipe
  };

  Kind kind = null;
  std::string value{};
  std::string key{};     // set if this is an entry of a map
  std::string origin{};  // as in "moco.yaml:12" or "-o epochs=3"
  std::list<Setting> children{};

  /// These two find a map's entry by its key, or a list's item by its index. They return null if
  /// there is none.
  const Setting* child(std::string_view name) const;
  Setting* child(std::string_view name);
  /// Returns the entry of a map with this key, after adding it as null if there was none.
  Setting& ensure(std::string_view name);
  /// Follows a dotted path of keys and list indices.
  const Setting* find(std::string_view path) const;
};

/// Formats a setting on one line, in YAML's flow style.
std::string to_string(const Setting& setting);

}  // namespace passl
