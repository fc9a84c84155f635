#include "weights/public/public_model.h"

#include <fstream>
#include <functional>
#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "weights/import/foreign_backbone.h"
#include "weights/public/description.h"

namespace passl {
namespace {

ModelDescription describe_config(const std::filesystem::path& path) {
  const ConfigFile config(path);
  if (config.has("architecture")) return describe_timm_model(config);
  if (config.has("model_type")) return describe_transformers_model(config);
  reject(
      "{} has neither timm's key 'architecture' nor transformers' 'model_type', so its model is "
      "unknown. Name a model that one of those two libraries saved.",
      path.string());
}

std::string hash_of_files(const std::vector<std::filesystem::path>& paths) {
  constexpr size_t kChunk = size_t{1} << 20U;
  const std::hash<std::string_view> hash;
  std::string chunk(kChunk, '\0');
  std::string hashes;
  for (const std::filesystem::path& path : paths) {
    std::ifstream file(path, std::ios::binary);
    while (file.read(chunk.data(), kChunk).gcount() > 0)
      hashes += fmt::format("{:016x}", hash({chunk.data(), static_cast<size_t>(file.gcount())}));
    if (!file.eof()) reject("cannot read the weights {}: {}", path.string(), last_system_error());
  }
  return fmt::format("{:016x}", hash(hashes));
}

}  // namespace

PublicModel::PublicModel(ModelFiles files, const WeightFile& weights) : files_(std::move(files)) {
  ModelDescription description;
  if (!files_.config.empty()) {
    description = describe_config(files_.config);
    tensors_ = with_timm_names(weights, find_named_backbone(weights, description.naming));
  } else if (const std::optional<FoundBackbone> found = find_renamed_backbone(weights)) {
    tensors_ = with_timm_names(weights, *found);
    description = describe_bare_model(weights, *found, tensors_);
  } else {
    tensors_ = weights;
    description = describe_bare_model(
        weights, {.naming = TensorNaming::timm_resnet, .prefix = find_backbone(weights)->prefix()},
        tensors_);
  }
  if (files_.config.empty()) description.assumptions.push_back(description.preprocessing.words());
  complete_from_shapes(description, tensors_);
  architecture_ = description.backbone.dump();
  preprocessing_ = std::move(description.preprocessing);
  assumptions_ = std::move(description.assumptions);
}

void PublicModel::check_config(const std::filesystem::path& config) { describe_config(config); }

const std::string& PublicModel::digest() const {
  std::call_once(is_digested_, [&] { digest_ = hash_of_files(files_.weight_paths()); });
  return digest_;
}

}  // namespace passl
