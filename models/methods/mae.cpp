// Masked Autoencoders Are Scalable Vision Learners: He et al., 2022.

#include "core/layer_ops.h"
#include "models/backbones/transformer_block.h"
#include "models/draws/masks.h"
#include "models/methods/methods.h"
#include "models/positions.h"

namespace passl {
namespace {

class Mae final : public Method {
 public:
  Mae(Options& options, const RunFacts& facts)
      : mask_ratio_(options.number("mask_ratio", {0, 0.99, true}, {0.75})),
        normalizes_(options.flag("normalize_targets", {true})),
        width_(options.integer("decoder_width", {4, 1 << 14},
                               {std::clamp<int64_t>(facts.features / 48 * 32, 32, 512),
                                "two thirds of the backbone's, at most 512"})),
        depth_(options.integer("decoder_depth", {1, 256},
                               {std::clamp<int64_t>(width_ / 64, 2, 8),
                                "a block for every 64 of its width, from 2 to 8"})),
        heads_(
            options.integer("decoder_heads", {1, 1024},
                            {std::max<int64_t>(width_ / 32, 1), "one for every 32 of its width"})) {
    if (!facts.tokens || !facts.tokens->can_drop_tokens)
      options.refuse(
          "name",
          "that needs a ViT without rotary positions. Use backbone.name: vit_small, for example");
    if (width_ % 4 != 0 || width_ % heads_ != 0)
      options.refuse("decoder_width", "it must be a multiple of 4 and of method.decoder_heads");
    layout_ = facts.tokens.value_or(layout_);
  }

  std::string collapse_remedy() const override { return "a lower optimizer.lr"; }

  Tensor loss(Step& step) const override {
    const Scope network = step.student();
    const RandomPatches mask(step, mask_ratio_);

    // The encoder sees only the visible patches, and the decoder draws the others.
    const Tensor encoded =
        step.backbone().masked_features(network, step.view(0), {.kept = mask.kept}).tokens;
    const Tensor pixels =
        gather_tokens(patch_pixels(step, 0), mask.hidden);  // [batch, hidden, dim]
    const Tensor decoded =
        gather_tokens(decode(step, network / "decoder", encoded, mask), mask.hidden);
    const Tensor drawn = linear(network / "decoder" / "pred",
                                layer_norm(network / "decoder" / "norm", decoded, 1e-6),
                                {.outputs = pixels.type().columns(), .init = LinearInit::xavier});

    const Tensor error = drawn - (normalizes_ ? standardized(pixels) : pixels);
    return sum_of_squares(error) / static_cast<double>(error.type().elements());
  }

 private:
  /// Puts the encoded tokens back in their places among mask tokens, and gives [batch, tokens,
  /// width].
  Tensor decode(Step& step, const Scope& decoder, Tensor encoded, const RandomPatches& mask) const {
    Trace& trace = decoder.trace();
    const InputFormat& input = step.backbone().input();
    const Grid grid{.rows = input.height / layout_.patch_size,
                    .columns = input.width / layout_.patch_size};
    const Tensor positions =
        trace.graph.constant({trace.master, {mask.tokens, width_}},
                             sine_cosine_table(PositionTable::mae, layout_.prefix, grid, width_));

    const Tensor visible =
        linear(decoder / "embed", encoded, {.outputs = width_, .init = LinearInit::xavier});
    const Tensor token = decoder.parameter("mask_token", VariableKind::embedding, {width_},
                                           {Init::normal, kDenseDeviation});
    Tensor x = scatter_tokens(visible - token, mask.kept, mask.tokens) + token;
    x = join_tokens(cast(x, trace.activation), {}, positions);
    const TransformerBlock block{.sizes = {.heads = heads_, .mlp_width = 4 * width_},
                                 .init = ViTInit::xavier};
    for (int64_t index = 0; index < depth_; ++index) x = block(decoder / "blocks" / index, x);
    return x;
  }

  /// Normalises each patch by its own mean and unbiased variance.
  static Tensor standardized(Tensor pixels) {
    const auto count = static_cast<double>(pixels.type().columns());
    const Tensor centred = pixels - row_sums(pixels) / count;
    return centred * pow(row_sums(centred * centred) / std::max(count - 1, 1.0) + 1e-6, -0.5);
  }

  double mask_ratio_;
  bool normalizes_;
  int64_t width_;
  int64_t depth_;
  int64_t heads_;
  TokenLayout layout_{};
};

}  // namespace

std::unique_ptr<const Method> make_mae(Options& options, const RunFacts& facts) {
  return std::make_unique<Mae>(options, facts);
}

}  // namespace passl
