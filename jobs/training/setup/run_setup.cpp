#include "jobs/training/setup/run_setup.h"

#include <algorithm>

#include "backends/gpu.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/inspect/identity.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/launch/failures.h"
#include "jobs/output/console.h"
#include "jobs/training/setup/inherited_settings.h"
#include "jobs/training/setup/run_data.h"
#include "recipe/continuation.h"
#include "recipe/migration.h"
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

/// The newest of a folder's states that is whole. `setup` hears if that is not the last.
Checkpoint open_newest_state(const RunFolder& folder, RunSetup& setup) {
  std::vector<std::filesystem::path> files{folder.state()};
  for (const int64_t step : folder.earlier_steps()) files.push_back(folder.earlier_state(step));
  std::vector<std::string> faults;
  for (const std::filesystem::path& file : files) {
    try {
      Checkpoint checkpoint = open_training_state(file);
      setup.has_fallen_back = !faults.empty();
      if (setup.has_fallen_back) {
        for (const std::string& fault : faults)
          console::warn(fault.substr(0, fault.find(". Restore")));
        console::warn(
            fmt::format("falling back to {}, the newest whole checkpoint", file.string()));
      }
      return checkpoint;
    } catch (const NewerFormat&) {
      throw;  // it is whole, and must not be overwritten
    } catch (const InputError& error) {
      faults.emplace_back(error.what());
    }
  }
  reject("{}", faults.front());
}

Setting saved_recipe(const Checkpoint& checkpoint) {
  return parse_yaml(checkpoint.metadata("recipe"), checkpoint.path().string(), false);
}

/// A resolved recipe keeps the meaning that it had for the release that wrote it.
GivenRecipe stored(Setting recipe, const std::vector<Override>& overrides) {
  return {complete(is_of_first_release(recipe) ? as_in_first_release(recipe) : recipe, overrides)};
}

std::filesystem::path path_of(const std::optional<Checkpoint>& checkpoint) {
  return checkpoint ? checkpoint->path() : "";
}

/// The folder that the checkpoint to continue from was found in.
std::filesystem::path home_of(const RunSetup& setup) {
  const auto folder = std::filesystem::absolute(path_of(setup.checkpoint)).parent_path();
  return setup.has_fallen_back ? folder.parent_path() : folder;
}

bool continues_in(const RunSetup& setup, const RunFolder& folder) {
  return setup.has_fallen_back ? is_same_file(home_of(setup), folder.path())
                               : is_same_file(path_of(setup.checkpoint), folder.state());
}

GivenRecipe given_recipe(const TrainRequest& request, RunSetup& setup) {
  const std::optional<Checkpoint>& named = setup.checkpoint;
  std::vector<Override> overrides = overrides_of(request.overrides, request.data);
  if (!request.output.empty())
    overrides.push_back(text_override("output_dir", request.output, "--output"));

  if (!request.pretrained.empty())
    overrides.push_back(text_override("pretrained", request.pretrained, "--pretrained"));
  if (!request.load.empty()) overrides.push_back(text_override("load", request.load, "--load"));
  if (request.no_cuda) overrides.push_back(text_override("device", "cpu", "--no-cuda"));
  if (const auto epochs = request.validate_every)
    overrides.push_back(text_override("validate_every", std::to_string(*epochs), "--val-interval"));

  if (is_written_config(expand_home(request.config)))
    return stored(load_recipe(request.config), overrides);
  if (!request.config.empty()) return assemble_recipe(request.config, overrides);
  if (!request.resume || (!named && request.output.empty())) {
    reject(
        "there is no recipe. Pass one, as in --config moco.yaml, or continue a run with --resume "
        "DIR.");
  }
  if (named && request.output.empty() && !setup.has_fallen_back &&
      home_of(setup).filename() == "earlier") {
    reject(
        "{} is one of a run's earlier states. Add --output NEW to branch off there, or put it in "
        "the place of the run's last.safetensors to go back.",
        named->path().string());
  }
  // The run supplies its own recipe, and carries on where it is unless told otherwise.
  const RunFolder folder(named && request.output.empty() ? home_of(setup)
                                                         : expand_home(request.output));
  if (named && !continues_in(setup, folder)) return stored(saved_recipe(*named), overrides);
  overrides.insert(overrides.begin(), text_override("output_dir", folder.path(), "--resume"));
  if (is_there(folder.config())) return stored(load_recipe(folder.config()), overrides);
  if (folder.has_state() && !named) setup.checkpoint = open_newest_state(folder, setup);
  if (named) return stored(saved_recipe(*named), overrides);
  reject("{} holds no run to continue. Check the path, or pass --config to start one.",
         folder.path().string());
}

