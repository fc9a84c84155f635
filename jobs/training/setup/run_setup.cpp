#include "jobs/training/setup/run_setup.h"

#include "backends/gpu.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "data/inspect/identity.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/training/setup/inherited_settings.h"
#include "jobs/training/setup/requested_recipe.h"
#include "jobs/training/setup/run_data.h"
#include "recipe/composition.h"
#include "recipe/migration.h"
#include "recipe/resuming.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

void refuse_to_overwrite(const std::filesystem::path& file) {
  if (is_there(file))
    reject("the run would overwrite {}. Rename that file, or choose another --output.",
           file.string());
}

/// Decides what to do about the content of the output folder. If the folder holds a run that is to
/// be continued, this sets `setup.resume` where there is a checkpoint. Returns the resolved recipe
/// of the run to continue, if there is such a run.
std::optional<Setting> find_earlier_run(const TrainRequest& request, RunSetup& setup) {
  const RunFolder& folder = *setup.folder;
  const TrainMode& mode = request.mode;
  const bool resumes = request.start.resume.has_value();
  const bool ignores_folder = !mode.trains() && (!resumes || (mode.evaluate_only && setup.resume));
  if (!folder.holds_run()) {
    if (mode.trains() && setup.began_pretrained()) refuse_to_overwrite(folder.start());
    if (mode.trains() && setup.recipe.data.has_validation()) refuse_to_overwrite(folder.best());
  } else if (!ignores_folder) {
    if (!is_there(folder.state()) && folder.has_foreign_config()) {
      reject(
          "the run would overwrite {} with its resolved recipe. Rename that file, or choose "
          "another --output.",
          folder.config().string());
    }
    if (!resumes) {
      reject("{} already holds a run. Add --resume to continue it, or choose another --output.",
             folder.path().string());
    }
    if (setup.resume) check_resumes_in_place(*setup.resume, folder);
    if (!setup.resume && !folder.has_state()) return recipe_of_unsaved_run(folder);
    if (!setup.resume) setup.resume = open_newest_state(folder);
  }
  return setup.resume ? std::optional(setup.resume->recipe()) : std::nullopt;
}

/// A checkpoint's run has begun already, so whether it had starting weights is settled. The command
/// that resumes it need not name them again.
void keep_saved_start(const Setting& earlier, Setting& given) {
  for (const char* key : {"pretrained", "load"}) {
    const Setting* saved = earlier.child(key);
    if (!is_set_by_user(earlier, key) || !is_set_by_user(given, key))
      apply({key, saved != nullptr ? *saved : Setting{}}, given);
  }
}

/// A run goes on with the images that it began with, even if data.val has come or gone since.
void keep_saved_holdout(const Setting& earlier, Setting& given) {
  const Setting* saved = earlier.find("data.holdout");
  const Setting* wanted = given.find("data.holdout");
  if (wanted == nullptr || wanted->kind == Setting::null || wanted->value == "auto")
    apply(text_override("data.holdout", saved != nullptr ? saved->value : "0", "bundled"), given);
}

/// Returns the settings that the run's starting weights bring. A run that is continued has them in
/// its own recipe already, so it no longer needs the file.
Setting settings_to_inherit(RunSetup& setup, const std::optional<Setting>& earlier) {
  if (earlier) {
    const bool had_weights =
        is_set_by_user(*earlier, "pretrained") || is_set_by_user(*earlier, "load");
    return had_weights ? *earlier : Setting{};
  }
  setup.weights = open_weights_to_inherit(setup.recipe);
  return setup.weights ? setup.weights->settings : Setting{};
}

/// Checks the training images against the resolved recipe, and records what a checkpoint keeps of
/// them. A run that has begun is not refused for images that it was allowed to start with.
void inspect_images(RunSetup& setup, const Survey& seen, bool is_range_given,
                    const TrainMode& mode) {
  const DataSettings& data = setup.recipe.data;
  const PixelLosses losses =
      seen.range ? sample_losses(*setup.dataset, data.augment.pixels()) : PixelLosses{};
  setup.range_misfits = !losses.misfit().empty() || data.decoding.version == 1;
  if (!setup.resume && data.decoding.version > 1) {
    check_sample_is_readable(setup, seen);
    if (!is_range_given) check_sample_fits_range(setup, seen, losses);
  }
  if (!mode.trains() || setup.dataset->is_synthetic()) return;
  const ContentDigest digest = content_digest(*setup.dataset, seen.mean_bytes, data.loader_threads);
  setup.content_digest = digest.text;
  if (!setup.resume) check_no_class_is_lost(setup, digest.unreadable);
}

}  // namespace

RunSetup set_up_run(const TrainRequest& request, const ProcessGroup::Place& place) {
  RunSetup setup;
  if (const auto& named = request.start.resume; named && !named->empty())
    setup.resume = open_named_state(*named);
  GivenRecipe requested = requested_recipe(request, setup.resume);
  Setting& given = requested.recipe;
  setup.departures = requested.departures;
  // A first reading finds the paths, and any mistake, before a large dataset is listed.
  setup.recipe = read_recipe(given, {.find_gpus = find_gpus});

  setup.folder = std::make_unique<RunFolder>(expand_home(setup.recipe.output.folder));
  if (place.rank == 0 && request.mode.trains()) setup.folder->lock();
  const std::optional<Setting> earlier = find_earlier_run(request, setup);
  if (earlier) {
    if (is_of_first_release(*earlier)) keep_first_reader(given);
    if (setup.classifies() && !names_synthetic_data(setup.recipe.data.train))
      keep_saved_holdout(*earlier, given);
    setup.recipe = read_recipe(given, {.find_gpus = find_gpus});
  }
  if (setup.resume && earlier) keep_saved_start(*earlier, given);
  const Setting inheritable = settings_to_inherit(setup, earlier);

  const TrainingImages images = open_training_data(setup.recipe);
  setup.dataset = images.trained;
  setup.held_out = images.held_out;
  setup.held_out_groups = images.held_out_groups;
  warn_if_start_saw_holdout(setup);
  if (setup.resume) check_same_data(setup, setup.resume->checkpoint);
  const Survey seen = survey(*setup.dataset);

  // The second reading fits the `auto` values to the data.
  const Circumstances circumstances = circumstances_of(*setup.dataset, seen, place.size_on_node);
  const bool is_range_given = is_set_by_user(given, "data.range");
  const std::vector<Decision> inherited = inherit_settings(inheritable, seen.channels, given);
  setup.recipe =
      earlier ? continue_recipe(given, *earlier, circumstances) : read_recipe(given, circumstances);
  setup.recipe.decisions.insert(setup.recipe.decisions.begin(), inherited.begin(), inherited.end());

  inspect_images(setup, seen, is_range_given, request.mode);
  return setup;
}

Metadata run_identity(const RunSetup& setup) {
  Metadata identity{{"recipe", to_yaml(without_layout(setup.recipe))},
                    {"dataset_size", std::to_string(setup.dataset->size())},
                    {"dataset_fingerprint", fingerprint_of(*setup.dataset)}};
  if (!setup.content_digest.empty()) identity["dataset_content"] = setup.content_digest;
  return identity;
}

}  // namespace passl
