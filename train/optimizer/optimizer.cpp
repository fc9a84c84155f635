#include "train/optimizer/optimizer.h"

#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/graph/gradients.h"
#include "core/ops.h"
#include "core/support/text.h"

namespace passl {
namespace {

using Rule = op::SegmentUpdate::Rule;

struct Usual {
  std::string_view name;
  double base_rate;
  double decay;
};
constexpr std::array<Usual, 4> kUsual{{{"sgd", 0.03, 1e-4},
                                       {"lars", 0.3, 1e-6},
                                       {"original_lars", 0.3, 1e-6},
                                       {"adamw", 5e-4, 0.04}}};

bool is_lars(Rule rule) { return rule == Rule::lars || rule == Rule::original_lars; }

/// Whether op::SgdUpdate can do it.
bool is_plain(const Optimizer& optimizer) {
  return optimizer.rule == Rule::sgd && !optimizer.nesterov && !optimizer.decay_schedule &&
         optimizer.groups.exempt.empty() && optimizer.groups.groups.empty();
}

}  // namespace

Optimizer read_optimizer(Options options, int64_t batch_size, Clock clock) {
  const std::vector<std::string> names = names_in(kUsual);
  const Rule rule = options.pick("name", names, Rule::sgd);
  const std::string idle = "the optimiser is " + names[rule];
  const double base = options.number("base_lr", kNonNegative, {kUsual.at(rule).base_rate});
  options.forget("base_lr");  // a saved recipe with both would leave it open which one counts
  const double rate =
      options.number("lr", kNonNegative,
                     {base * static_cast<double>(batch_size) / 256,
                      fmt::format("base_lr {} x batch_size {} / 256", base, batch_size)});
  const double momentum = options.number("momentum", {0, rule == Rule::adamw ? 0.9999 : 1}, {0.9});
  const Ramp decay = read_ramp(options, "weight_decay", kNonNegative, kUsual.at(rule).decay, clock);
  Optimizer optimizer{rate, momentum, decay.start,
                      options.number("clip_grad_norm", kNonNegative, {0}), rule};
  if (!decay.is_constant()) optimizer.decay_schedule = decay;

  const auto number_if = [&](bool is_used, const char* key, Range range, double fallback) {
    if (!is_used) options.unused(key, idle);
    return is_used ? options.number(key, range, {fallback}) : 0;
  };
  optimizer.trust = number_if(is_lars(rule), "trust_coefficient", kPositive, 0.001);
  optimizer.second_momentum = number_if(rule == Rule::adamw, "beta2", {0, 0.999999}, 0.999);
  optimizer.epsilon = rule == Rule::adamw
                          ? options.number("epsilon", kPositive, {1e-8})
                          : number_if(rule == Rule::original_lars, "epsilon", kNonNegative, 0);
  if (rule == Rule::adamw) {
    options.unused("nesterov", idle);
  } else {
    optimizer.nesterov = options.flag("nesterov", {false});
  }
  optimizer.groups = read_parameter_groups(options, rule != Rule::sgd);
  return optimizer;
}

std::vector<Work::Result> parameter_gradients(Trace& trace, Tensor loss, Tensor scale) {
  const std::vector<const Variable*> parameters = trace.variables.whole(Region::parameters);
  std::vector<Tensor> weights;
  weights.reserve(parameters.size());
  for (const Variable* parameter : parameters) weights.push_back(trace.graph.read(*parameter));
  const std::vector<Tensor> found = gradients(loss, weights, scale);
  std::vector<Work::Result> results(found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    results[i] = {found[i], trace.variables.mirror(*parameters[i], Region::gradients, "gradient.")};
  }
  return results;
}

OptimizerSlice all_parameters(Trace& trace, const Optimizer& optimizer, size_t unit) {
  Variables& variables = trace.variables;
  const bool is_adam = optimizer.rule == Rule::adamw;
  for (const Variable* parameter : variables.whole(Region::parameters)) {
    variables.mirror(*parameter, Region::optimizer, "velocity.");
    if (is_adam) variables.mirror(*parameter, Region::second_moments, "second_moment.");
  }
  variables.pad(Region::parameters, unit);
  const auto flat = [&](Region region) {
    variables.pad(region, unit);
    return variables.flat(region, Region::parameters, trace.master);
  };
  return {flat(Region::parameters), flat(Region::gradients), flat(Region::optimizer),
          is_adam ? flat(Region::second_moments) : Variable{}};
}

Update::Update(const Optimizer& optimizer, const Variables& variables, OptimizerSlice slice,
               Graph& graph)
    : optimizer_(optimizer), slice_(std::move(slice)) {
  const Tensor gradient = graph.read(slice_.gradient);
  if (!is_plain(optimizer))
    segments_ = optimizer.groups.segments(variables, slice_.weights, optimizer.rate);
  if (!is_lars(optimizer.rule)) {
    gradient_norm_ = pow(slice_.over_stages(slice_.over_slices(sum_of_squares(gradient))), 0.5);
    return;
  }

  const DType dtype = gradient.dtype();
  products_ = slice_.over_slices(graph.add(op::SegmentProducts{segments_},
                                           {gradient, graph.read(slice_.weights)},
                                           {{dtype, {std::ssize(segments_), 3}}})[0]);
  gradient_norm_ =
      pow(slice_.over_stages(sum(products_ * graph.constant({dtype, {3}}, {1, 0, 0}))), 0.5);
}

void Update::append(Tensor gradient_norm, Tensor rate, Tensor commit,
                    const Scheduler& scheduled) const {
  Graph& graph = *rate.graph;
  // min(1, limit / (norm + 1e-6)), as in PyTorch's clip_grad_norm_.
  const Tensor scale = optimizer_.clip_norm > 0
                           ? pow(at_least((gradient_norm + 1e-6) / optimizer_.clip_norm, 1), -1)
                           : affine(gradient_norm, 0, 1);
  const Tensor gradient = graph.read(slice_.gradient);
  if (is_plain(optimizer_)) {
    return graph.update(op::SgdUpdate{optimizer_.momentum, optimizer_.weight_decay},
                        {commit, gradient, scale, rate}, {slice_.weights, slice_.velocity});
  }
  const Tensor decay = optimizer_.decay_schedule
                           ? scheduled("weight_decay", optimizer_.decay_schedule)
                           : graph.constant(rate.type(), {optimizer_.weight_decay});
  const auto correction = [&](const char* name, double momentum) {
    if (optimizer_.rule != Rule::adamw) return Tensor{};
    return scheduled(name, [=](int64_t step) { return 1 / (1 - std::pow(momentum, step + 1)); });
  };
  graph.update(
      op::SegmentUpdate{optimizer_.rule, optimizer_.momentum, optimizer_.nesterov, optimizer_.trust,
                        optimizer_.second_momentum, optimizer_.epsilon, segments_},
      {commit, gradient, scale, rate, decay, products_,
       correction("first_correction", optimizer_.momentum),
       correction("second_correction", optimizer_.second_momentum)},
      {slice_.weights, slice_.velocity, slice_.second_moment});
}

void keep_unit_rows(const std::vector<Variable>& parameters, Tensor commit) {
  Graph& graph = *commit.graph;
  for (const Variable& rows : parameters)
    graph.update(op::MovingAverage{}, {commit, l2_normalize(graph.read(rows)), commit}, {rows});
}

Tensor append_gradients(Trace& trace, Tensor loss) {
  for (const Work::Result& result : parameter_gradients(trace, loss)) {
    trace.graph.emit(result.variable, result.value);
  }
  return Update({}, trace.variables, all_parameters(trace, {}), trace.graph).gradient_norm();
}

void append_update(Trace& trace, const Optimizer& optimizer, Tensor gradient_norm, Tensor rate,
                   Tensor commit) {
  Update(optimizer, trace.variables, all_parameters(trace, optimizer), trace.graph)
      .append(gradient_norm, rate, commit);
}

}  // namespace passl
