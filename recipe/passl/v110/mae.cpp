// Translates PASSL's two MAE models, whose ViT is in the section `architecture`.

#include "recipe/passl/v110/sections.h"
#include "recipe/passl/vit.h"

namespace passl::v110 {
namespace {

/// `usual` has the defaults of the class `name`.
PasslViT read_architecture(Options& architecture, const std::string& name, PasslViT usual) {
  architecture.choice("name", {name}, {""});
  architecture.unused("img_size", "the transforms decide the size");
  architecture.integer("in_chans", {3, 3}, {3});
  usual.patch_size = architecture.integer("patch_size", kCount, {usual.patch_size});
  usual.width = architecture.integer("embed_dim", kCount, {usual.width});
  usual.depth = architecture.integer("depth", kCount, {usual.depth});
  usual.heads = architecture.integer("num_heads", kCount, {usual.heads});
  usual.mlp_ratio = architecture.number("mlp_ratio", {0, 64, true}, {usual.mlp_ratio});
  return usual;
}

}  // namespace

void translate_mae(Options& model, Translation& out) {
  Options architecture = model.section("architecture");
  const PasslViT vit = read_architecture(
      architecture, "MAE",
      {.width = 1024, .depth = 24, .heads = 16, .position_table = "mae", .init = "xavier"});
  if (vit.mlp_ratio != 4)
    architecture.refuse(
        "mlp_ratio", "the decoder's is always 4. Use that, and backbone.mlp_width for the encoder");
  vit.write(out);
  out.model.parts = {{"backbone.", "backbone."}};
  const bool normalizes = architecture.flag("norm_pix_loss", {false});
  out.set("method",
          "{{name: mae, mask_ratio: 0.75, decoder_width: {}, decoder_depth: {}, decoder_heads: {}, "
          "normalize_targets: {}}}",
          architecture.integer("decoder_embed_dim", kCount, {512}),
          architecture.integer("decoder_depth", kCount, {8}),
          architecture.integer("decoder_num_heads", kCount, {16}), normalizes);
  if (!normalizes && out.overridden("method.normalize_targets") == nullptr)
    out.add_departure(
        "the targets are plain pixels, as in PASSL. The paper's best are "
        "method.normalize_targets: true");
}

void translate_mae_classifier(Options& model, Translation& out) {
  Options architecture = model.section("architecture");
  PasslViT vit = read_architecture(architecture, "MAE_ViT", {});
  vit.has_qkv_bias = architecture.flag("qkv_bias", {true});
  vit.averages_patches = architecture.flag("global_pool", {true});
  vit.drop_path = read_drop_rates(architecture);
  vit.write(out);
  out.model.parts = {{"backbone.", "backbone."}, {"head.fc_cls.", "classifier."}};

  Options head = model.section("head");
  head.choice("name", {"VisionTransformerClsHead"}, {""});
  check_input(head, "in_channels", vit.width, out);
  out.set("data.holdout", "0");
  out.set("method", "{{name: supervised, classes: {}, label_smoothing: 0, mixup: 0, cutmix: 0}}",
          head.integer("num_classes", {2, 1e6}, {1000}));
}

}  // namespace passl::v110
