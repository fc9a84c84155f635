#include "recipe/passl/vit.h"

#include <algorithm>

#include "models/backbones/vit.h"

namespace passl {

void PasslViT::write(Translation& out) const {
  const auto real = [&](const char* key, int64_t written) {
    return std::clamp(out.overridden_or(key, static_cast<double>(written)), 1.0, 1e5);
  };
  out.model.vit_depth = static_cast<int64_t>(real("backbone.depth", depth));
  out.model.is_frozen = is_frozen;
  out.set("backbone",
          "{{name: {}, width: {}, depth: {}, heads: {}, patch_size: {}, mlp_width: {}, "
          "qkv_bias: {}, norm_epsilon: 1e-6, pool: {}, fc_norm: {}}}",
          vit_name(width), width, depth, heads, patch_size,
          static_cast<int64_t>(mlp_ratio * real("backbone.width", width)), has_qkv_bias,
          averages_patches ? "mean" : "token", averages_patches);
  out.set("backbone",
          "{{position_table: {}, init: {}, drop_path: {}, frozen_patches: {}, frozen_blocks: {}}}",
          position_table, init, drop_path, has_frozen_patches,
          is_frozen ? out.model.vit_depth : -1);
}

double read_drop_rates(Options& model) {
  for (const char* key : {"drop_rate", "attn_drop_rate"}) {
    if (model.number(key, kFraction, {0}) > 0)
      model.refuse(key, "there is no dropout. Use 0, and drop_path_rate instead");
  }
  return model.number("drop_path_rate", kFraction, {0});
}

}  // namespace passl
