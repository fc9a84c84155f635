#pragma once

// Decides which of a repository's files make up a model.

#include <array>
#include <filesystem>
#include <string>
#include <vector>

namespace passl::hub {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kPreprocessorFile = "preprocessor_config.json";
inline constexpr const char* kProcessorFile = "processor_config.json";

/// The names that the weights may have, with the most welcome first.
inline constexpr std::array kWeightFiles{"model.safetensors", "model.safetensors.index.json",
                                         "pytorch_model.bin", "pytorch_model.bin.index.json"};

/// Returns whether the model in this folder may keep its preprocessing in a file of its own. A
/// model of timm's keeps it in config.json.
bool may_have_preprocessor(const std::filesystem::path& folder);

/// Returns whether the folder has a file with the preprocessing of a model of transformers. Since
/// version 5, a model of images and text keeps it inside processor_config.json.
bool has_preprocessor(const std::filesystem::path& folder);

/// Returns the files that an index refers to, or none if `weights` is not an index. Throws
/// InputError unless they are plain names of the index's own kind of file.
std::vector<std::string> shards_of(const std::filesystem::path& weights);

}  // namespace passl::hub
