// Finds the files of a model in a folder that timm or transformers saved, and opens its weights,
// which may be split into shards.
#pragma once

#include <filesystem>
#include <vector>

#include "weights/import/weight_file.h"

namespace passl {

struct ModelFiles {
  std::filesystem::path weights{};  // a file of weights, or the index of several
  std::filesystem::path config{};   // the model's config.json; empty for a bare file

  /// Returns the paths of the weights and of any shards.
  std::vector<std::filesystem::path> weight_paths() const;
  /// Lists the tensors of all the shards as if they were in one file.
  WeightFile open_weights() const;
};

/// Returns the model in a folder. Its weights have one of the usual names, or else they are the
/// only such file beside a config.json. `weights` is empty if the folder has neither.
ModelFiles model_in_folder(const std::filesystem::path& folder);

/// Returns the model in a file. A config.json beside it counts only if the file has one of the
/// usual names, since the config may otherwise be another model's.
ModelFiles model_in_file(const std::filesystem::path& file);

}  // namespace passl
