// Finds a backbone among a public model's tensors, and gives them timm's names and shapes, which
// are also those of our variables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weights/import/weight_file.h"

namespace passl {

enum class ModelFamily : uint8_t { resnet, vit, convnext };

/// The ways in which libraries name a backbone's tensors.
enum class TensorNaming : uint8_t {
  timm_resnet,
  transformers_resnet,
  timm_convnext,
  transformers_convnext,
  dinov3_convnext,
  meta_convnext,
  timm_vit,  // Meta's and PASSL's own files too
  transformers_vit,
  dinov3_vit,
  clip,
};

ModelFamily family_of(TensorNaming naming);

struct FoundBackbone {
  TensorNaming naming;
  std::string prefix;  // what its tensors' names begin with, such as "vit."
};

/// Looks for a backbone with this naming. If there are several, it takes the first that does not
/// look like a teacher. Refuses a file that has none.
FoundBackbone find_named_backbone(const WeightFile& file, TensorNaming naming);

/// Looks for a backbone with any naming. The result is empty for a ResNet as torchvision or timm
/// names it, and for a file that has no backbone. find_backbone deals with both of those.
std::optional<FoundBackbone> find_renamed_backbone(const WeightFile& file);

/// Returns the backbone's tensors, without those of heads, except for a ResNet's classifier. A
/// tensor that is not recognised stays in the result, so that it is refused as left over.
WeightFile with_timm_names(const WeightFile& file, const FoundBackbone& found);

/// Puts `backbone`, the result of with_timm_names for `file`, back under its prefix, and adds the
/// file's other tensors, among which a model's heads can then be found.
WeightFile with_heads_beside(WeightFile backbone, const WeightFile& file,
                             const FoundBackbone& found);

}  // namespace passl
