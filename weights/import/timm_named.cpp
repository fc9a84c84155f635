#include "weights/import/timm_named.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace passl {
namespace {

/// Tensors whose names begin like this play no part in an image's features.
constexpr auto kBesideTheBackbone = std::to_array<std::string_view>(
    {"head.weight", "head.bias", "head.fc.", "classifier.", "pooler.", "visual_projection.",
     "decoder", "mask_token", "embeddings.mask_token", "embeddings.position_ids"});

class TimmNamedBackbone final : public ForeignBackbone {
 public:
  TimmNamedBackbone(const WeightFile& file, std::string prefix, const ForeignFamily& family)
      : ForeignBackbone(file, std::move(prefix)), family_(family) {}

  const ForeignFamily& family() const override { return family_; }
  const WeightFile::Entry* find(const std::string& name) const override {
    return file().find(prefix() + name);
  }
  std::vector<const WeightFile::Entry*> tensors() const override {
    std::vector<const WeightFile::Entry*> all;
    for (const WeightFile::Entry& entry : file().entries) {
      if (entry.name.starts_with(prefix()) &&
          !lies_beside_backbone(entry.name.substr(prefix().size())))
        all.push_back(&entry);
    }
    return all;
  }

  /// Gives only a ViT's main sizes, which are enough to say how a recipe differs from the file.
  Settings settings() const override {
    const WeightFile::Entry* filters = find("patch_embed.proj.weight");
    if (filters == nullptr || filters->shape.size() != 4) return {};
    int64_t depth = 0;
    while (find(fmt::format("blocks.{}.norm1.weight", depth)) != nullptr) ++depth;
    return {{"backbone.width", std::to_string(filters->shape[0])},
            {"backbone.depth", std::to_string(depth)},
            {"backbone.patch_size", std::to_string(filters->shape[3])}};
  }

 private:
  const ForeignFamily& family_;
};

template <const ForeignFamily& (*Family)()>
std::unique_ptr<const ForeignBackbone> find_timm_named(const WeightFile& file) {
  const std::optional<std::string> prefix = student_prefix(file, Family().marker);
  if (!prefix) return nullptr;
  return std::make_unique<TimmNamedBackbone>(file, *prefix, Family());
}

}  // namespace

bool lies_beside_backbone(const std::string& name) {
  // MoCo v3 keeps its projector in place of the classifier, as head.0 and so on.
  constexpr std::string_view kHead = "head.";
  return (name.starts_with(kHead) && name.find_first_of("0123456789") == kHead.size()) ||
         std::ranges::any_of(kBesideTheBackbone,
                             [&](std::string_view start) { return name.starts_with(start); });
}

const ForeignFamily& foreign_vit_family() {
  static constexpr ForeignFamily kFamily{.name = "ViT",
                                         .marker = "patch_embed.proj.weight",
                                         .reference = "timm",
                                         .sources = "timm or transformers",
                                         .input_weight = "patch_embed.proj.weight",
                                         .find = find_timm_named<foreign_vit_family>};
  return kFamily;
}

const ForeignFamily& foreign_convnext_family() {
  static constexpr ForeignFamily kFamily{.name = "ConvNeXt",
                                         .marker = "stages.0.blocks.0.conv_dw.weight",
                                         .reference = "timm",
                                         .sources = "timm or transformers",
                                         .input_weight = "stem.0.weight",
                                         .find = find_timm_named<foreign_convnext_family>};
  return kFamily;
}

}  // namespace passl
