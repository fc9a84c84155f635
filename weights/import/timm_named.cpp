#include "weights/import/timm_named.h"

namespace passl {
namespace {

class TimmNamedBackbone final : public ForeignBackbone {
 public:
  TimmNamedBackbone(const WeightFile& file, const ForeignFamily& family)
      : ForeignBackbone(file, ""), family_(family) {}

  const ForeignFamily& family() const override { return family_; }
  const WeightFile::Entry* find(const std::string& name) const override {
    return file().find(name);
  }
  std::vector<const WeightFile::Entry*> tensors() const override {
    std::vector<const WeightFile::Entry*> all;
    all.reserve(file().entries.size());
    for (const WeightFile::Entry& entry : file().entries) all.push_back(&entry);
    return all;
  }
  Settings settings() const override { return {}; }

 private:
  const ForeignFamily& family_;
};

template <const ForeignFamily& (*Family)()>
std::unique_ptr<const ForeignBackbone> find_timm_named(const WeightFile& file) {
  if (file.find(Family().marker) == nullptr) return nullptr;
  return std::make_unique<TimmNamedBackbone>(file, Family());
}

}  // namespace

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
