#include "weights/public/model_files.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "weights/public/config_file.h"

namespace passl {
namespace {

/// These are in the order of preference.
constexpr auto kUsualWeightNames =
    std::to_array<std::string_view>({"model.safetensors", "model.safetensors.index.json",
                                     "pytorch_model.bin", "pytorch_model.bin.index.json"});

bool is_shard_index(const std::filesystem::path& path) {
  return path.filename().string().ends_with(".index.json");
}

std::filesystem::path config_in(const std::filesystem::path& folder) {
  return is_there(folder / "config.json") ? folder / "config.json" : std::filesystem::path();
}

std::filesystem::path only_weights_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& item : std::filesystem::directory_iterator(folder, ignored)) {
    const std::filesystem::path extension = item.path().extension();
    if (extension == ".safetensors" || extension == ".pth" || extension == ".pt")
      names.push_back(item.path().filename());
  }
  if (names.size() == 1) return folder / names.front();
  std::ranges::sort(names);
  reject("the folder {} has a config.json, but {}. Put the weights there as {} or {}.",
         folder.string(), names.empty() ? "no weights" : "several files of weights: " + join(names),
         kUsualWeightNames[0], kUsualWeightNames[2]);
}

}  // namespace

std::vector<std::filesystem::path> ModelFiles::weight_paths() const {
  std::vector<std::filesystem::path> paths{weights};
  if (!is_shard_index(weights)) return paths;
  const ConfigFile places = ConfigFile(weights).section("weight_map");
  std::set<std::string> shards;
  for (const std::string& tensor : places.keys()) {
    const std::string shard = places.text(tensor);
    if (shard.empty() || shard.find('/') != std::string::npos)
      places.refuse(tensor, "a shard must be a file beside its index");
    shards.insert(shard);
  }
  for (const std::string& shard : shards) paths.push_back(weights.parent_path() / shard);
  return paths;
}

WeightFile ModelFiles::open_weights() const {
  if (!is_shard_index(weights)) return WeightFile(weights);
  WeightFile all;
  all.path = weights;
  std::set<std::string> names;
  for (const std::filesystem::path& path : weight_paths()) {
    if (path == weights) continue;
    WeightFile shard(path);
    for (WeightFile::Entry& entry : shard.entries) {
      if (!names.insert(entry.name).second) {
        reject("{} is in two shards of {}. Save or download the model again.", entry.name,
               weights.string());
      }
      all.entries.push_back(std::move(entry));
    }
  }
  const ConfigFile places = ConfigFile(weights).section("weight_map");
  for (const std::string& tensor : places.keys()) {
    if (!names.contains(tensor))
      places.refuse(tensor, "no shard has that tensor. Save or download the model again");
  }
  return all;
}

ModelFiles model_in_folder(const std::filesystem::path& folder) {
  const std::filesystem::path config = config_in(folder);
  for (const std::string_view name : kUsualWeightNames) {
    if (is_there(folder / name)) return {.weights = folder / name, .config = config};
  }
  if (config.empty()) return {};
  return {.weights = only_weights_in(folder), .config = config};
}

ModelFiles model_in_file(const std::filesystem::path& file) {
  if (std::ranges::count(kUsualWeightNames, file.filename().string()) == 0)
    return {.weights = file};
  return {.weights = file, .config = config_in(file.parent_path())};
}

}  // namespace passl
