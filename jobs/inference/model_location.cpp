#include "jobs/inference/model_location.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/output/console.h"
#include "jobs/training/setup/run_folder.h"
#include "weights/hub/hub.h"
#include "weights/public/public_model.h"

namespace passl {
namespace {

ModelFiles download_model(const std::string& name) {
  const auto show = [](std::string_view file, int64_t done, int64_t total, double seconds) {
    console::show_progress(file, done, total, seconds);
    if (done == total) console::set_status("");
  };
  const auto check = [](const std::filesystem::path& folder) {
    if (is_there(folder / "config.json")) PublicModel::check_config(folder / "config.json");
  };
  const hub::Snapshot snapshot =
      hub::fetch(hub::parse_reference(name),
                 {.progress = show, .notice = console::warn, .check_config = check});
  return model_in_file(snapshot.weights);
}

[[noreturn]] void refuse_missing_model(const std::string& name) {
  const bool looks_like_hub_name = std::ranges::count(name, '/') == 1 &&
                                   name.find_first_of("./~") != 0 && !name.ends_with('/') &&
                                   !is_there(std::filesystem::path(name).parent_path());
  reject("cannot read the model {}: No such file or directory. {}", name,
         looks_like_hub_name
             ? fmt::format("For the model of that name on the Hugging Face hub, write hf:{}.", name)
             : "Name a run's folder, a model's folder, a file of weights, or hf:OWNER/NAME.");
}

}  // namespace

ModelFiles locate_model(const std::string& name) {
  if (hub::is_reference(name)) return download_model(name);
  const std::filesystem::path path = expand_home(name);
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (status.type() == std::filesystem::file_type::not_found) refuse_missing_model(name);
  if (!std::filesystem::is_directory(status)) return model_in_file(path);

  const RunFolder run(path);
  // find_checkpoint has the advice for a sweep's folder.
  if (is_there(run.state()) || is_there(run.backbone()) || is_there(path / "plan.json"))
    return {.weights = find_checkpoint(name)};
  if (ModelFiles files = model_in_folder(path); !files.weights.empty()) return files;
  reject(
      "the folder {} holds no last.safetensors or backbone.safetensors, and no config.json. Name "
      "the output folder of a run that has saved, a timm or transformers folder, or a file.",
      name);
}

bool claims_to_be_ours(const WeightFile& file) {
  const Metadata& metadata = file.metadata;
  return (metadata.contains("content") && metadata.at("content").starts_with("passl.")) ||
         (metadata.contains("format_version") && metadata.contains("preprocessing"));
}

}  // namespace passl
