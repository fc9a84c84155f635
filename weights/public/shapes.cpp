// Works out the sizes of a backbone from the shapes of its tensors.

#include <algorithm>
#include <cmath>

#include "core/support/error.h"
#include "models/backbones/convnext.h"
#include "models/backbones/vit.h"
#include "weights/import/foreign_backbone.h"
#include "weights/public/description.h"

namespace passl {
namespace {

/// Counts the consecutive blocks under `prefix`, each of which has the tensor `marker`.
int64_t count_blocks(const WeightFile& tensors, std::string_view prefix, std::string_view marker) {
  int64_t count = 0;
  while (tensors.find(fmt::format("{}{}.{}", prefix, count, marker)) != nullptr) ++count;
  return count;
}

/// Returns the side of a square with this many cells, or 0 if there is none.
int64_t side_of_square(int64_t cells) {
  const int64_t side = cells > 0 ? std::llround(std::sqrt(static_cast<double>(cells))) : 0;
  return side * side == cells ? side : 0;
}

/// `prefix` counts the class token and the registers, for which the table may have rows.
nlohmann::json shown_by_position_table(const ModelDescription& model, const WeightFile& tensors,
                                       int64_t patch, int64_t prefix) {
  const int64_t rows = required_shape(tensors, "pos_embed", 3)[1];
  std::vector<Shape> grids;
  if (const std::vector<int64_t>& size = model.table_image_size; !size.empty())
    grids.push_back({size[0] / patch, size[1] / patch});
  for (const int64_t side : {side_of_square(rows), side_of_square(rows - prefix)})
    grids.push_back({side, side});
  for (const Shape& grid : grids) {
    const int64_t cells = grid[0] * grid[1];
    if (cells > 0 && (cells == rows || cells + prefix == rows))
      return {{"position_grid", grid}, {"prefix_positions", cells + prefix == rows}};
  }
  reject(
      "pos_embed in {} has {} rows, which fit no square grid of patches with {} other tokens. It "
      "is another architecture than a plain ViT. Name another model.",
      tensors.path.string(), rows, prefix);
}

nlohmann::json shown_by_vit(const ModelDescription& model, const WeightFile& tensors) {
  const auto has = [&](const char* name) { return tensors.find(name) != nullptr; };
  // The filters are [width, channels, patch, patch], and each linear weight is [outputs, inputs].
  const Shape& filters = required_shape(tensors, "patch_embed.proj.weight", 4);
  const int64_t mlp_width = required_shape(tensors, "blocks.0.mlp.fc2.weight", 2)[1];
  const bool is_gated = required_shape(tensors, "blocks.0.mlp.fc1.weight", 2)[0] == 2 * mlp_width;
  const int64_t registers = has("reg_token") ? required_shape(tensors, "reg_token", 3)[1] : 0;
  nlohmann::json keys{{"name", vit_name(filters[0])},
                      {"width", filters[0]},
                      {"depth", count_blocks(tensors, "blocks.", "norm1.weight")},
                      {"patch_size", filters[3]},
                      {"mlp_width", mlp_width},
                      {"activation", is_gated ? "swiglu" : "gelu"},
                      {"qkv_bias", has("blocks.0.attn.qkv.bias") || has("blocks.0.attn.q_bias")},
                      {"patch_bias", has("patch_embed.proj.bias")},
                      {"layer_scale", has("blocks.0.ls1.gamma") || has("blocks.0.gamma_1")},
                      {"pre_norm", has("norm_pre.weight")},
                      {"class_token", has("cls_token")},
                      {"registers", registers},
                      {"fc_norm", has("fc_norm.weight")}};
  if (model.backbone.value("positions", "learned") == "learned") {
    keys.update(shown_by_position_table(model, tensors, filters[3],
                                        registers + (has("cls_token") ? 1 : 0)));
  }
  return keys;
}

nlohmann::json shown_by_convnext(const ModelDescription& model, const WeightFile& tensors) {
  ConvNeXtConfig config;
  for (size_t stage = 0; stage < kConvNeXtStages; ++stage) {
    const std::string blocks = fmt::format("stages.{}.blocks.", stage);
    config.widths.at(stage) = required_shape(tensors, blocks + "0.conv_dw.weight", 4)[0];
    config.depths.at(stage) = count_blocks(tensors, blocks, "conv_dw.weight");
  }
  const WeightFile::Entry* mlp = tensors.find("stages.0.blocks.0.mlp.fc1.weight");
  config.has_grn = tensors.find("stages.0.blocks.0.mlp.grn.weight") != nullptr;
  nlohmann::json keys{{"name", convnext_name(config)},
                      {"widths", config.widths},
                      {"patch_size", required_shape(tensors, "stem.0.weight", 4)[3]},
                      {"conv_mlp", mlp != nullptr && mlp->shape.size() == 4},
                      {"layer_scale", tensors.find("stages.0.blocks.0.gamma") != nullptr},
                      {"grn", config.has_grn}};
  // A name that a config has stated implies its depths.
  if (!model.backbone.contains("name")) keys["depths"] = config.depths;
  return keys;
}

nlohmann::json shown_by_resnet(const ForeignBackbone& found) {
  constexpr std::string_view kSection = "backbone.";
  nlohmann::json keys = nlohmann::json::object();
  for (const auto& [key, value] : found.settings()) {
    if (key == "backbone.width") {
      keys["width"] = std::stoll(value);
    } else if (key.starts_with(kSection)) {
      keys[key.substr(kSection.size())] = value;
    }
  }
  return keys;
}

}  // namespace

const Shape& required_shape(const WeightFile& tensors, const std::string& name, size_t rank) {
  const WeightFile::Entry* entry = tensors.find(name);
  if (entry == nullptr || entry->shape.size() != rank || std::ranges::min(entry->shape) < 1) {
    reject(
        "{} has no tensor with {} axes for {}. It is incomplete, or another architecture than a "
        "plain ResNet, ViT or ConvNeXt. Name another model.",
        tensors.path.string(), rank, name);
  }
  return entry->shape;
}

void complete_from_shapes(ModelDescription& description, const WeightFile& tensors) {
  const std::unique_ptr<const ForeignBackbone> found = find_backbone(tensors);
  const WeightFile::Entry* filters = found->find(std::string(found->family().input_weight));
  const int64_t channels = required_shape(
      tensors, filters != nullptr ? filters->name : std::string(found->family().input_weight),
      4)[1];

  const ModelFamily family = family_of(description.naming);
  nlohmann::json keys = family == ModelFamily::resnet ? shown_by_resnet(*found)
                        : family == ModelFamily::vit  ? shown_by_vit(description, tensors)
                                                      : shown_by_convnext(description, tensors);
  keys.update(description.backbone);
  description.backbone = std::move(keys);

  for (std::vector<double>* values :
       {&description.preprocessing.mean, &description.preprocessing.deviation}) {
    if (values->size() == 1) *values = std::vector(channels, values->front());
    if (std::ssize(*values) == channels) continue;
    reject(
        "the model in {} takes images of {} channels, but no config gives a mean and a deviation "
        "for each of them. State them in a config beside the weights.",
        tensors.path.string(), channels);
  }
}

}  // namespace passl
