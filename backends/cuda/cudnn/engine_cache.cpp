#include "backends/cuda/cudnn/engine_cache.h"

#include <fstream>
#include <random>

#include <fmt/core.h>

#include "core/support/random.h"

namespace passl::cuda {

namespace fs = std::filesystem;

fs::path EngineCache::file_of(const std::string& key) const {
  return folder_ / fmt::format("{:016x}", hash_text(key));
}

// A file has two whole lines: the key, and the engine.
std::optional<std::string> EngineCache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ifstream file(file_of(key));
  std::string saved_key;
  std::string engine;
  std::getline(std::getline(file, saved_key), engine);
  return file.good() && saved_key == key ? std::optional(engine) : std::nullopt;
}

std::string EngineCache::propose(const std::string& key, const std::string& engine) const {
  if (folder_.empty()) return engine;
  const fs::path file = file_of(key);
  const fs::path draft = fmt::format("{}.{:08x}", file.string(), std::random_device()());
  std::error_code error;
  fs::create_directories(folder_, error);
  std::ofstream(draft) << key << '\n' << engine << '\n';
  fs::create_hard_link(draft, file, error);        // unlike rename, it fails if the file exists
  if (!find(key)) fs::rename(draft, file, error);  // it is damaged, or links are unsupported
  fs::remove(draft, error);
  return find(key).value_or(engine);
}

}  // namespace passl::cuda
