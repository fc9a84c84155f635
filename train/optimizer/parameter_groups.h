// Learning rates, weight decays and exemptions that apply to only some of the parameters.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/variables.h"
#include "core/settings/options.h"

namespace passl {

namespace op {
struct Segment;
}

/// A pattern selects parameters. It is a wildcard on their names, or one of three words that go by
/// Variable::kind: `norms` selects the scales and shifts of normalisation layers, `biases` selects
/// biases and those shifts, and `embeddings` selects learned tokens and tables of positions.
struct ParameterGroups {
  struct Group {
    std::vector<std::string> patterns{};
    double rate_scale = 1;
    bool has_constant_rate = false;  // the rate stays at its peak, whatever the schedule
    std::optional<double> weight_decay{};
  };

  /// The parameters that these patterns select are neither decayed nor rescaled by LARS.
  std::vector<std::string> exempt{};
  /// A parameter belongs to the first group that selects it.
  std::vector<Group> groups{};
  /// The factor on the rate of each pretrained parameter, by its name. A group's `rate_scale`
  /// replaces it, unless that is 1. These parameters also follow Optimizer::waiting_share.
  std::map<std::string, double> pretrained_scales{};

  /// Describes each parameter's part of `slice`, a range of the flat parameter buffer. A parameter
  /// outside the slice gets an empty segment, so that the segments of all slices line up for a
  /// reduction. Refuses a wildcard that selects no parameter.
  std::vector<op::Segment> segments(const Variables& variables, const Variable& slice,
                                    double peak_rate) const;
};

/// Reads the keys `exempt` and `groups` of a recipe's `optimizer` section.
ParameterGroups read_parameter_groups(Options& options, bool exempts_by_default);

}  // namespace passl
