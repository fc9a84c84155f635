#include "jobs/training/setup/engine_record.h"

#include <nlohmann/json.hpp>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/output/console.h"

namespace passl {

// Rank 0's choices are stored whole. Each other rank's are a JSON merge patch on those,
// which is empty where the ranks have shared a cache.
void adopt_saved_engines(const std::filesystem::path& file, int rank, Backend& backend) {
  if (!is_there(file)) return;
  try {
    const nlohmann::json ranks = nlohmann::json::parse(read_file(file)).at("ranks");
    nlohmann::json own = ranks.at(0);
    if (rank < std::ssize(ranks)) own.merge_patch(ranks[rank]);
    backend.adopt_engines(own.get<EngineChoices>());
  } catch (const nlohmann::json::exception&) {
    console::warn(
        fmt::format("{} is damaged, so cuDNN's engines are chosen again, and may round differently",
                    file.string()));
  }
}

std::string gather_engines(const Backend& backend, ProcessGroup& process_group) {
  constexpr const char* kPurpose = "the record of cuDNN's engines";
  EngineChoices own = backend.engines();
  const std::string first_text = process_group.all_gather(
      process_group.is_rank_zero() ? nlohmann::json(own).dump() : "", kPurpose)[0];
  const auto first = nlohmann::json::parse(first_text).get<EngineChoices>();
  std::erase_if(own, [&](const auto& choice) {
    return !process_group.is_rank_zero() && first.contains(choice.first) &&
           first.at(choice.first) == choice.second;
  });
  nlohmann::json ranks = nlohmann::json::array();
  for (const std::string& each : process_group.all_gather(nlohmann::json(own).dump(), kPurpose))
    ranks.push_back(nlohmann::json::parse(each));
  return first.empty() ? ""
                       : nlohmann::json{{"format_version", 1}, {"ranks", ranks}}.dump(1) + "\n";
}

}  // namespace passl
