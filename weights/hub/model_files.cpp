#include "weights/hub/model_files.h"

#include <set>

#include <nlohmann/json.hpp>

#include "core/support/error.h"
#include "core/support/files.h"
#include "weights/hub/names.h"

namespace passl::hub {
namespace {

/// The result has no members if the file is not valid JSON.
nlohmann::json leniently_parsed(const std::filesystem::path& file) {
  return nlohmann::json::parse(read_file(file), nullptr, /*allow_exceptions=*/false);
}

}  // namespace

bool may_have_preprocessor(const std::filesystem::path& folder) {
  const std::filesystem::path config = folder / kConfigFile;
  return is_there(config) && !leniently_parsed(config).contains("architecture");
}

bool has_preprocessor(const std::filesystem::path& folder) {
  const std::filesystem::path processor = folder / kProcessorFile;
  return is_there(folder / kPreprocessorFile) ||
         (is_there(processor) && leniently_parsed(processor).contains("image_processor"));
}

std::vector<std::string> shards_of(const std::filesystem::path& weights) {
  if (weights.extension() != ".json") return {};
  const std::string ending = weights.stem().stem().extension().string();
  const nlohmann::json index = leniently_parsed(weights);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object() || map->empty())
    reject("{} has no weight_map, so the model is damaged. Try another revision.",
           weights.string());
  std::set<std::string> shards;
  for (const nlohmann::json& shard : *map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_plain_name(name) || !name.ends_with(ending)) {
      reject("{} names the shard {}, which is not a {} file beside it. Use another model.",
             weights.string(), nlohmann::json(name).dump(), ending);
    }
    shards.insert(name);
  }
  return {shards.begin(), shards.end()};
}

}  // namespace passl::hub
