#pragma once

#include <map>

#include "core/support/text.h"
#include "recipe/passl/translate.h"
#include "tests/support/commands.h"
#include "tests/support/recipes.h"

namespace passl::test {

/// Translates and reads a recipe of PASSL's, which is `file` unless another path is given.
class PasslTest : public CommandTest {
 protected:
  GivenRecipe assemble(const Words& overrides, const std::string& path = "") const {
    std::vector<Override> parsed;
    parsed.reserve(overrides.size());
    for (const std::string& text : overrides) parsed.push_back(parse_override(text));
    return assemble_recipe(path.empty() ? file : path, parsed);
  }
  Recipe read(const Words& overrides = {}, const std::string& path = "") const {
    return read_recipe(assemble(overrides, path).recipe, {path.empty() ? 3200 : 1'281'167});
  }
  static std::string value(const Recipe& recipe, const std::string& key) {
    const Setting* setting = recipe.resolved.find(key);
    return setting != nullptr ? to_string(*setting) : "(absent)";
  }
  static void expect_values(const Recipe& recipe,
                            const std::map<std::string, std::string>& expected) {
    for (const auto& [key, text] : expected) EXPECT_EQ(value(recipe, key), text) << key;
  }
  /// Each override must be refused with a message that holds its complaint.
  void expect_refusals(const std::map<std::string, std::string>& complaints) const {
    for (const auto& item : complaints)
      EXPECT_THAT(refusal([&] { read({item.first}); }), mentions(item.second)) << item.first;
  }
  /// Returns all the departures as one text.
  std::string departures(const Words& overrides = {}, const std::string& path = "") const {
    return join(assemble(overrides, path).departures, "\n");
  }

  std::string file;
};

}  // namespace passl::test
