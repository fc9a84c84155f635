#include "jobs/sweep/preparation.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/support/error.h"
#include "data/sources/pack.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/launch/device.h"
#include "jobs/output/console.h"
#include "jobs/probing/overlap.h"
#include "jobs/sweep/earlier.h"
#include "jobs/training/setup/inherited_settings.h"
#include "jobs/training/setup/run_data.h"
#include "jobs/training/setup/starting_state.h"
#include "jobs/training/validation.h"
#include "recipe/defaults/continuation.h"
#include "recipe/migration.h"
#include "train/plan/step_plan.h"

namespace passl {
namespace {

/// Resolves the trials' recipes and makes the checks that a run would make at its start. Trials
/// that share their data or their starting weights also share the work of checking them.
class TrialChecker {
 public:
  explicit TrialChecker(TrialHost host) : host_(host) {}

  /// Returns the resolved recipe. Any settings that the starting weights imply are added to
  /// `given`.
  Recipe read(Setting& given) {
    // This stands in for GPUs that are not known yet, or are on another machine.
    const GpuFinder any = [] {
      constexpr int kMostOnANode = 16;
      GpuSearch search;
      for (int index = 0; index < kMostOnANode; ++index)
        search.gpus.push_back(
            {.index = index, .name = "a node's GPU", .has_bf16 = true, .has_fp16 = true});
      return search;
    };
    const Recipe first = read_recipe(given, {.find_gpus = any});
    OpenData& data = datasets_[key_for(first)];
    const std::shared_ptr<const Dataset>& trained = data.images.trained;
    if (!trained) {
      data.images = open_training_data(first);
      data.circumstances = circumstances_of(*trained, survey(*trained));
      data.fingerprint = fingerprint_of(*trained);
      if (host_ == TrialHost::cluster) data.circumstances.find_gpus = any;
    }
    const auto [weights, is_unread] =
        weights_.try_emplace({first.start.pretrained, first.start.load});
    if (is_unread) weights->second = settings_of_weights(first);
    inherit_settings(weights->second, data.circumstances.pixels.channels, given);
    // A trial's file lists the bundled defaults as if the user had set them.
    std::vector<Decision> ignored;
    given = with_fitting_defaults(given, ignored);
    const RunSetup setup{.recipe = read_recipe(given, data.circumstances), .dataset = trained};
    const Recipe& recipe = setup.recipe;
    if (!recipe.data.val.empty() && is_new({recipe.data.train, recipe.data.val}))
      open_validation_data(data.images, recipe);
    const std::string heads =
        recipe.start.load.empty() ? "" : to_string(*recipe.resolved.find("method"));
    if ((!recipe.start.pretrained.empty() || !recipe.start.load.empty()) &&
        is_new({recipe.start.pretrained, recipe.start.load, heads,
                to_string(*recipe.resolved.find("backbone")), recipe.data.train})) {
      const auto backend = make_backend(recipe.training.precision);
      const StepPlan plan(recipe.training, *backend);
      const StartingState checked(setup, plan.variables());
    }
    return recipe;
  }

  /// Returns the fingerprint of the training data of a recipe that `read` has returned.
  const std::string& fingerprint(const Recipe& recipe) const {
    return datasets_.at(key_for(recipe)).fingerprint;
  }

 private:
  struct OpenData {
    TrainingImages images;
    Circumstances circumstances;
    std::string fingerprint;
  };

  using DataKey = std::tuple<std::string, Decoding, bool, LabelSettings>;
  static DataKey key_for(const Recipe& recipe) {
    // Whether windows are applied may change once the range has been fitted.
    Decoding decoding = recipe.data.decoding;
    decoding.applies_windows = true;
    return {recipe.data.train, decoding, recipe.training.method->classes() > 0, recipe.data.labels};
  }

  /// Returns true the first time that it sees these facts, so that each check is made once.
  bool is_new(const std::vector<std::string>& facts) { return checked_.insert(facts).second; }

