#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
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

/// What a key is when the recipe leaves it out. With a reason, it is also what `auto` means, and is
/// announced.
template <class T>
struct Default {
  T value;
  std::string reason{};
};

/// Something decided on the user's behalf.
struct Decision {
  std::string key;
  std::string value;
  std::string reason;
  bool automatic = true;  // otherwise, a given value was overruled
};

/// The record of reading a recipe: every key asked for with its final value, and what was decided.
struct Resolution {
  Setting settings{Setting::map};
  std::vector<Decision> decisions;
};

/// Typed, checked access to one map of a recipe. Asking for a key is what makes it known, so the
/// code that uses a setting is also its only declaration. A null value counts as left out.
class Options {
 public:
  /// `resolution` must outlive these options and those made from them.
  Options(const Setting& given, Resolution& resolution);

  double number(std::string_view key, Range range, const Default<double>& fallback);
  int64_t integer(std::string_view key, Range range, const Default<int64_t>& fallback);
  std::optional<int64_t> optional_integer(std::string_view key, Range range);
  std::optional<double> optional_number(std::string_view key, Range range);
  bool flag(std::string_view key, const Default<bool>& fallback);
  /// Empty if left out. `resolve`, if given, turns that into the value that is used and saved.
  std::string text(std::string_view key,
                   const std::function<std::string(const std::string&)>& resolve = {});
  /// The same for one text or a list of them, which may also be given on lines of their own.
  /// Returns them on lines.
  std::string lines(std::string_view key,
                    const std::function<std::string(const std::string&)>& resolve);
  /// One word or a list of them. If there are `names`, each must be one of those.
  std::vector<std::string> words(std::string_view key, const std::vector<std::string>& fallback,
                                 const std::vector<std::string>& names = {});
  /// The enumerator whose number is the place of the chosen name.
  template <class Enum>
  Enum pick(std::string_view key, const std::vector<std::string>& names, Enum fallback) {
    const std::string name = choice(key, names, {names.at(static_cast<size_t>(fallback))});
    size_t index = 0;
    while (names[index] != name) ++index;
    return static_cast<Enum>(index);
  }
  std::string choice(std::string_view key, const std::vector<std::string>& names,
                     const Default<std::string>& fallback);
  /// A list of `count` numbers, for which one number may stand; any length if `count` is 0.
  std::vector<double> numbers(std::string_view key, size_t count, Range range,
                              const Default<std::vector<double>>& fallback);

  /// Whether the recipe gives it a value other than `auto`.
  bool is_set(std::string_view key) const { return given(key, true) != nullptr; }
  bool is_list(std::string_view key) const {
    return is_set(key) && given(key, true)->kind == Setting::list;
  }
  bool is_map(std::string_view key) const {
    return is_set(key) && given(key, true)->kind == Setting::map;
  }
  /// Of a key that is a list.
  int64_t length(std::string_view key) const { return std::ssize(given(key, true)->children); }
  /// Whether the recipe says `auto` in so many words.
  bool is_auto(std::string_view key) const { return given(key, true) != given(key, false); }

  Options section(std::string_view key);
  /// A list of maps, in which a bare word stands for {name: word}.
  std::vector<Options> sections(std::string_view key, const Default<Setting>& fallback);

  /// Accepts a key that has no effect here, and says so if the recipe sets it.
  void unused(std::string_view key, const std::string& reason);
  /// Leaves a key that has been read out of the saved recipe.
  void forget(std::string_view key) { record(key, {Setting::unused}, nullptr, ""); }
  /// Warns of something about a key already read.
  void remark(std::string_view key, const std::string& reason);
  /// Replaces the value of a key already read, and says so.
  void overrule(std::string_view key, int64_t value, const std::string& reason);
  /// Refuses a key's value, as "file:line: key is value, but <problem>".
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

 private:
  Options(Setting given, Setting& resolved, std::string path, Resolution& resolution);

  std::string path_of(std::string_view key) const;
  /// The given value, or null if the default applies.
  const Setting* given(std::string_view key, bool may_be_auto) const;
  void record(std::string_view key, Setting value, const Setting* given, const std::string& reason);
  double parse_number(std::string_view key, const Setting& setting, Range range) const;

  Setting given_;
  Setting* resolved_;
  std::string path_;
  Resolution* resolution_;
};

/// Refuses the first key of `given` that nothing asked for, naming the nearest known one.
void reject_unknown_keys(const Setting& given, const Setting& resolved);

}  // namespace passl
