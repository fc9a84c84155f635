// What is known of a public model apart from its values. Its config files state a part of that, and
// its tensors' shapes show the rest.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weights/public/config_file.h"
#include "weights/public/preprocessing.h"
#include "weights/public/tensor_names.h"

namespace passl {

struct ModelDescription {
  TensorNaming naming{};
  /// Keys of a recipe's `backbone` section. The tensors must fit those that a config has stated.
  nlohmann::json backbone = nlohmann::json::object();
  Preprocessing preprocessing{};
  /// The height and width for which a ViT's table of positions was made, if a config says so.
  std::vector<int64_t> table_image_size{};
  /// Phrases that each name something which no file states, and which had to be assumed.
  std::vector<std::string> assumptions{};
};

/// These two read a config.json, and refuse any architecture or value that we cannot compute.
ModelDescription describe_timm_model(const ConfigFile& config);
/// This also reads the image processor's file that lies beside the config.
ModelDescription describe_transformers_model(const ConfigFile& config);

/// The number of heads that the caller knows a ViT of this width to have.
struct KnownHeads {
  int64_t width = 0;
  int64_t heads = 0;
};

/// Assumes the usual values for what a config would have stated, and refuses a model for which no
/// values are usual or known. `tensors` is the result of with_timm_names for `original`. The
/// assumptions do not mention the preprocessing, which a run does not take from such a file.
ModelDescription describe_bare_model(const WeightFile& original, const FoundBackbone& found,
                                     const WeightFile& tensors, KnownHeads known = {});

/// Adds the keys that the shapes of `tensors`, which have timm's names, show and the description
/// lacks. It also gives the normalisation a value for each channel.
void complete_from_shapes(ModelDescription& description, const WeightFile& tensors);

/// Returns the shape of a tensor. Refuses the file if it has no such tensor with `rank` axes.
const Shape& required_shape(const WeightFile& tensors, const std::string& name, size_t rank);

}  // namespace passl
