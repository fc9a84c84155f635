// Assumes what a file of weights cannot show, for a file that has no config.json.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/support/error.h"
#include "weights/import/foreign_backbone.h"
#include "weights/public/description.h"

namespace passl {
namespace {

[[noreturn]] void refuse_without_config(const WeightFile& file, std::string_view unknown,
                                        std::string_view more = "") {
  reject(
      "{} has no config.json, and its tensors do not show {}. Name the model's timm or "
      "transformers folder, or its hf: name.{}{}",
      file.path.string(), unknown, more.empty() ? "" : " ", more);
}

/// Returns the number of heads that the published ViTs of this width have, or else `known`.
int64_t usual_heads(const WeightFile& tensors, const FoundBackbone& found, int64_t width,
                    KnownHeads known) {
  constexpr std::array<std::array<int64_t, 2>, 6> kHeadsByWidth{
      {{192, 3}, {384, 6}, {768, 12}, {1024, 16}, {1280, 16}, {1536, 24}}};
  const bool is_moco_v3 = contains_any(found.prefix, {"base_encoder."});
  if (is_moco_v3 && width == 384) return 12;
  for (const auto& [usual_width, heads] : kHeadsByWidth) {
    if (usual_width == width) return heads;
  }
  if (known.width == width) return known.heads;
  refuse_without_config(tensors, fmt::format("how many heads a ViT of width {} has", width),
                        "For a run, a recipe's backbone.name, width and heads may state them too.");
}

void assume_usual_vit(const WeightFile& original, const FoundBackbone& found,
                      const WeightFile& tensors, KnownHeads known, ModelDescription& model) {
  const auto has = [&](const char* name) { return tensors.find(name) != nullptr; };
  const Shape& filters = required_shape(tensors, "patch_embed.proj.weight", 4);
  required_shape(tensors, "blocks.0.attn.qkv.weight", 2);
  if (has("norm_pre.weight")) refuse_without_config(tensors, "which GELU this CLIP model uses");
  if (!has("pos_embed")) refuse_without_config(tensors, "how this ViT encodes positions");

  const bool is_dinov2 = has("blocks.0.ls1.gamma") && filters[3] == 14;
  const bool is_transformers = found.naming == TensorNaming::transformers_vit;
  const bool is_metas = is_dinov2 && original.find(found.prefix + "mask_token") != nullptr;
  const bool is_paddles = std::ranges::any_of(original.entries, &WeightFile::Entry::is_from_paddle);
  const char* resize = is_paddles ? "bicubic" : "antialiased";
  if (!has("reg_token") && (is_metas || is_transformers)) resize = is_metas ? "offset" : "bicubic";
  const int64_t heads = usual_heads(tensors, found, filters[0], known);
  const double epsilon = is_transformers && !is_dinov2 ? 1e-12 : 1e-6;
  const bool averages = has("fc_norm.weight") || !has("cls_token");
  model.backbone = {{"heads", heads},
                    {"norm_epsilon", epsilon},
                    {"pool", averages ? "mean" : "token"},
                    {"position_resize", resize}};
  model.assumptions.push_back(fmt::format(
      "a plain ViT with {} heads, a layer-norm epsilon of {}, the {} rule for resizing positions, "
      "and {} as its features",
      heads, epsilon, resize, averages ? "the mean of the patches" : "the class token"));

  // DINOv2's table is for 518 px, but its published results are for 224.
  if (is_dinov2) return;
  // The classifiers that were published in this form are Google's, which use that processor.
  if (is_transformers && original.find("classifier.weight") != nullptr)
    model.preprocessing = image_processor_defaults("ViT");
  const auto rows = static_cast<double>(required_shape(tensors, "pos_embed", 3)[1]);
  model.preprocessing.set_image_size(static_cast<int64_t>(std::sqrt(rows)) * filters[3]);
}

void assume_usual_resnet(const WeightFile& tensors, ModelDescription& model) {
  const std::unique_ptr<const ForeignBackbone> found = find_backbone(tensors);
  const WeightFile::Entry* stem = found->find("conv1.weight");  // [width, channels, size, size]
  const bool is_small = stem != nullptr && stem->shape.size() == 4 && stem->shape[3] == 3;
  model.assumptions.emplace_back(is_small ? "a ResNet for CIFAR, without a max-pool"
                                          : "a ResNet with torchvision's strides and pooling");
  model.preprocessing.is_bicubic = false;
  if (!is_small) return;
  model.preprocessing.crop_ratio = 1;
  model.preprocessing.set_image_size(32);
}

}  // namespace

ModelDescription describe_bare_model(const WeightFile& original, const FoundBackbone& found,
                                     const WeightFile& tensors, KnownHeads known) {
  ModelDescription model{.naming = found.naming};
  switch (family_of(found.naming)) {
    case ModelFamily::resnet: assume_usual_resnet(tensors, model); break;
    case ModelFamily::vit: assume_usual_vit(original, found, tensors, known, model); break;
    case ModelFamily::convnext:
      model.assumptions.emplace_back("a plain ConvNeXt with a layer-norm epsilon of 1e-06");
      model.backbone["patch_size"] = 4;  // timm changes its strides for any other
      break;
  }
  if (!found.prefix.empty())
    model.assumptions.push_back(fmt::format("the backbone under '{}'", found.prefix));
  return model;
}

}  // namespace passl
