// The multi-layer perceptrons that methods put on top of a backbone: projectors and predictors.
#pragma once

#include "models/layers.h"
#include "models/method.h"

namespace passl {

/// A stack of linear layers, whose variables are numbered as in PyTorch's Sequential. Its
/// batch-norm measures the whole batch of one view, whatever the backbone's groups are.
struct Head {
  /// Which linear layers have a bias.
  enum Bias : uint8_t { none, hidden_layers, last_layer, all };
  /// What follows the last linear layer: nothing, or a batch-norm.
  enum Ending : uint8_t { bare, norm, norm_without_affine };

  /// In the defaults that are given to read_head, a size of `n * kFeatures` stands for n times the
  /// number of the backbone's features.
  static constexpr int64_t kFeatures = -1;

  int64_t hidden = kFeatures;  // the width of the hidden layers; with 0, there are none
  int64_t dim = 128;           // the width of the output
  int64_t layers = 2;          // the number of linear layers
  Bias bias = none;
  bool hidden_norm = true;  // whether a batch-norm follows each hidden layer
  Ending ending = bare;
  bool gelu = false;  // whether the activation is GELU, and not ReLU
  LinearInit init = LinearInit::pytorch;

  /// Maps [batch, features] to [batch, dim]. Given a feature map, it maps each cell.
  Tensor operator()(const Scope& scope, Tensor x) const;
};

/// Reads the keys `hidden_dim`, `dim`, `head_layers`, `head_bias`, `head_norm`, `head_ending` and
/// `head_init`. The head of the method's paper supplies their defaults.
Head read_head(Options& options, const RunFacts& facts, Head paper);

Head::Ending read_ending(Options& options, std::string_view key, Head::Ending fallback);

/// Reads the keys `predictor_dim` and `predictor_bias`, for a head of two layers whose input and
/// output are as wide as the projector's output. By default, its hidden layer is `width` times as
/// wide as the projector's.
Head read_predictor(Options& options, const Head& projector, double width = 1,
                    Head::Bias bias = Head::none);

}  // namespace passl
