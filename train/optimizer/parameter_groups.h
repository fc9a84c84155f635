#pragma once

#include <optional>

#include "core/graph/variables.h"
#include "core/operations/operation.h"
#include "core/settings/options.h"

namespace passl {

/// Which parameters the optimiser treats apart. They are picked by wildcard patterns on their
/// names, or by the words `biases` and `norms` (batch-norm's scales and shifts).
struct ParameterGroups {
  struct Group {
    std::vector<std::string> patterns;
    double rate_scale = 1;
    bool has_constant_rate = false;
    std::optional<double> weight_decay{};
  };

  std::vector<std::string> exempt{};  // neither decayed, nor rescaled by LARS
  std::vector<Group> groups{};        // a parameter is in the first that picks it

  /// One segment for each parameter, so that every slice of the flat buffer has the same number,
  /// though most may be empty. Refuses a pattern that picks nothing.
  std::vector<op::Segment> segments(const Variables& variables, const Variable& slice,
                                    double peak_rate) const;
};

/// The keys `exempt` and `groups` of the optimiser's section.
ParameterGroups read_parameter_groups(Options& options, bool exempts_by_default);

bool belongs_to_norm(const Variable& parameter, const Variables& variables);

}  // namespace passl
