#include "train/optimizer/parameter_groups.h"

#include <algorithm>
#include <set>

#include <fnmatch.h>

#include "core/operations/updates.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

bool selects(const std::string& pattern, const Variable& parameter) {
  const VariableKind kind = parameter.kind;
  if (pattern == "biases") return kind == VariableKind::bias || kind == VariableKind::norm_shift;
  if (pattern == "norms")
    return kind == VariableKind::norm_scale || kind == VariableKind::norm_shift;
  if (pattern == "embeddings") return kind == VariableKind::embedding;
  return fnmatch(pattern.c_str(), parameter.name.c_str(), 0) == 0;
}

/// Refuses a wildcard that selects nothing, which is likely a typing mistake. The three words may
/// select nothing, because they are defaults and a model need not have biases or norms.
void check_patterns(const std::vector<std::string>& patterns, const char* key,
                    const Variables& variables) {
  const std::vector<const Variable*> parameters = variables.global(Region::parameters);
  for (const std::string& pattern : patterns) {
    const auto is_selected = [&](const Variable* parameter) {
      return selects(pattern, *parameter);
    };
    if (pattern == "biases" || pattern == "norms" || pattern == "embeddings" ||
        std::ranges::any_of(parameters, is_selected))
      continue;
    std::set<std::string> parts;
    for (const Variable* parameter : parameters)
      parts.insert(parameter->name.substr(0, parameter->name.find('.')) + ".*");
    reject(
        "'{}' in optimizer.{} matches no parameter that is trained. Try biases, norms, embeddings, "
        "or a "
        "pattern within: {}.",
        pattern, key, join({parts.begin(), parts.end()}));
  }
}

}  // namespace

std::vector<op::Segment> ParameterGroups::segments(const Variables& variables,
                                                   const Variable& slice, double peak_rate) const {
  check_patterns(exempt, "exempt", variables);
  for (const Group& group : groups) check_patterns(group.patterns, "groups", variables);

  const auto element = static_cast<int64_t>(size_of(slice.type.dtype));
  std::vector<op::Segment> all;
  for (const Variable* parameter : variables.in(Region::parameters)) {
    const auto is_selected_by = [&](const std::vector<std::string>& patterns) {
      return std::ranges::any_of(
          patterns, [&](const std::string& pattern) { return selects(pattern, *parameter); });
    };
    const auto end = static_cast<int64_t>(parameter->end());
    op::Segment segment{
        .end = std::clamp<int64_t>((end - static_cast<int64_t>(slice.offset)) / element, 0,
                                   slice.type.elements()),
        .is_adapted = !is_selected_by(exempt)};
    if (!segment.is_adapted) segment.decay = {.factor = 0};
    const auto group = std::ranges::find_if(groups, is_selected_by, &Group::patterns);
    const auto pretrained = pretrained_scales.find(parameter->name);
    segment.waits = pretrained != pretrained_scales.end();
    if (segment.waits) segment.rate.factor = pretrained->second;
    if (group != groups.end()) {
      if (group->rate_scale != 1) segment.rate.factor = group->rate_scale;
      if (group->has_constant_rate)
        segment.rate = {.factor = 0, .offset = segment.rate.factor * peak_rate};
      if (const std::optional<double> decay = group->weight_decay)
        segment.decay = {.factor = 0, .offset = *decay};
    }
    all.push_back(segment);
  }
  return all;
}

ParameterGroups read_parameter_groups(Options& options, bool exempts_by_default) {
  ParameterGroups result{options.words("exempt", exempts_by_default
                                                     ? std::vector<std::string>{"biases", "norms"}
                                                     : std::vector<std::string>{})};
  for (Options& item : options.sections("groups", {Setting{Setting::list}})) {
    ParameterGroups::Group group{
        .patterns = item.words("match", {}),
        .rate_scale = item.number("lr_scale", kNonNegative, {1}),
        .has_constant_rate = item.flag("constant_lr", {false}),
        .weight_decay = item.optional_number("weight_decay", kNonNegative)};
    if (group.patterns.empty())
      item.refuse("match", "a group is written as {match: backbone.*, lr_scale: 0.1}");
    result.groups.push_back(std::move(group));
  }
  return result;
}

}  // namespace passl
