#include "weights/public/tensor_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <utility>

#include "core/support/error.h"
#include "weights/import/timm_named.h"

namespace passl {
namespace {

/// Replaces the first occurrence of `from` in a name. A name has a dot put at each end first, so a
/// rule can match whole words.
struct Renaming {
  std::string_view from;
  std::string_view to;
};

constexpr auto kResNetRenamings = std::to_array<Renaming>({
    {".embedder.embedder.convolution.", ".conv1."},
    {".embedder.embedder.normalization.", ".bn1."},
    {".encoder.stages.0.layers.", ".layer1."},
    {".encoder.stages.1.layers.", ".layer2."},
    {".encoder.stages.2.layers.", ".layer3."},
    {".encoder.stages.3.layers.", ".layer4."},
    {".layer.0.convolution.", ".conv1."},
    {".layer.1.convolution.", ".conv2."},
    {".layer.2.convolution.", ".conv3."},
    {".layer.0.normalization.", ".bn1."},
    {".layer.1.normalization.", ".bn2."},
    {".layer.2.normalization.", ".bn3."},
    {".shortcut.convolution.", ".downsample.0."},
    {".shortcut.normalization.", ".downsample.1."},
});

constexpr auto kConvNeXtRenamings = std::to_array<Renaming>({
    {".embeddings.patch_embeddings.", ".stem.0."},
    {".embeddings.layernorm.", ".stem.1."},
    {".encoder.stages.", ".stages."},
    {".downsampling_layer.", ".downsample."},
    {".dwconv.", ".conv_dw."},
    {".pwconv1.", ".mlp.fc1."},
    {".pwconv2.", ".mlp.fc2."},
    {".grn.", ".mlp.grn."},
    {".layer_scale_parameter.", ".gamma."},
    {".layernorm.", ".norm."},
    // The rest are DINOv3's names.
    {".model.stages.", ".stages."},
    {".stages.0.downsample_layers.", ".stem."},
    {".downsample_layers.", ".downsample."},
    {".depthwise_conv.", ".conv_dw."},
    {".pointwise_conv1.", ".mlp.fc1."},
    {".pointwise_conv2.", ".mlp.fc2."},
    {".layer_norm.", ".norm."},
    {".layers.", ".blocks."},
});

constexpr auto kMetaConvNeXtRenamings = std::to_array<Renaming>({
    {".stages.0.", ".stages.0.blocks."},
    {".stages.1.", ".stages.1.blocks."},
    {".stages.2.", ".stages.2.blocks."},
    {".stages.3.", ".stages.3.blocks."},
    {".downsample_layers.0.", ".stem."},
    {".downsample_layers.1.", ".stages.1.downsample."},
    {".downsample_layers.2.", ".stages.2.downsample."},
    {".downsample_layers.3.", ".stages.3.downsample."},
    {".dwconv.", ".conv_dw."},
    {".pwconv1.", ".mlp.fc1."},
    {".pwconv2.", ".mlp.fc2."},
    {".grn.gamma.", ".mlp.grn.weight."},
    {".grn.beta.", ".mlp.grn.bias."},
});

constexpr auto kMetaViTRenamings = std::to_array<Renaming>({
    {".register_tokens.", ".reg_token."},
    {".mlp.w12.", ".mlp.fc1."},
    {".mlp.w3.", ".mlp.fc2."},
});

/// These serve all of transformers' ViTs, whose names do not clash.
constexpr auto kViTRenamings = std::to_array<Renaming>({
    {".embeddings.cls_token.", ".cls_token."},
    {".embeddings.class_embedding.", ".cls_token."},
    {".embeddings.register_tokens.", ".reg_token."},
    {".embeddings.position_embeddings.", ".pos_embed."},
    {".embeddings.position_embedding.weight.", ".pos_embed."},
    {".embeddings.patch_embeddings.projection.", ".patch_embed.proj."},
    {".embeddings.patch_embeddings.", ".patch_embed.proj."},
    {".embeddings.patch_embedding.", ".patch_embed.proj."},
    {".pre_layrnorm.", ".norm_pre."},
    {".post_layernorm.", ".norm."},
    {".layernorm.", ".norm."},
    {".encoder.layer.", ".blocks."},
    {".encoder.layers.", ".blocks."},
    {".model.layer.", ".blocks."},
    {".layer.", ".blocks."},
    {".layers.", ".blocks."},
    {".layernorm_before.", ".norm1."},
    {".layernorm_after.", ".norm2."},
    {".layer_norm1.", ".norm1."},
    {".layer_norm2.", ".norm2."},
    {".attention.attention.query.", ".attn.q_proj."},
    {".attention.attention.key.", ".attn.k_proj."},
    {".attention.attention.value.", ".attn.v_proj."},
    {".attention.output.dense.", ".attn.proj."},
    {".attention.", ".attn."},
    {".self_attn.", ".attn."},
    {".o_proj.", ".proj."},
    {".out_proj.", ".proj."},
    {".intermediate.dense.", ".mlp.fc1."},
    {".output.dense.", ".mlp.fc2."},
    {".weights_in.", ".fc1."},
    {".weights_out.", ".fc2."},
    {".gate_proj.", ".fc1_g."},
    {".up_proj.", ".fc1_x."},
    {".down_proj.", ".fc2."},
    {".layer_scale1.lambda1.", ".ls1.gamma."},
    {".layer_scale2.lambda1.", ".ls2.gamma."},
});

/// timm builds DINOv3 from another class than its other ViTs. These follow kViTRenamings.
constexpr auto kDinoV3Renamings = std::to_array<Renaming>({
    {".ls1.gamma.", ".gamma_1."},
    {".ls2.gamma.", ".gamma_2."},
    {".q_proj.bias.", ".q_bias."},
    {".v_proj.bias.", ".v_bias."},
});

struct NamingRules {
  ModelFamily family;
  std::string_view marker;  // a tensor that every such backbone has
  std::span<const Renaming> renamings{};
};

/// This is indexed by TensorNaming, and a bare file's naming is the first whose marker it has.
constexpr auto kNamingRules = std::to_array<NamingRules>({
    {ModelFamily::resnet, "layer1.0.conv1.weight"},
    {ModelFamily::resnet, "embedder.embedder.convolution.weight", kResNetRenamings},
    {ModelFamily::convnext, "stages.0.blocks.0.conv_dw.weight"},
    {ModelFamily::convnext, "encoder.stages.0.layers.0.dwconv.weight", kConvNeXtRenamings},
    {ModelFamily::convnext, "stages.0.layers.0.depthwise_conv.weight", kConvNeXtRenamings},
    {ModelFamily::convnext, "stages.0.0.dwconv.weight", kMetaConvNeXtRenamings},
    {ModelFamily::vit, "patch_embed.proj.weight", kMetaViTRenamings},
    {ModelFamily::vit, "embeddings.patch_embeddings.projection.weight", kViTRenamings},
    {ModelFamily::vit, "embeddings.patch_embeddings.weight", kViTRenamings},
    {ModelFamily::vit, "embeddings.patch_embedding.weight", kViTRenamings},
});

const NamingRules& rules_of(TensorNaming naming) {
  return kNamingRules.at(static_cast<size_t>(naming));
}

std::optional<FoundBackbone> search_for(const WeightFile& file, TensorNaming naming) {
  std::optional<std::string> prefix = student_prefix(file, rules_of(naming).marker);
  if (!prefix) return std::nullopt;
  // In this naming the stages may lie under "model.", while the last norm does not.
  if (naming == TensorNaming::dinov3_convnext && prefix == "model.") prefix->clear();
  return FoundBackbone{naming, *prefix};
}

std::string renamed_by(std::span<const Renaming> renamings, const std::string& name) {
  std::string dotted = "." + name + ".";
  for (const auto& [from, to] : renamings) {
    if (const size_t at = dotted.find(from); at != std::string::npos)
      dotted.replace(at, from.size(), to);
  }
  return dotted.substr(1, dotted.size() - 2);
}

/// Whether `name` has a digit after its first `start` characters.
bool has_digit_at(const std::string& name, size_t start) {
  return start < name.size() && std::isdigit(static_cast<unsigned char>(name[start])) != 0;
}

std::string timm_name_of(std::string name, TensorNaming naming) {
  name = renamed_by(rules_of(naming).renamings, name);
  if (naming == TensorNaming::dinov3_vit) name = renamed_by(kDinoV3Renamings, name);
  if (family_of(naming) == ModelFamily::convnext && name.starts_with("norm."))
    return "head." + name;
  // DINOv2's training checkpoints have blocks.CHUNK.N, in which N counts through all the chunks.
  constexpr std::string_view kBlocks = "blocks.";
  if (const size_t next = name.find('.', kBlocks.size()) + 1;
      naming == TensorNaming::timm_vit && name.starts_with(kBlocks) && has_digit_at(name, next))
    name.erase(kBlocks.size(), next - kBlocks.size());
  return name;
}

/// Joins the tensors of several layers along their first axis, as those of the layer `whole`. Each
/// layer is given as in ".q_proj.". Tensors are left alone unless all are there and of one shape.
void stack_layers(WeightFile& tensors, const std::vector<std::string_view>& parts,
                  std::string_view whole) {
  std::vector<WeightFile::Entry> stacked;
  std::vector<std::string> used;
  for (const WeightFile::Entry& first : tensors.entries) {
    const size_t at = first.name.find(parts.front());
    if (at == std::string::npos || first.shape.empty()) continue;
    const auto name_for = [&](std::string_view layer) {
      return std::string(first.name).replace(at, parts.front().size(), layer);
    };
    std::vector<WeightFile::Entry> pieces;
    for (const std::string_view part : parts) {
      const WeightFile::Entry* piece = tensors.find(name_for(part));
      if (piece != nullptr && piece->shape == first.shape) pieces.push_back(*piece);
    }
    if (pieces.size() < parts.size()) continue;
    for (const WeightFile::Entry& piece : pieces) used.push_back(piece.name);
    Shape shape = first.shape;
    shape[0] *= std::ssize(pieces);
    stacked.push_back({name_for(whole), shape, [pieces] {
                         std::vector<double> all;
                         for (const WeightFile::Entry& piece : pieces) {
                           const std::vector<double> values = piece.values();
                           all.insert(all.end(), values.begin(), values.end());
                         }
                         return all;
                       }});
  }
  std::erase_if(tensors.entries, [&](const WeightFile::Entry& entry) {
    return std::ranges::count(used, entry.name) > 0;
  });
  tensors.entries.insert(tensors.entries.end(), stacked.begin(), stacked.end());
}

/// DINOv2's table has a row for the class token but none for the registers. timm adds that row to
/// the token instead, which gives the same tokens.
void fold_class_position(WeightFile& tensors) {
  const auto token = std::ranges::find(tensors.entries, "cls_token", &WeightFile::Entry::name);
  const auto table = std::ranges::find(tensors.entries, "pos_embed", &WeightFile::Entry::name);
  if (token == tensors.entries.end() || table == tensors.entries.end()) return;
  const Shape& shape = table->shape;  // [1, 1 + cells, width]
  if (shape.size() != 3 || shape[0] != 1 || shape[1] < 1 || token->shape != Shape{1, 1, shape[2]})
    return;
  token->values = [read_token = token->values, read_table = table->values] {
    std::vector<double> values = read_token();
    const std::vector<double> rows = read_table();
    for (size_t i = 0; i < values.size(); ++i) values[i] += rows[i];
    return values;
  };
  table->values = [read_table = table->values, width = shape[2]] {
    std::vector<double> rows = read_table();
    rows.erase(rows.begin(), rows.begin() + width);
    return rows;
  };
  --table->shape[1];
}

/// Paddle stores a linear layer's weight as [in, out]. No other weight has two axes.
void transpose_from_paddle(WeightFile::Entry& entry) {
  entry.is_from_paddle = false;
  if (entry.shape.size() != 2 || !entry.name.ends_with(".weight")) return;
  entry.values = [read = entry.values, inputs = entry.shape[0], outputs = entry.shape[1]] {
    const std::vector<double> stored = read();
    std::vector<double> values(stored.size());
    for (int64_t i = 0; i < std::ssize(stored); ++i)
      values[i % outputs * inputs + i / outputs] = stored[i];
    return values;
  };
  std::swap(entry.shape[0], entry.shape[1]);
}

void reshape_as_timm(WeightFile::Entry& entry) {
  const Shape shape = entry.shape;
  if (entry.name == "cls_token" && shape.size() == 1) entry.shape = {1, 1, shape[0]};
  if (entry.name == "pos_embed" && shape.size() == 2) entry.shape = {1, shape[0], shape[1]};
  if (entry.name.find(".grn.") != std::string::npos && shape.size() == 4 &&
      shape == Shape{1, 1, 1, shape[3]})
    entry.shape = {shape[3]};
}

/// ForeignBackbone would pass over an unknown top-level layer of a ResNet, as one that lies beside
/// it in a training checkpoint. In a model's own file it must be refused.
void refuse_unknown_resnet_layers(const WeightFile& tensors) {
  constexpr auto kLayers = std::to_array<std::string_view>(
      {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4", "fc"});
  for (const WeightFile::Entry& entry : tensors.entries) {
    if (std::ranges::count(kLayers, entry.name.substr(0, entry.name.find('.'))) > 0) continue;
    reject("{} has the tensor {}, which a plain ResNet has no place for. Name another model.",
           tensors.path.string(), entry.name);
  }
}

}  // namespace

ModelFamily family_of(TensorNaming naming) { return rules_of(naming).family; }

FoundBackbone find_named_backbone(const WeightFile& file, TensorNaming naming) {
  if (const std::optional<FoundBackbone> found = search_for(file, naming)) return *found;
  reject(
      "{} does not hold the model that its config.json describes: no tensor is named like {}. Put "
      "each model in a folder of its own.",
      file.path.string(), rules_of(naming).marker);
}

std::optional<FoundBackbone> find_renamed_backbone(const WeightFile& file) {
  if (search_for(file, TensorNaming::timm_resnet)) return std::nullopt;
  for (size_t naming = 0; naming < kNamingRules.size(); ++naming) {
    if (auto found = search_for(file, static_cast<TensorNaming>(naming))) return found;
  }
  return std::nullopt;
}

WeightFile with_timm_names(const WeightFile& file, const FoundBackbone& found) {
  WeightFile tensors;
  tensors.path = file.path;
  bool has_dinov2_registers = false;
  for (WeightFile::Entry entry : file.entries) {
    constexpr std::string_view kClassifier = "classifier.1.";
    if (found.naming == TensorNaming::transformers_resnet && entry.name.starts_with(kClassifier))
      entry.name.replace(0, kClassifier.size(), found.prefix + "fc.");
    if (!entry.name.starts_with(found.prefix)) continue;
    const std::string name = entry.name.substr(found.prefix.size());
    if (lies_beside_backbone(name)) continue;
    if (entry.is_from_paddle) transpose_from_paddle(entry);
    if (name.ends_with("register_tokens")) {
      if (std::ranges::count(entry.shape, 0) > 0) continue;
      has_dinov2_registers = true;
    }
    entry.name = timm_name_of(name, found.naming);
    reshape_as_timm(entry);
    tensors.entries.push_back(std::move(entry));
  }
  if (family_of(found.naming) == ModelFamily::resnet) refuse_unknown_resnet_layers(tensors);
  if (family_of(found.naming) != ModelFamily::vit) return tensors;

  stack_layers(tensors, {".q_proj.", ".k_proj.", ".v_proj."}, ".qkv.");
  stack_layers(tensors, {".fc1_g.", ".fc1_x."}, ".fc1.");
  stack_layers(tensors, {".fc1_x."}, ".fc1.");  // DINOv3's up_proj, in an MLP without a gate
  if (has_dinov2_registers) fold_class_position(tensors);
  return tensors;
}

WeightFile with_heads_beside(WeightFile backbone, const WeightFile& file,
                             const FoundBackbone& found) {
  for (WeightFile::Entry& entry : backbone.entries) entry.name.insert(0, found.prefix);
  for (const WeightFile::Entry& entry : file.entries) {
    if (!entry.name.starts_with(found.prefix) ||
        lies_beside_backbone(entry.name.substr(found.prefix.size())))
      backbone.entries.push_back(entry);
  }
  return backbone;
}

}  // namespace passl
