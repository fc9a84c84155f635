#pragma once

// The block of a Vision Transformer, which MAE's decoder is made of too.

#include "models/layers.h"

namespace passl {

/// What lies between the two linear layers of a block's MLP.
enum class ViTActivation : uint8_t {
  gelu,        // the exact one, with erf
  quick_gelu,  // x * sigmoid(1.702 x), as in OpenAI's CLIP
  swiglu,      // SiLU of the first half of the channels, times the second half
  tanh_gelu,   // the approximation of GELU by tanh
};

/// How a transformer's weights are drawn.
enum class ViTInit : uint8_t {
  normal,        // with a deviation of 0.02, as in timm and DINO
  xavier,        // as in MAE
  split_xavier,  // with the queries, keys and values as three layers, as in MoCo v3
};

/// The layers of each block.
struct ViTBlock {
  int64_t heads = 3;
  int64_t mlp_width = 768;  // the inputs of the MLP's second layer
  ViTActivation activation = ViTActivation::gelu;
  bool has_qkv_bias = true;
  bool has_layer_scale = false;  // whether a learned vector scales each residual branch
};

/// Applies a block to tokens x, [images, tokens, width].
struct TransformerBlock {
  /// Each image's factors on the two branches, from DropPath. Either may be absent.
  struct Kept {
    Tensor attention;
    Tensor mlp;
  };

  Tensor operator()(const Scope& block, Tensor x) const {
    return finish(block, x, attend(block, x), {});
  }

  /// Runs the block as far as the output of its attention heads, which is shaped like x.
  Tensor attend(const Scope& block, Tensor x) const;
  /// Runs the rest, which treats each token by itself. x is the block's input.
  Tensor finish(const Scope& block, Tensor x, Tensor attended, const Kept& kept) const;

  LinearInit linear_init() const {
    return init == ViTInit::normal ? LinearInit::normal_02 : LinearInit::xavier;
  }

  ViTBlock sizes;
  double norm_epsilon = 1e-6;
  ViTInit init = ViTInit::normal;
  /// The rotations of rotary positions, each [patches, head width / 2], if there are any.
  Tensor cosines{};
  Tensor sines{};
};

/// Returns a constant [1, rows, width].
Tensor zero_tokens(Trace& trace, int64_t rows, int64_t width);

}  // namespace passl
