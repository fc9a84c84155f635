#include "train/optimizer.h"

#include <fmt/core.h>

#include "core/gradients.h"
#include "core/ops.h"

namespace passl {
namespace {

Variable like_parameters(const Trace& trace, Region region) {
  return trace.variables.flat(region, Region::parameters, trace.master);
}

}  // namespace

Optimizer read_optimizer(Options options, int64_t batch_size) {
  options.choice("name", {"sgd"}, {"sgd"});
  const double base = options.number("base_lr", kNonNegative, {0.03});
  return {
      .rate = options.number("lr", kNonNegative,
                             {base * static_cast<double>(batch_size) / 256,
                              fmt::format("base_lr {} x batch_size {} / 256", base, batch_size)}),
      .momentum = options.number("momentum", kFraction, {0.9}),
      .weight_decay = options.number("weight_decay", kNonNegative, {1e-4}),
      .clip_norm = options.number("clip_grad_norm", kNonNegative, {0}),
  };
}

Tensor append_gradients(Trace& trace, Tensor loss) {
  const std::vector<const Variable*> parameters = trace.variables.in(Region::parameters);
  std::vector<Tensor> weights;
  weights.reserve(parameters.size());
  for (const Variable* parameter : parameters) weights.push_back(trace.graph.read(*parameter));
  const std::vector<Tensor> results = gradients(loss, weights);
  for (size_t i = 0; i < parameters.size(); ++i) {
    trace.graph.emit(trace.variables.mirror(*parameters[i], Region::gradients, "gradient."),
                     results[i]);
  }
  return pow(sum_of_squares(trace.graph.read(like_parameters(trace, Region::gradients))), 0.5);
}

void append_update(Trace& trace, const Optimizer& optimizer, Tensor gradient_norm, Tensor rate,
                   Tensor commit) {
  for (const Variable* parameter : trace.variables.in(Region::parameters)) {
    trace.variables.mirror(*parameter, Region::optimizer, "velocity.");
  }
  // min(1, limit / (norm + 1e-6)), as in PyTorch's clip_grad_norm_.
  const Tensor scale = optimizer.clip_norm > 0
                           ? pow(at_least((gradient_norm + 1e-6) / optimizer.clip_norm, 1), -1)
                           : affine(gradient_norm, 0, 1);
  trace.graph.update(
      op::SgdUpdate{optimizer.momentum, optimizer.weight_decay},
      {commit, trace.graph.read(like_parameters(trace, Region::gradients)), scale, rate},
      {like_parameters(trace, Region::parameters), like_parameters(trace, Region::optimizer)});
}

}  // namespace passl
