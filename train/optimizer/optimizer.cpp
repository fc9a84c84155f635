#include "train/optimizer/optimizer.h"

#include <array>

#include <fmt/core.h>

#include "core/support/text.h"

namespace passl {
namespace {

using Rule = OptimizerRule;

/// The defaults of one rule.
struct RuleDefaults {
  std::string_view name;
  double base_rate;  // for a batch of 256 images
  double decay;
};
/// The entries are in the order of Rule.
constexpr std::array<RuleDefaults, 5> kRuleDefaults{{{"sgd", 0.03, 1e-4},
                                                     {"lars", 0.3, 1e-6},
                                                     {"original_lars", 0.3, 1e-6},
                                                     {"adamw", 5e-4, 0.04},
                                                     {"larc", 0.3, 1e-6}}};

}  // namespace

Optimizer read_optimizer(Options options, int64_t batch_size, Clock clock) {
  const std::vector<std::string> names = names_in(kRuleDefaults);
  const Rule rule = options.pick("name", names, Rule::sgd);
  const RuleDefaults& defaults = kRuleDefaults.at(static_cast<size_t>(rule));
  const std::string why_unused = "the optimiser is " + std::string(defaults.name);
  const double base = options.number("base_lr", kNonNegative, {defaults.base_rate});
  // Only `lr` is saved: a recipe with both keys would leave it unclear which one counts.
  options.forget("base_lr");
  const double rate =
      options.number("lr", kNonNegative,
                     {base * static_cast<double>(batch_size) / 256,
                      fmt::format("base_lr {} x batch_size {} / 256", base, batch_size)});
  const double momentum = options.number("momentum", {0, rule == Rule::adamw ? 0.9999 : 1}, {0.9});
  const Ramp decay = read_ramp(options, "weight_decay", kNonNegative, defaults.decay, clock);
  Optimizer optimizer{.rate = rate,
                      .momentum = momentum,
                      .weight_decay = decay.start,
                      .clip_norm = options.number("clip_grad_norm", kNonNegative, {0}),
                      .rule = rule};
  if (!decay.is_constant()) optimizer.decay_schedule = decay;

  const auto number_if = [&](bool is_used, const char* key, Range range, double fallback) {
    if (!is_used) options.unused(key, why_unused);
    return is_used ? options.number(key, range, {fallback}) : 0;
  };
  optimizer.trust = number_if(optimizer.has_trust_ratio(), "trust_coefficient", kPositive, 0.001);
  if (rule == Rule::larc) {
    optimizer.clips_trust = options.flag("clip_trust", {false});
  } else {
    options.unused("clip_trust", why_unused);
  }
  optimizer.second_momentum = number_if(rule == Rule::adamw, "beta2", {0, 0.999999}, 0.999);
  optimizer.epsilon = rule == Rule::adamw
                          ? options.number("epsilon", kPositive, {1e-8})
                          : number_if(rule == Rule::original_lars || rule == Rule::larc, "epsilon",
                                      kNonNegative, rule == Rule::larc ? 1e-8 : 0);
  if (rule == Rule::adamw) {
    options.unused("nesterov", why_unused);
  } else {
    optimizer.nesterov = options.flag("nesterov", {false});
  }
  optimizer.groups = read_parameter_groups(
      options, /*exempts_by_default=*/rule != Rule::sgd && rule != Rule::larc);
  return optimizer;
}

}  // namespace passl
