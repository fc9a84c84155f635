#include "weights/import/foreign_resnet.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace passl {
namespace {

/// How a file names a ResNet's top-level layers.
enum class LayerNaming : uint8_t {
  torchvision,  // conv1, bn1, and layer1 to layer4
  sequential,   // 0, 1, and 4 to 7: their positions among the children of torchvision's module
};

constexpr std::string_view kResNetMarker = "layer1.0.conv1.weight";
constexpr std::string_view kSequentialResNetMarker = "4.0.conv1.weight";

class ForeignResNet final : public ForeignBackbone {
 public:
  ForeignResNet(const WeightFile& file, std::string prefix, LayerNaming naming)
      : ForeignBackbone(file, std::move(prefix)), naming_(naming) {}

  const ForeignFamily& family() const override { return foreign_resnet_family(); }

  const WeightFile::Entry* find(const std::string& name) const override {
    if (naming_ == LayerNaming::torchvision) return find_in_file(prefix() + name);
    const int position =
        name.starts_with("layer") ? name.at(5) - '1' + 4 : (name.starts_with("bn") ? 1 : 0);
    return find_in_file(fmt::format("{}{}{}", prefix(), position, name.substr(name.find('.'))));
  }

  std::vector<const WeightFile::Entry*> tensors() const override {
    const size_t start = prefix().size();
    std::vector<const WeightFile::Entry*> found;
    for (const WeightFile::Entry& entry : file().entries) {
      if (!entry.name.starts_with(prefix()) || entry.name.ends_with(".num_batches_tracked"))
        continue;
      if (is_own_layer(entry.name.substr(start, entry.name.find('.', start) - start)))
        found.push_back(&entry);
    }
    return found;
  }

  Settings settings() const override {
    const WeightFile::Entry* stem = find("conv1.weight");  // [width, channels, size, size]
    if (stem == nullptr || stem->shape.size() != 4) return {};
    // A ResNet's depth also counts the stem and the classifier.
    return {{"backbone.name", fmt::format("resnet{}", convolutions_in_blocks() + 2)},
            {"backbone.width", std::to_string(stem->shape[0])},
            {"backbone.stem", stem->shape[3] == 3 ? "small" : "imagenet"},
            {"data.channels", std::to_string(stem->shape[1])}};
  }

 private:
  /// Whether a top-level layer under the prefix belongs to the backbone.
  bool is_own_layer(const std::string& layer) const {
    if (naming_ == LayerNaming::sequential)
      return layer.size() == 1 && layer >= "0" && layer <= "7";
    const std::string word = layer.substr(0, layer.find_last_not_of("0123456789") + 1);
    constexpr std::array<std::string_view, 9> kLayers{"conv",    "bn",   "layer", "act",     "relu",
                                                      "maxpool", "stem", "norm",  "attnpool"};
    if (std::ranges::count(kLayers, word) > 0) return true;
    // Under a prefix that names a backbone, an unknown layer belongs to it unless it looks like a
    // head. Under other prefixes, such as "module.", anything may lie beside the ResNet's layers.
    const bool names_backbone =
        contains_any(prefix(), {"backbone.", "trunk.", "feature_blocks.", "resnet.", "encoder"});
    const bool is_head = word.empty() || word.starts_with("fc") ||
                         contains_any(word, {"head", "classifier", "proj", "pred", "proto", "mlp",
                                             "neck", "linear"});
    return names_backbone && !is_head;
  }

  /// Counts the convolutions of the residual blocks, without those of their shortcuts.
  int64_t convolutions_in_blocks() const {
    const auto has = [&](int stage, int block, int conv) {
      return find(fmt::format("layer{}.{}.conv{}.weight", stage, block, conv)) != nullptr;
    };
    int64_t count = 0;
    for (int stage = 1; stage <= 4; ++stage) {
      for (int block = 0; has(stage, block, 1); ++block) {
        for (int conv = 1; conv <= 3; ++conv) count += has(stage, block, conv) ? 1 : 0;
      }
    }
    return count;
  }

  LayerNaming naming_;
};

/// Takes the first ResNet that does not look like a teacher's, or else the first of all.
std::unique_ptr<const ForeignBackbone> find_resnet(const WeightFile& file) {
  std::unique_ptr<const ForeignBackbone> found;
  for (const WeightFile::Entry& entry : file.entries) {
    for (const LayerNaming naming : {LayerNaming::torchvision, LayerNaming::sequential}) {
      const std::string_view marker =
          naming == LayerNaming::sequential ? kSequentialResNetMarker : kResNetMarker;
      if (!entry.name.ends_with(marker)) continue;
      const std::string prefix = entry.name.substr(0, entry.name.size() - marker.size());
      if (!prefix.empty() && !prefix.ends_with('.')) continue;
      if (found && (is_teacher_prefix(prefix) || !is_teacher_prefix(found->prefix()))) continue;
      found = std::make_unique<ForeignResNet>(file, prefix, naming);
    }
  }
  return found;
}

}  // namespace

const ForeignFamily& foreign_resnet_family() {
  static constexpr ForeignFamily kFamily{.name = "ResNet",
                                         .marker = kResNetMarker,
                                         .reference = "torchvision",
                                         .sources = "torchvision, timm or PASSL",
                                         .input_weight = "conv1.weight",
                                         .find = find_resnet};
  return kFamily;
}

}  // namespace passl