  TrialHost host_;
  std::map<DataKey, OpenData> datasets_;
  std::map<std::pair<std::string, std::string>, Setting> weights_;
  std::set<std::vector<std::string>> checked_;
};

/// Copies the resolved paths into `given` and removes its output folder, so that the recipe can be
/// run from any working directory.
Setting with_absolute_paths(Setting given, const Recipe& recipe) {
  for (const char* key :
       {"data.train", "data.val", "data.root", "pretrained", "load", "method.teacher"}) {
    const Setting* path = recipe.resolved.find(key);
    if (path != nullptr && path->kind != Setting::null) apply({key, *path}, given);
  }
  given.children.remove_if([](const Setting& item) { return item.key == "output_dir"; });
  return given;
}

void warn_once(const GivenRecipe& given, const Recipe& recipe, size_t trial,
               std::set<std::string>& said) {
  std::vector<std::string> remarks = given.departures;
  for (const Decision& decision : recipe.decisions) {
    if (!decision.automatic)
      remarks.push_back(fmt::format("{} is {}: {}", decision.key, decision.value, decision.reason));
  }
  for (const std::string& remark : remarks) {
    if (said.insert(remark).second)
      console::warn(fmt::format("from trial {} on, {}", trial_name(trial), remark));
  }
}

/// Checks that the probe's data can be used, and returns its fingerprints.
std::string check_probe(const Judging& judging, const DataHints& hints) {
  if (judging.train.empty()) return "";
  const ProbeData data =
      open_probe_data(judging.train, judging.val, {.reduce_to = kAnyReduction, .hints = hints});
  return fmt::format("{:016x} {:016x} {}", data.train.images->fingerprint(),
                     data.val.images->fingerprint(), data.classes);
}

}  // namespace

PreparedSweep prepare_sweep(const Sweep& sweep, const SweepFolder& folder, TrialHost host) {
  const EarlierSweep earlier(folder);
  const std::vector<std::vector<Override>> trials = earlier.arrange(sweep);
  PreparedSweep prepared{
      .plan = {.judging = sweep.judging, .is_of_first_release = earlier.is_of_first_release()}};
  SweepPlan& plan = prepared.plan;
  for (const Override& value : trials.front()) plan.keys.push_back(value.path);
  TrialChecker checker(host);
  std::set<std::string> said;
  bool all_classify = true;
  DataHints hints;
  for (size_t trial = 0; trial < trials.size(); ++trial) {
    SweepPlan::Trial& entry = plan.trials.emplace_back();
    for (const Override& value : trials[trial]) entry.values.push_back(to_string(value.value));
    try {
      std::vector<Override> overrides = sweep.fixed;
      overrides.insert(overrides.end(), trials[trial].begin(), trials[trial].end());
      GivenRecipe given = assemble_recipe(sweep.base, overrides);
      if (plan.is_of_first_release) given.recipe = as_in_first_release(given.recipe);
      const Recipe recipe = checker.read(given.recipe);
      entry.steps = recipe.end_step;
      entry.data = checker.fingerprint(recipe);
      earlier.check_trial(trial, entry, recipe, [&](const Setting& saved) {
        Setting moved = with_absolute_paths(saved, recipe);
        return checker.read(moved);
      });
      prepared.recipes.push_back(with_absolute_paths(given.recipe, recipe));
      if (prepared.gpus.empty()) prepared.gpus = recipe.device.gpus;
      prepared.names_gpus |= recipe.device.names_gpu();
      all_classify &=
          recipe.training.method->classes() > 0 &&
          (sweep.judging.train.empty() ? recipe.data.has_validation() : !recipe.data.val.empty());
      hints = recipe.data.decoding.hints;
      warn_once(given, recipe, trial, said);
    } catch (const InputError& error) {
      const bool was_drawn =
          std::string_view(error.what()).find("a whole number") != std::string_view::npos;
      reject("trial {} ({}): {}{}", trial_name(trial), plan.describe(trial), error.what(),
             was_drawn ? " A range gives whole numbers with `integer: true`." : "");
    }
  }
  if (all_classify && !sweep.names_its_score) plan.judging.rank_by = "top1";
  if (!all_classify && plan.judging.rank_by == "top1")
    reject(
        "rank_by is top1, which needs a classifier and data.val in every trial. Use a probe's "
        "linear_top1.");
  plan.probe_data = check_probe(plan.judging, hints);
  earlier.check_judging(plan);
  return prepared;
}

}  // namespace passl
