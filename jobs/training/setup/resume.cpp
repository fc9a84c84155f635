#include "jobs/training/setup/resume.h"

#include <cstdlib>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/output/console.h"
#include "recipe/resuming.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

Checkpoint open_training_state(const std::filesystem::path& path) {
  if (path.extension() == ".pd" || path.extension() == ".pdparams" || path.extension() == ".pth") {
    reject(
        "--resume takes only our checkpoints. Pass {} with --load, which takes its weights and "
        "starts the optimiser and the epochs afresh.",
        path.string());
  }
  Checkpoint checkpoint(path);
  if (!checkpoint.has_training_state()) {
    reject(
        "{} holds only a backbone, which is not enough to continue a run. Name the run's "
        "last.safetensors.",
        path.string());
  }
  return checkpoint;
}

void warn_of_fallback(const std::vector<std::string>& faults, const std::filesystem::path& file) {
  // The advice to restore a damaged file is left out, since the run has another to continue from.
  for (const std::string& fault : faults) console::warn(fault.substr(0, fault.find(". Restore")));
  console::warn(fmt::format("falling back to {}, the newest whole checkpoint", file.string()));
}

std::filesystem::path parent_folder(const Checkpoint& checkpoint) {
  return std::filesystem::absolute(checkpoint.path()).parent_path();
}

bool lies_in_earlier(const Checkpoint& checkpoint) {
  return parent_folder(checkpoint).filename() == RunFolder::kEarlierFolder;
}

}  // namespace

bool ResumePoint::is_named_earlier_state() const {
  return !is_fallback && lies_in_earlier(checkpoint);
}

std::filesystem::path ResumePoint::run_folder() const {
  const std::filesystem::path parent = parent_folder(checkpoint);
  return lies_in_earlier(checkpoint) ? parent.parent_path() : parent;
}

bool ResumePoint::is_newest_in(const RunFolder& folder) const {
  return is_fallback ? is_same_file(run_folder(), folder.path())
                     : is_same_file(checkpoint.path(), folder.state());
}

Setting ResumePoint::recipe() const {
  return parse_yaml(checkpoint.metadata("recipe"), checkpoint.path().string(), /*numbered=*/false);
}

double ResumePoint::loss() const {
  return std::strtod(checkpoint.metadata("loss").c_str(), nullptr);
}

ResumePoint open_newest_state(const RunFolder& folder) {
  std::vector<std::filesystem::path> files{folder.state()};
  for (const int64_t step : folder.earlier_steps()) files.push_back(folder.earlier_state(step));
  std::vector<std::string> faults;
  for (const std::filesystem::path& file : files) {
    try {
      ResumePoint found{.checkpoint = open_training_state(file), .is_fallback = !faults.empty()};
      if (found.is_fallback) warn_of_fallback(faults, file);
      return found;
    } catch (const NewerFormat&) {
      throw;  // that file is whole, and falling back would overwrite it
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  }
  reject("{}", faults.front());
}

ResumePoint open_named_state(const std::string& path) {
  const RunFolder folder(expand_home(path));
  if (folder.has_state()) return open_newest_state(folder);
  return {.checkpoint = open_training_state(find_checkpoint(path))};
}

void check_resumes_in_place(const ResumePoint& resume, const RunFolder& folder) {
  if (resume.is_newest_in(folder)) return;
  reject(
      "{} already holds a run, which continuing from {} would overwrite. Choose another "
      "--output, or put that file in the place of its last.safetensors.",
      folder.path().string(), resume.checkpoint.path().string());
}

Setting recipe_of_unsaved_run(const RunFolder& folder) {
  if (is_there(folder.backbone()) || !is_there(folder.config())) {
    reject(
        "{} holds the results of a run, but no last.safetensors to continue from. Choose another "
        "--output.",
        folder.path().string());
  }
  return parse_yaml(read_file(folder.config()), folder.config().string());
}

Recipe continue_recipe(const Setting& given, const Setting& earlier,
                       const Circumstances& circumstances) {
  Recipe recipe = read_recipe(with_saved_choices(given, read_recipe(given, circumstances), earlier),
                              circumstances);
  if (const auto changes = differences(recipe, earlier); !changes.empty()) {
    reject(
        "the recipe differs from that of the run to continue: {}. Give it the same recipe, or "
        "start a new run in another --output.",
        join(changes, "; "));
  }
  return recipe;
}

}  // namespace passl
