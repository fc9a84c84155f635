#include "models/layers.h"

#include <cmath>

#include "core/layer_ops.h"
#include "core/operations/convolution.h"
#include "core/operations/norm.h"
#include "core/ops.h"

namespace passl {

Init weight_init(LinearInit init, int64_t inputs, int64_t outputs) {
  const auto fan_in = static_cast<double>(inputs);
  switch (init) {
    case LinearInit::he: return {Init::normal, std::sqrt(2 / fan_in)};
    case LinearInit::xavier:
      return {Init::uniform, std::sqrt(6 / static_cast<double>(inputs + outputs))};
    case LinearInit::normal_01: return {Init::normal, 0.01};
    case LinearInit::normal_02: return {Init::normal, 0.02};
    case LinearInit::pytorch: break;
  }
  return {Init::uniform, 1 / std::sqrt(fan_in)};
}

Tensor conv2d(const Scope& scope, Tensor x, const ConvOptions& options) {
  const auto [filters, size, stride, init] = options;
  const int64_t channels = x.type().columns();
  const int64_t fan = (init == ConvInit::he_fan_out ? filters : channels) * size * size;
  const double deviation = std::sqrt((init == ConvInit::lecun ? 1 : 2) / static_cast<double>(fan));
  const Tensor weight = scope.parameter("weight", VariableKind::conv_weight,
                                        {filters, size, size, channels}, {Init::normal, deviation});
  // Fixed statistics mean trained weights, whose ReLUs give mostly zeros. They also let the zeros
  // of a ReLU's gradient through the norm.
  return conv(x, weight,
              {.stride = stride, .padding = size / 2, .is_sparse = !scope.uses_batch_statistics()});
}

Tensor batch_norm(const Scope& scope, Tensor x, const NormOptions& options) {
  const int64_t channels = x.type().columns();
  Trace& trace = scope.trace();
  const auto vector = [&](std::string_view name, VariableKind kind, double start) {
    return options.is_affine
               ? scope.parameter(name, kind, {channels}, {Init::constant, start})
               : trace.graph.constant({trace.master, {channels}}, std::vector(channels, start));
  };
  const Tensor scale = vector("weight", VariableKind::norm_scale, options.initial_scale);
  const Tensor shift = vector("bias", VariableKind::norm_shift, 0);
  const Variable& mean = scope.statistic("running_mean", channels, 0);
  const Variable& variance = scope.statistic("running_var", channels, 1);

  if (!scope.uses_batch_statistics()) {
    return frozen_norm(x, scale, shift, options.residual, trace.graph.read(mean),
                       trace.graph.read(variance), options.relu);
  }
  const Normalized result = batch_norm(x, scale, shift, options.residual,
                                       {.groups = scope.norm_groups(), .relu = options.relu});
  scope.observe(mean, result.mean);
  scope.observe(variance, result.variance);
  return result.y;
}

Tensor linear(const Scope& scope, Tensor x, const LinearOptions& options) {
  const int64_t inputs = x.type().columns();
  const int64_t outputs = options.outputs;
  const Init start = weight_init(options.init, inputs, outputs);
  const bool is_map = x.shape().size() == 4;
  const Tensor weight =
      is_map ? scope.parameter("weight", VariableKind::conv_weight, {outputs, 1, 1, inputs}, start)
             : scope.parameter("weight", VariableKind::linear_weight, {outputs, inputs}, start);
  x = cast(x, scope.trace().activation);
  const Tensor y =
      cast(x.shape().size() == 3 ? fused_linear(x, {.weight = weight}) : conv(x, weight),
           scope.trace().master);
  if (!options.with_bias) return y;
  return y + scope.parameter("bias", VariableKind::bias, {outputs},
                             options.init == LinearInit::pytorch ? start : Init{});
}

Tensor classifier(const Scope& network, Tensor features, int64_t classes) {
  return linear(network / "classifier", features,
                {.outputs = classes, .init = LinearInit::normal_01});
}

Tensor dense(const Scope& scope, Tensor x, const DenseOptions& options) {
  const int64_t inputs = x.type().columns();
  const int64_t outputs = options.outputs * (options.is_gated ? 2 : 1);
  const int64_t patch = options.patch;
  const Init start =
      weight_init(options.init, inputs * std::max<int64_t>(patch * patch, 1), outputs);
  const Tensor weight =
      patch > 0 ? scope.parameter("weight", VariableKind::conv_weight,
                                  {outputs, patch, patch, inputs}, start)
                : scope.parameter("weight", VariableKind::linear_weight, {outputs, inputs}, start);
  const Tensor bias =
      options.with_bias ? scope.parameter("bias", VariableKind::bias, {outputs}, {}) : Tensor{};
  return fused_linear(x, {.weight = weight,
                          .bias = bias,
                          .activation = options.activation,
                          .gated = options.is_gated,
                          .scale = options.scale,
                          .residual = options.residual,
                          .kept = options.kept});
}

Tensor layer_norm(const Scope& scope, Tensor x, double epsilon) {
  const Shape vector{x.type().columns()};
  const Tensor scale =
      scope.parameter("weight", VariableKind::norm_scale, vector, {Init::constant, 1});
  const Tensor shift = scope.parameter("bias", VariableKind::norm_shift, vector, {});
  return layer_norm(x, scale, shift, epsilon);
}

Tensor depthwise_conv2d(const Scope& scope, Tensor x, int64_t size) {
  const int64_t channels = x.type().columns();
  const Tensor weight = scope.parameter("weight", VariableKind::conv_weight,
                                        {channels, size, size, 1}, {Init::normal, kDenseDeviation});
  return depthwise_conv(x, weight, scope.parameter("bias", VariableKind::bias, {channels}, {}));
}

Tensor global_response_norm(const Scope& scope, Tensor x, double epsilon) {
  const Shape vector{x.type().columns()};
  const Tensor scale = scope.parameter("weight", VariableKind::norm_scale, vector, {});
  const Tensor shift = scope.parameter("bias", VariableKind::norm_shift, vector, {});
  return global_response_norm(x, scale, shift, epsilon);
}

DropPath::DropPath(const Scope& network, double rate, int64_t blocks, int64_t branches_each)
    : branches_each_(branches_each) {
  if (rate == 0 || blocks == 1 || network.role() != Role::student || !network.trace().draw) return;
  factors_ = network.trace().draw(
      {blocks * branches_each, 1}, [=](Random& random, std::span<double> factors) {
        for (int64_t branch = 0; branch < std::ssize(factors); ++branch) {
          const int64_t block = branch / branches_each;
          const double chance = rate * static_cast<double>(block) / static_cast<double>(blocks - 1);
          factors[branch] = random.chance(chance) ? 0 : 1 / (1 - chance);
        }
      });
}

Tensor DropPath::operator()(const Scope& scope, int64_t block, int64_t branch) const {
  if (!factors_ || block == 0 || scope.has_fixed_weights()) return {};
  return slice_tokens(factors_, block * branches_each_ + branch, {factors_.shape()[0], 1});
}

}  // namespace passl
