#include "recipe/passl/parameter_names.h"

#include <algorithm>
#include <cmath>

#include "core/support/text.h"

namespace passl {
namespace {

constexpr std::string_view kBackbonePart = "backbone.";

/// Replaces each number with '#', so that one name can stand for those of all blocks.
std::string without_numbers(const std::string& name) {
  std::string result;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !result.ends_with('#')) result += is_digit ? '#' : letter;
  }
  return result;
}

/// Returns the names of the backbone's trained parameters, with '#' for each number.
std::vector<std::string> backbone_names(const Translation& out) {
  if (out.model.is_frozen) return {};
  std::vector<std::string> names;
  std::vector<std::string> layers{"conv#", "bn#", "layer#.#.conv#", "layer#.#.bn#",
                                  "layer#.#.downsample.#"};
  if (out.model.vit_depth > 0) {
    const auto is = [&](const char* key, std::string_view value) {
      const Setting* given = out.overridden(key);
      return lowercase((given != nullptr ? given : out.ours().find(key))->value) == value;
    };
    layers = {"blocks.#.norm#", "blocks.#.attn.qkv", "blocks.#.attn.proj", "blocks.#.mlp.fc#",
              is("backbone.fc_norm", "true") ? "fc_norm" : "norm"};
    if (is("backbone.frozen_patches", "false")) layers.emplace_back("patch_embed.proj");
    if (is("backbone.position_table", "learned")) names.emplace_back("pos_embed");
    names.emplace_back("cls_token");
  }
  for (const std::string& layer : layers)
    names.insert(names.end(), {layer + ".weight", layer + ".bias"});
  return names;
}

/// Returns the patterns for the trained parameters whose names in PASSL hold `text`.
std::vector<std::string> patterns_with(const std::string& text, const Translation& out) {
  if (text == "bias" || text == ".bias") return {"biases"};
  if (text == "weight" || text == ".weight") return {"*.weight"};
  std::vector<std::string> patterns;
  for (const Translation::Part& part : out.model.parts) {
    if (part.theirs.find(text) != std::string::npos) patterns.push_back(part.ours + "*");
  }
  const auto holds_text = [sought = without_numbers(text)](const std::string& name) {
    return name.find(sought) != std::string::npos;
  };
  if (std::ranges::any_of(backbone_names(out), holds_text))
    patterns.push_back(fmt::format("{}*{}*", kBackbonePart, text));
  return patterns.empty() ? patterns_from(text, out) : patterns;
}

}  // namespace

std::vector<std::string> patterns_from(const std::string& start, const Translation& out) {
  std::vector<std::string> patterns;
  for (const Translation::Part& part : out.model.parts) {
    if (part.theirs.starts_with(start)) {
      patterns.push_back(part.ours + "*");
    } else if (part.ours == kBackbonePart && start.starts_with(part.theirs)) {
      const std::string rest = start.substr(part.theirs.size());
      const auto begins_so = [sought = without_numbers(rest)](const std::string& name) {
        return name.starts_with(sought);
      };
      if (std::ranges::any_of(backbone_names(out), begins_so))
        patterns.push_back(fmt::format("{}{}*", kBackbonePart, rest));
    } else if (start == part.theirs + "weight" || start == part.theirs + "bias") {
      patterns.push_back(part.ours + start.substr(part.theirs.size()));
    }
  }
  return patterns;
}

std::string list_of_patterns(const std::vector<std::string>& patterns) {
  return patterns.empty() ? "[]" : fmt::format("['{}']", join(patterns, "', '"));
}

void translate_exemptions(Options& optimizer, const char* key, Translation& out) {
  std::vector<std::string> exempt;
  for (const std::string& text : optimizer.words(key, {})) {
    const std::vector<std::string> patterns = patterns_with(text, out);
    if (patterns.empty())
      out.add_departure("'{}' in {} exempts nothing here. optimizer.exempt takes our names", text,
                        key);
    exempt.insert(exempt.end(), patterns.begin(), patterns.end());
  }
  out.set("optimizer.exempt", "{}", list_of_patterns(exempt));
}

bool translate_layer_decay(Options& optimizer, Translation& out) {
  const double decay = optimizer.number("layer_decay", {0, 1, true}, {1});
  if (decay == 1) return false;
  const int64_t depth = out.model.vit_depth;
  if (depth == 0 || out.model.is_frozen)
    optimizer.refuse("layer_decay", "it needs a ViT that is trained. Use optimizer.groups");
  std::vector<std::string> groups;
  const auto add = [&](const std::string& pattern, int64_t power) {
    groups.push_back(fmt::format("match: '{}{}', lr_scale: {:.12g}", kBackbonePart, pattern,
                                 std::pow(decay, power)));
  };
  for (int64_t block = 0; block < depth; ++block)
    add(fmt::format("blocks.{}.*", block), depth - block);
  add("*norm.*", 0);
  add("*", depth + 1);  // what is left is the stem
  out.set("optimizer.groups", "{}", list_of_maps(groups));
  out.add_departure(
      "layer_decay lowers the rate with each block towards the input, as in BEiT. PASSL cannot "
      "apply it to this model");
  return true;
}

}  // namespace passl
