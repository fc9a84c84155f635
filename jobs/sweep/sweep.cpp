#include "jobs/sweep/sweep.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/output/console.h"
#include "jobs/output/table.h"
#include "jobs/sweep/preparation.h"
#include "jobs/sweep/runner.h"
#include "jobs/sweep/slurm.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

void announce(const Sweep& file, const Judging& judging) {
  if (file.repeats_dropped > 0)
    console::warn(
        fmt::format("{} trial(s) repeat earlier ones, and are left out", file.repeats_dropped));
  console::say(fmt::format("{} trials, ranked by {}{}", file.trials.size(), judging.rank_by,
                           judging.train.empty() && judging.rank_by != "top1"
                               ? ", which needs no labels; a probe is a surer guide"
                               : ""));
  if (judging.rounds > 1)
    console::say(fmt::format("halving: {} rounds, and one in {} goes on from each", judging.rounds,
                             judging.factor));
}

SweepSummary list_trials(const SweepPlan& plan) {
  Table table{{"trial"}};
  table[0].insert(table[0].end(), plan.keys.begin(), plan.keys.end());
  table[0].emplace_back("steps");
  Json trials = Json::array();
  for (size_t trial = 0; trial < plan.trials.size(); ++trial) {
    std::vector<std::string>& row = table.emplace_back(plan.trials[trial].values);
    row.insert(row.begin(), trial_name(trial));
    row.push_back(std::to_string(plan.trials[trial].steps));
    trials.push_back({{"trial", trial_name(trial)},
                      {"values", values_as_json(plan, trial)},
                      {"steps", plan.trials[trial].steps}});
  }
  return {.json = {{"trials", trials}}, .text = to_text(table)};
}

/// Writes the plan and the trials' recipes, and clears old failures. The plan comes first, so that
/// a folder never holds trials without a plan.
void write_out(const PreparedSweep& prepared, const SweepFolder& folder) {
  folder.write_plan(prepared.plan);
  for (size_t trial = 0; trial < prepared.recipes.size(); ++trial) {
    make_writable_folder(folder.trial(trial));
    write_atomically(folder.recipe(trial), to_yaml(prepared.recipes[trial]));
    for (int64_t round = 0; round < prepared.plan.judging.rounds; ++round)
      folder.write_failure(trial, round, "");
  }
}

}  // namespace

SweepSummary sweep(const SweepRequest& request) {
  Sweep file = read_sweep(request.config);
  for (const Override& change : overrides_of(request.overrides, request.data)) {
    if (std::ranges::count(file.trials.front(), change.path, &Override::path) > 0)
      reject("{}: the sweep varies {}. Change its values in {}.", change.value.origin, change.path,
             request.config);
    file.fixed.push_back(change);
  }
  const SweepFolder folder(request.output);
  const PreparedSweep prepared =
      prepare_sweep(file, folder, request.for_slurm ? TrialHost::cluster : TrialHost::this_machine);
  const SweepPlan& plan = prepared.plan;
  announce(file, plan.judging);
  if (request.dry_run) return list_trials(plan);

  make_writable_folder(folder.path() / "trials");
  const FileLock lock(folder.path() / ".sweep.lock", FileLock::give_up);
  if (lock.is_taken_by_another())
    reject("another passl_sweep is running in {}. Stop it, or choose another --output.",
           folder.path().string());
  write_out(prepared, folder);
  SweepResults results = publish_results(plan, folder);
  if (request.for_slurm) {
    const std::string script =
        write_slurm_scripts(plan, folder, request.program, !prepared.gpus.empty());
    results.json["output_dir"] = folder.path().string();
    results.json["script"] = script;
    return {.json = results.json, .text = fmt::format("To submit the trials, run {}\n", script)};
  }

  // A trial that names its GPU must see all GPUs. Two such trials might name the same one, so they
  // run one at a time.
  if (prepared.names_gpus && request.jobs > 1)
    console::warn("--jobs is lowered to 1, since the trials name their GPU. Use device: cuda");
  const bool is_over = prepared.names_gpus
                           ? run_trials(plan, folder, request.program, 1, {})
                           : run_trials(plan, folder, request.program, request.jobs, prepared.gpus);
  results = publish_results(plan, folder);
  if (!is_over) {
    console::say("stopped; the same command continues");
  } else if (results.has_winner) {
    console::say(fmt::format("the best recipe is {}, and the comparison {}",
                             (folder.path() / "best.yaml").string(),
                             (folder.path() / "report.html").string()));
  } else {
    console::say("error: no trial reached its end. The reasons are above, and in results.csv");
  }
  results.json["output_dir"] = folder.path().string();
  return {.json = results.json,
          .text = results.text,
          .interrupted = !is_over,
          .has_failed = is_over && !results.has_winner};
}

}  // namespace passl
