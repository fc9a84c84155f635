#pragma once

// The notation for the layers of transformers and ConvNeXts, which extends that of core/ops.h. The
// operations' structs give the exact arithmetic. Results have the type of x, and weights have its
// master type.

#include "core/graph/graph.h"
#include "core/operations/linear.h"

namespace passl {

/// The operands and attributes of `fused_linear`. Only the weight is required.
struct LinearLayer {
  Tensor weight;  // [K, C] or [K, P, P, C]; 2K in place of K if `gated`
  Tensor bias{};  // one for each output of the weight
  op::Linear::Activation activation = op::Linear::identity;
  bool gated = false;
  Tensor scale{};     // [K]
  Tensor residual{};  // like the result
  Tensor kept{};      // [N, 1]
};
/// activation(x * transpose(weight) + bias) * scale * kept + residual. A weight [K, C] turns x
/// [..., C] into [..., K]. A weight [K, P, P, C] turns each P x P patch of x [N, H, W, C] into a
/// pixel of [N, H / P, W / P, K].
Tensor fused_linear(Tensor x, const LinearLayer& layer);

/// Normalises each row of x [..., C], and applies scale [C] and shift [C].
Tensor layer_norm(Tensor x, Tensor scale, Tensor shift, double epsilon);

/// x [N, H, W, C], weight [C, R, R, 1] and bias [C] give [N, H, W, C]. R is odd. `bias` may be
/// absent.
Tensor depthwise_conv(Tensor x, Tensor weight, Tensor bias);

/// ConvNeXt V2's global response normalisation of x [N, H, W, C], with scale [C] and shift [C].
/// With g the length of each channel of an image, it is x + x * g / (mean(g) + epsilon) * scale +
/// shift.
Tensor global_response_norm(Tensor x, Tensor scale, Tensor shift, double epsilon);

/// Self-attention: queries, keys and values [N, T, 3C] give [N, T, C]. With `cosines` and `sines`,
/// each [R, C / heads / 2], the queries and keys of the last R tokens are rotated.
Tensor attention(Tensor qkv, int64_t heads, Tensor cosines = {}, Tensor sines = {});

/// Puts the S rows of `prefix` [..., C] before the T tokens of each image of x [N, ..., C], and
/// adds the S + T rows of `positions` [..., C]. The result is [N, S + T, C]. Either may be absent.
Tensor join_tokens(Tensor x, Tensor prefix, Tensor positions);
/// Takes consecutive tokens of each image of x [N, ..., C], from number `first` on. `shape` is that
/// of the result, such as [N, C] for one token or [N, H, W, C] for a map of H * W tokens.
Tensor slice_tokens(Tensor x, int64_t first, const Shape& shape);

/// Takes the tokens at `places` [N, K] from each image of x [N, ..., C], which gives [N, K, C].
Tensor gather_tokens(Tensor x, Tensor places);
/// Puts the tokens of x [N, K, C] at `places` [N, K] among zeros, which gives [N, tokens, C].
Tensor scatter_tokens(Tensor x, Tensor places, int64_t tokens);

}  // namespace passl