/// Decides what to do about a run that the folder holds already, and returns that run's recipe.
std::optional<Setting> inspect_folder(const TrainRequest& request, RunSetup& setup) {
  const RunFolder& folder = *setup.folder;
  const std::string where = folder.path().string();
  if (!folder.holds_run()) {
    const bool keeps_start =
        request.writes() && !(setup.recipe.pretrained + setup.recipe.load).empty();
    if (keeps_start && is_there(folder.start()))
      reject("the run would overwrite {}. Rename that file, or choose another --output.",
             folder.start().string());
    return std::nullopt;
  }
  if (!request.writes() && (!request.resume || (request.evaluate_only && setup.checkpoint)))
    return std::nullopt;
  if (!is_there(folder.state()) && folder.has_foreign_config()) {
    reject(
        "the run would overwrite {} with its resolved recipe. Rename that file, or choose another "
        "--output.",
        folder.config().string());
  }
  if (!request.resume) {
    reject("{} already holds a run. Add --resume to continue it, or choose another --output.",
           where);
  }
  if (setup.checkpoint) {
    if (continues_in(setup, folder)) return std::nullopt;
    reject(
        "{} already holds a run, which continuing from {} would overwrite. Choose another "
        "--output, or put that file in the place of its last.safetensors.",
        where, setup.checkpoint->path().string());
  }
  if (folder.has_state()) {
    setup.checkpoint = open_newest_state(folder, setup);
    return std::nullopt;
  }
  if (is_there(folder.backbone()) || !is_there(folder.config())) {
    reject(
        "{} holds the results of a run, but no last.safetensors to continue from. Choose another "
        "--output.",
        where);
  }
  // That run ended before it first saved, so it starts again.
  return parse_yaml(read_file(folder.config()), folder.config().string());
}

/// A PASSL recipe can be planned, or evaluated, where the training data that it names is not.
void stand_in_for_missing_data(const TrainRequest& request, GivenRecipe& given) {
  const auto is_missing = [&](const char* key) {
    const Setting* path = given.recipe.find(key);
    return path != nullptr && path->kind == Setting::text && !is_there(expand_home(path->value)) &&
           !names_synthetic_data(path->value);
  };
  if (!is_missing("data.train")) return;
  const std::string absent = given.recipe.find("data.train")->value;
  if (request.evaluate_only && !request.dry_run) {
    if (given.recipe.find("data.val") == nullptr) return;
    given.departures.push_back(
        fmt::format("there is no {}, so the classes are numbered by the validation set, which must "
                    "have them all",
                    absent));
    apply({"data.train", *given.recipe.find("data.val")}, given.recipe);
    return apply(text_override("batch_size", "2", ""), given.recipe);
  }
  given.departures.push_back(fmt::format(
      "there is no {}, so this plan is for {} images of noise. Pass --data PATH to train", absent,
      given.published_images));
  apply(text_override("data.train", fmt::format("synthetic:{}", given.published_images), ""),
        given.recipe);
  if (is_missing("data.val")) apply({"data.val", {}}, given.recipe);
}

/// The recipe's `auto` values come from the earlier run, which must have had the same.
Recipe continue_recipe(const Setting& given, const Setting& earlier,
                       const Circumstances& circumstances) {
  Recipe recipe = read_recipe(with_saved_choices(given, read_recipe(given, circumstances), earlier),
                              circumstances);
  if (const auto changes = differences(recipe.resolved, earlier); !changes.empty()) {
    reject(
        "the recipe differs from that of the run to continue: {}. Give it the same recipe, or "
        "start a new run in another --output.",
        join(changes, "; "));
  }
  return recipe;
}

/// A run that is continued has its weights' settings in its own recipe, and needs the file no more.
Setting settings_to_inherit(const Recipe& recipe, const std::optional<Setting>& earlier) {
  if (!earlier) return settings_of_weights(recipe);
  return is_set_by_user(*earlier, "pretrained") || is_set_by_user(*earlier, "load") ? *earlier
                                                                                    : Setting{};
}

}  // namespace

