// The layers that backbones and heads are made of. Each one declares its weights in the scope that
// it is given, under the names that PyTorch's layer has.
#pragma once

#include "core/operations/linear.h"
#include "models/scope.h"

namespace passl {

/// The variance of the normal distribution that a convolution's weights are drawn from.
enum class ConvInit : uint8_t {
  he_fan_out,  // 2 / fan-out, as in torchvision
  he_fan_in,   // 2 / fan-in
  lecun,       // 1 / fan-in
};

struct ConvOptions {
  int64_t filters = 0;
  int64_t size = 1;  // the side of the square kernel
  int64_t stride = 1;
  ConvInit init = ConvInit::he_fan_out;
};
/// Convolves `x`, which is [images, height, width, channels]. It adds no bias, and pads so that the
/// size stays the same at stride 1.
Tensor conv2d(const Scope& scope, Tensor x, const ConvOptions& options);

struct NormOptions {
  bool relu = false;
  Tensor residual{};  // added after normalising, and before the ReLU
  double initial_scale = 1;
  bool is_affine = true;  // whether it learns a scale and a shift
};
/// Normalises each channel, which is the last dimension of `x`. The scope decides whether it uses
/// the statistics of each batch-norm group, of the whole batch, or the running ones.
Tensor batch_norm(const Scope& scope, Tensor x, const NormOptions& options = {});

/// How a linear layer's weights are drawn. The bias starts at 0, except with `pytorch`, which draws
/// it like the weights.
enum class LinearInit : uint8_t {
  pytorch,    // uniform within 1 / sqrt(inputs)
  he,         // normal, with variance 2 / inputs
  xavier,     // uniform within sqrt(6 / (inputs + outputs))
  normal_01,  // normal, with standard deviation 0.01
  normal_02,  // normal, with standard deviation 0.02
};

Init weight_init(LinearInit init, int64_t inputs, int64_t outputs);

struct LinearOptions {
  int64_t outputs = 0;
  bool with_bias = true;
  LinearInit init = LinearInit::pytorch;
};
/// Maps [rows, inputs] to [rows, outputs], or tokens likewise. Given a feature map, it maps each
/// cell, and is stored as a 1x1 convolution. It multiplies at the activations' precision, and
/// returns the master type.
Tensor linear(const Scope& scope, Tensor x, const LinearOptions& options);

/// Maps [batch, features] to logits, [batch, classes], by the network's layer "classifier".
Tensor classifier(const Scope& network, Tensor features, int64_t classes);

// The remaining layers are those of transformers and ConvNeXts. They keep the type of x.

/// The standard deviation of the normal distribution that their weights are drawn from.
constexpr double kDenseDeviation = 0.02;

struct DenseOptions {
  int64_t outputs = 0;
  /// If it is above 0, the layer is a convolution whose kernel and stride have this side.
  int64_t patch = 0;
  bool with_bias = true;
  op::Linear::Activation activation = op::Linear::identity;
  /// Whether the layer has twice the outputs, of which the activated first half scales the second.
  bool is_gated = false;
  Tensor scale{};     // [outputs], applied after the activation
  Tensor residual{};  // added last
  Tensor kept{};      // from DropPath
  LinearInit init = LinearInit::normal_02;
};
/// A linear layer over the last dimension of `x`, fused with the steps that follow it.
Tensor dense(const Scope& scope, Tensor x, const DenseOptions& options);

/// Normalises over the last dimension of `x`.
Tensor layer_norm(const Scope& scope, Tensor x, double epsilon);

/// Filters each channel of `x`, [images, height, width, channels], by a kernel of this odd side,
/// and adds a bias. It pads so that the size stays the same.
Tensor depthwise_conv2d(const Scope& scope, Tensor x, int64_t size);

/// ConvNeXt V2's global response normalisation of `x`, which is [images, height, width, channels].
Tensor global_response_norm(const Scope& scope, Tensor x, double epsilon);

/// Stochastic depth (Huang et al., 2016): each image skips each residual branch of the student at
/// random. The probability grows evenly from 0 in the first block to `rate` in the last.
class DropPath {
 public:
  DropPath(const Scope& network, double rate, int64_t blocks, int64_t branches_each);

  /// Returns each image's factor on a branch, [images, 1], or nothing if no image skips it. A block
  /// whose scope has fixed weights is never skipped.
  Tensor operator()(const Scope& scope, int64_t block, int64_t branch = 0) const;

 private:
  Tensor factors_;  // [images, branches, 1]
  int64_t branches_each_;
};

}  // namespace passl
