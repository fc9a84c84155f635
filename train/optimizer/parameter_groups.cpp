#include "train/optimizer/parameter_groups.h"

#include <algorithm>
#include <set>

#include <fnmatch.h>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

bool picks(const std::string& pattern, const Variable& parameter, const Variables& variables) {
  const std::string& name = parameter.name;
  if (pattern == "biases") return name.ends_with(".bias");
  if (pattern == "norms") return belongs_to_norm(parameter, variables);
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

void check_patterns(const std::vector<std::string>& patterns, const char* key,
                    const Variables& variables) {
  const std::vector<const Variable*> parameters = variables.whole(Region::parameters);
  for (const std::string& pattern : patterns) {
    const auto is_picked = [&](const Variable* parameter) {
      return picks(pattern, *parameter, variables);
    };
    if (pattern == "biases" || pattern == "norms" || std::ranges::any_of(parameters, is_picked))
      continue;
    std::set<std::string> parts;
    for (const Variable* parameter : parameters)
      parts.insert(parameter->name.substr(0, parameter->name.find('.')) + ".*");
    reject(
        "'{}' in optimizer.{} matches no parameter that is trained. Try biases, norms, or a "
        "pattern within: {}.",
        pattern, key, join({parts.begin(), parts.end()}));
  }
}

}  // namespace

bool belongs_to_norm(const Variable& parameter, const Variables& variables) {
  const std::string& name = parameter.name;
  return variables.find(name.substr(0, name.rfind('.')) + ".running_mean") != nullptr;
}

std::vector<op::Segment> ParameterGroups::segments(const Variables& variables,
                                                   const Variable& slice, double peak_rate) const {
  check_patterns(exempt, "exempt", variables);
  for (const Group& group : groups) check_patterns(group.patterns, "groups", variables);

  const auto element = static_cast<int64_t>(size_of(slice.type.dtype));
  std::vector<op::Segment> all;
  for (const Variable* parameter : variables.in(Region::parameters)) {
    const auto is_picked_by = [&](const std::vector<std::string>& patterns) {
      return std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return picks(pattern, *parameter, variables);
      });
    };
    const auto end = static_cast<int64_t>(parameter->offset + aligned(parameter->type.bytes()));
    op::Segment segment{std::clamp<int64_t>((end - static_cast<int64_t>(slice.offset)) / element, 0,
                                            slice.type.elements()),
                        !is_picked_by(exempt)};
    if (!segment.is_adapted) segment.decay = {0, 0};
    const auto group = std::ranges::find_if(groups, is_picked_by, &Group::patterns);
    if (group != groups.end()) {
      segment.rate = {group->rate_scale, 0};
      if (group->has_constant_rate) segment.rate = {0, group->rate_scale * peak_rate};
      if (const std::optional<double> decay = group->weight_decay) segment.decay = {0, *decay};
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
        item.words("match", {}), item.number("lr_scale", kNonNegative, {1}),
        item.flag("constant_lr", {false}), item.optional_number("weight_decay", kNonNegative)};
    if (group.patterns.empty())
      item.refuse("match", "a group is written as {match: backbone.*, lr_scale: 0.1}");
    result.groups.push_back(std::move(group));
  }
  return result;
}

}  // namespace passl