RunSetup set_up_run(const TrainRequest& request, const ProcessGroup::Place& place) {
  RunSetup setup;
  if (request.resume && !request.resume->empty()) {
    const RunFolder folder(expand_home(*request.resume));
    setup.checkpoint = folder.has_state() ? open_newest_state(folder, setup)
                                          : open_training_state(find_checkpoint(*request.resume));
  }
  GivenRecipe assembled = given_recipe(request, setup);
  if (!request.writes() && assembled.published_images > 0)
    stand_in_for_missing_data(request, assembled);
  Setting& given = assembled.recipe;
  setup.departures = assembled.departures;
  // A first reading finds the paths, and any mistake, before a large dataset is listed.
  setup.recipe = read_recipe(given, {.find_gpus = find_gpus});

  setup.folder = std::make_unique<RunFolder>(expand_home(setup.recipe.output_dir));
  if (place.rank == 0 && request.writes()) setup.folder->lock();
  std::optional<Setting> earlier = inspect_folder(request, setup);
  if (setup.checkpoint) earlier = saved_recipe(*setup.checkpoint);
  if (earlier && is_of_first_release(*earlier)) {
    // Its other defaults are `auto` now, and those come from the earlier run anyway.
    if (!is_set_by_user(given, "data.reader_version"))
      apply(text_override("data.reader_version", "1", "the stored run"), given);
    setup.recipe = read_recipe(given, {.find_gpus = find_gpus});
  }
  const Setting weights = settings_to_inherit(setup.recipe, earlier);

  setup.dataset = open_training_data(setup.recipe);
  if (setup.checkpoint) check_same_data(setup, *setup.checkpoint);
  const Survey seen = survey(*setup.dataset);
  const Circumstances circumstances = circumstances_of(*setup.dataset, seen, place.size_on_node);
  const bool is_range_given = is_set_by_user(given, "data.range");
  const std::vector<Decision> inherited = inherit_settings(weights, seen.channels, given);
  setup.recipe =
      earlier ? continue_recipe(given, *earlier, circumstances) : read_recipe(given, circumstances);
  setup.recipe.decisions.insert(setup.recipe.decisions.begin(), inherited.begin(), inherited.end());

  const PixelLosses losses =
      seen.range ? sample_losses(*setup.dataset, setup.recipe.augment.pixels()) : PixelLosses{};
  setup.range_misfits = !losses.misfit().empty() || setup.recipe.decoding.version == 1;
  if (!setup.checkpoint && setup.recipe.decoding.version > 1)
    check_sample(setup, seen, losses, is_range_given);
  if (!request.writes() || setup.dataset->is_synthetic()) return setup;
  const ContentDigest digest =
      content_digest(*setup.dataset, seen.mean_bytes, setup.recipe.loader_threads);
  setup.content_digest = digest.text;
  if (!setup.checkpoint) check_no_class_is_lost(setup, digest.unreadable);
  return setup;
}

std::filesystem::path folder_to_continue(const RunSetup& setup) {
  const std::filesystem::path home = home_of(setup);
  return !setup.has_fallen_back && home.filename() == "earlier" ? home.parent_path() : home;
}

void check_ranks_agree(const RunSetup& setup, ProcessGroup& process_group) {
  constexpr const char* kPurpose = "the comparison of recipes";
  const auto require_same = [&](const std::string& own, const char* remedy) {
    require_same_on_all_ranks(process_group, own, remedy);
  };
  const Recipe& recipe = setup.recipe;
  require_same(fmt::format("{} images with the fingerprint {}", setup.dataset->size(),
                           fingerprint_of(*setup.dataset)),
               "Give every rank the same data.");
  require_same("images with the content " + setup.content_digest.substr(0, 24),
               "Give every rank the same data.");
  require_same(recipe.val_data.empty() ? "no data.val" : "data.val", "Give every rank the same.");
  require_same(recipe.device.gpus.empty() ? "no GPU" : "a GPU", "Set device to cpu or cuda.");
  const std::optional<Checkpoint>& checkpoint = setup.checkpoint;
  require_same(checkpoint ? fmt::format("a checkpoint of step {} ({})", checkpoint->step(),
                                        checkpoint->metadata("checksum"))
                          : "no checkpoint",
               "Every rank must see the same output folder.");

  const std::string first = process_group.all_gather(
      process_group.is_rank_zero() ? to_yaml(recipe.resolved) : "", kPurpose)[0];
  process_group.run_and_share_errors(kPurpose, [&] {
    const auto changes = differences_between_ranks(recipe.resolved, parse_yaml(first, "rank 0"));
    if (changes.empty()) return;
    reject("the recipe differs from rank 0's: {}. Give every rank the same.", join(changes, "; "));
  });
}

Metadata run_identity(const RunSetup& setup) {
  Metadata identity{{"recipe", to_yaml(without_layout(setup.recipe.resolved))},
                    {"dataset_size", std::to_string(setup.dataset->size())},
                    {"dataset_fingerprint", fingerprint_of(*setup.dataset)}};
  if (!setup.content_digest.empty()) identity["dataset_content"] = setup.content_digest;
  return identity;
}

}  // namespace passl
