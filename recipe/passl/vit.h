#pragma once

#include "recipe/passl/translation.h"

/// Writes our section `backbone` for the ViTs of both dialects.
namespace passl {

/// One of PASSL's ViTs. They all have a class token, GELU, and a layer-norm epsilon of 1e-6.
struct PasslViT {
  int64_t width = 768;
  int64_t depth = 12;
  int64_t heads = 12;
  int64_t patch_size = 16;
  double mlp_ratio = 4;
  bool has_qkv_bias = true;
  double drop_path = 0;
  std::string position_table = "learned";
  std::string init = "normal";
  bool averages_patches = false;  // if so, the last norm comes after the average
  bool has_frozen_patches = false;
  bool is_frozen = false;

  /// Also fills in the facts about the backbone in `out.model`.
  void write(Translation& out) const;
};

/// Reads the keys `drop_rate` and `attn_drop_rate`, which must be 0, and returns `drop_path_rate`.
double read_drop_rates(Options& model);

}  // namespace passl
