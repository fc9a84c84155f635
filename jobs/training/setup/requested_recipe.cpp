#include "jobs/training/setup/requested_recipe.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/datasets/recipe_data.h"
#include "recipe/composition.h"
#include "recipe/migration.h"
#include "recipe/passl/stand_in.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// Returns the `-o` overrides, and after them the flags that stand for recipe keys.
std::vector<Override> requested_overrides(const TrainRequest& request) {
  std::vector<Override> overrides = overrides_of(request.overrides, request.data);
  const auto add = [&](const char* key, const std::string& value, const char* flag) {
    if (!value.empty()) overrides.push_back(text_override(key, value, flag));
  };
  add_overrides(request.hints, overrides);
  add("output_dir", request.output, "--output");
  add("pretrained", request.start.pretrained, "--pretrained");
  add("load", request.start.load, "--load");
  if (request.passl_flags.no_cuda) add("device", "cpu", "--no-cuda");
  if (const std::optional<int64_t> epochs = request.passl_flags.val_interval)
    add("validate_every", std::to_string(*epochs), "--val-interval");
  return overrides;
}

/// A resolved recipe keeps the meaning that it had for the release that wrote it.
GivenRecipe stored_recipe(Setting recipe, const std::vector<Override>& overrides) {
  return {complete(migrate(std::move(recipe)), overrides)};
}

/// Without --config, the run to continue supplies its own recipe. It continues in its own folder,
/// unless --output names another.
GivenRecipe resumed_recipe(const std::string& output, std::optional<ResumePoint>& resume,
                           std::vector<Override> overrides) {
  if (resume && output.empty() && resume->is_named_earlier_state()) {
    reject(
        "{} is one of a run's earlier states. Add --output NEW to branch off there, or put it in "
        "the place of the run's last.safetensors to go back.",
        resume->checkpoint.path().string());
  }
  const RunFolder folder(resume && output.empty() ? resume->run_folder() : expand_home(output));
  if (resume && !resume->is_newest_in(folder)) return stored_recipe(resume->recipe(), overrides);
  overrides.insert(overrides.begin(), text_override("output_dir", folder.path(), "--resume"));
  // config.yaml comes first, because it also has the layout keys, which a checkpoint lacks.
  if (is_there(folder.config())) return stored_recipe(load_recipe(folder.config()), overrides);
  if (!resume && folder.has_state()) resume = open_newest_state(folder);
  if (resume) return stored_recipe(resume->recipe(), overrides);
  reject("{} holds no run to continue. Check the path, or pass --config to start one.",
         folder.path().string());
}

GivenRecipe named_or_resumed_recipe(const TrainRequest& request,
                                    std::optional<ResumePoint>& resume) {
  const std::vector<Override> overrides = requested_overrides(request);
  if (is_written_config(expand_home(request.config)))
    return stored_recipe(load_recipe(request.config), overrides);
  if (!request.config.empty()) return assemble_recipe(request.config, overrides);
  if (!request.start.resume || (!resume && request.output.empty())) {
    reject(
        "there is no recipe. Pass one, as in --config moco.yaml, or continue a run with --resume "
        "DIR.");
  }
  return resumed_recipe(request.output, resume, overrides);
}

}  // namespace

GivenRecipe requested_recipe(const TrainRequest& request, std::optional<ResumePoint>& resume) {
  GivenRecipe given = named_or_resumed_recipe(request, resume);
  if (!request.mode.trains())
    stand_in_for_missing_data(given,
                              request.mode.dry_run ? StandIn::noise : StandIn::validation_set);
  return given;
}

}  // namespace passl
