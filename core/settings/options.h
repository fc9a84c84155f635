#pragma once

// Typed reading of a recipe, with range checks, defaults, and a record of the values that were
// used.

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/setting.h"

namespace passl {

/// The values that a number may take.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool excludes_low = false;
};
constexpr Range kPositive{.low = 0, .excludes_low = true};
constexpr Range kNonNegative{.low = 0};
constexpr Range kCount{.low = 1, .high = 1e9};
constexpr Range kFraction{.low = 0, .high = 1};

/// The value of a key that the recipe leaves out. If there is a `reason`, `auto` selects this value
/// too, and the choice is reported to the user.
template <class T>
struct Default {
  T value;
  std::string reason{};
};

/// A choice that was made on the user's behalf, and is reported at the start of a run.
struct Decision {
  std::string key;
  std::string value;
  std::string reason;
  bool automatic = true;  // false for a warning about a value that the recipe gave
};

/// The record of reading a recipe: every key that was read, with its final value, and the decisions
/// made on the way.
struct Resolution {
  Setting settings{Setting::map};
  std::vector<Decision> decisions;
  /// The dotted paths of the keys that were marked with Options::layout_key.
  std::set<std::string> layout_keys;
};

/// Gives typed, checked access to one map of a recipe. Reading a key is what makes it a known key,
/// so the code that uses a setting is also its only declaration. A null value counts as left out.
class Options {
 public:
  /// `resolution` must outlive these options and those made from them.
  Options(const Setting& given, Resolution& resolution);

  double number(std::string_view key, Range range, const Default<double>& fallback);
  int64_t integer(std::string_view key, Range range, const Default<int64_t>& fallback);
  std::optional<int64_t> optional_integer(std::string_view key, Range range);
  std::optional<double> optional_number(std::string_view key, Range range);
  bool flag(std::string_view key, const Default<bool>& fallback);
  /// Reads a text, which is empty if the key is left out. `resolve`, if given, turns it into the
  /// value that is used and saved.
  std::string text(std::string_view key,
                   const std::function<std::string(const std::string&)>& resolve = {});
  /// Reads one text or several, given as a list or on separate lines. Each goes through `resolve`,
  /// and the results are joined with newlines.
  std::string lines(std::string_view key,
                    const std::function<std::string(const std::string&)>& resolve);
  /// Reads one word or a list of words. If `names` is not empty, each word must be among them.
  std::vector<std::string> words(std::string_view key, const std::vector<std::string>& fallback,
                                 const std::vector<std::string>& names = {});
  /// Reads one of `names`, and returns the enumerator whose value is that name's index.
  template <class Enum>
  Enum pick(std::string_view key, const std::vector<std::string>& names, Enum fallback) {
    const std::string name = choice(key, names, {names.at(static_cast<size_t>(fallback))});
    size_t index = 0;
    while (names[index] != name) ++index;
    return static_cast<Enum>(index);
  }
  std::string choice(std::string_view key, const std::vector<std::string>& names,
                     const Default<std::string>& fallback);
  /// Reads a list of `count` numbers, or of any length if `count` is 0. A single number is repeated
  /// to fill the list.
  std::vector<double> numbers(std::string_view key, size_t count, Range range,
                              const Default<std::vector<double>>& fallback);

  /// Returns whether the recipe gives the key a value other than `auto`.
  bool is_set(std::string_view key) const { return explicit_value(key) != nullptr; }
  bool is_list(std::string_view key) const {
    return is_set(key) && explicit_value(key)->kind == Setting::list;
  }
  bool is_map(std::string_view key) const {
    return is_set(key) && explicit_value(key)->kind == Setting::map;
  }
  /// Returns the length of a key's list. The key must be set.
  int64_t length(std::string_view key) const { return std::ssize(explicit_value(key)->children); }
  /// Returns whether the recipe says `auto`, as opposed to leaving the key out.
  bool is_auto(std::string_view key) const { return explicit_value(key) != given(key); }

  Options section(std::string_view key);
  /// Reads a list of maps, in which a bare word stands for {name: word}.
  std::vector<Options> sections(std::string_view key, const Default<Setting>& fallback);

  /// Returns the keys of this map that have been read so far, with their final values.
  const Setting& resolved() const { return *resolved_; }

  /// Marks a key or a section as one that changes only time, memory or bookkeeping, and so may
  /// change on resume. Returns `key`, so that the mark can stand where the key is read.
  std::string_view layout_key(std::string_view key);
  /// Accepts a key that has no effect in this recipe, and tells the user if the recipe sets it.
  void unused(std::string_view key, const std::string& reason);
  /// Leaves a key that has been read out of the saved recipe.
  void forget(std::string_view key) { record(key, {Setting::unused}, nullptr, ""); }
  /// Warns the user about a key that has been read, unless its value comes from a bundled recipe.
  void remark(std::string_view key, const std::string& reason);
  /// Replaces the value of a key that has been read, and tells the user.
  void overrule(std::string_view key, int64_t value, const std::string& reason);
  /// Refuses a key's value, as "file:line: key is value, but <problem>".
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

 private:
  Options(Setting given, Setting& resolved, std::string path, Resolution& resolution);

  std::string path_of(std::string_view key) const;
  /// Returns the recipe's value for a key, or null if the key is left out.
  const Setting* given(std::string_view key) const;
  /// Acts like `given`, but also returns null for `auto`.
  const Setting* explicit_value(std::string_view key) const;
  /// Returns the value that overrides `fallback`, or null. `auto` selects a default that has a
  /// reason; otherwise it is an ordinary value.
  template <class T>
  const Setting* given_over(std::string_view key, const Default<T>& fallback) const {
    return fallback.reason.empty() ? given(key) : explicit_value(key);
  }
  void record(std::string_view key, Setting value, const Setting* given, const std::string& reason);
  double parse_number(std::string_view key, const Setting& setting, Range range) const;

  Setting given_;
  Setting* resolved_;
  std::string path_;
  Resolution* resolution_;
};

/// Refuses the first key of `given` that was never read, and suggests the nearest known key.
void reject_unknown_keys(const Setting& given, const Setting& resolved);

}  // namespace passl
