#include "jobs/sweep/trial.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/output/console.h"
#include "jobs/probing/label_free.h"
#include "jobs/report/history.h"
#include "jobs/sweep/results.h"
#include "jobs/train.h"
#include "recipe/migration.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// Alone in its run, but not on its machine.
class Lodger final : public ProcessGroup {
 public:
  explicit Lodger(int neighbours) { place_.size_on_node = neighbours; }
};

std::string on_lines(const Setting& paths) {
  std::vector<std::string> each;
  for (const Setting& path : paths.children) each.push_back(path.value);
  return each.empty() ? paths.value : join(each, "\n");
}

Metrics score(const TrainSummary& run, const Judging& judging, ProcessGroup& process_group) {
  const BackboneRequest backbone{.checkpoint = RunFolder(run.output_dir).backbone(),
                                 .device = run.recipe.find("device")->value};
  Metrics scores = score_without_labels(
      backbone, *open_dataset(on_lines(*run.recipe.find("data.train")), decoding_for(backbone)));
  scores.insert({{"steps", static_cast<double>(run.steps)}, {"loss", run.loss}});
  // From the file, since the last step may have been an earlier process's.
  const History history(RunFolder(run.output_dir).metrics());
  if (history.latest().contains("top1")) scores["top1"] = history.latest().at("top1");
  if (judging.train.empty()) return scores;
  const ProbeScores probed =
      probe(backbone, open_probe_data(judging.train, judging.val, decoding_for(backbone)), {},
            process_group);
  scores.insert({{"linear_top1", probed.linear_top1},
                 {"linear_top5", probed.linear_top5},
                 {"linear_balanced", probed.linear.balanced()},
                 {"knn_top1", probed.knn_top1}});
  return scores;
}

TrainSummary train_round(const SweepPlan& plan, const SweepFolder& folder, size_t trial,
                         int64_t round, ProcessGroup& process_group) {
  // A run that never saved starts afresh, so that its recipe may have been mended.
  if (const RunFolder run(folder.trial(trial)); !run.has_state()) {
    std::filesystem::remove(run.metrics());
    std::filesystem::remove(run.config());
  }
  if (plan.is_of_first_release)
    write_atomically(folder.recipe(trial),
                     to_yaml(as_in_first_release(load_recipe(folder.recipe(trial)))));
  TrainRequest request{.config = folder.recipe(trial),
                       .output = folder.trial(trial),
                       .resume = "",
                       .ends_with_probes = false};
  if (round + 1 < plan.judging.rounds)
    request.overrides = {fmt::format("max_steps={}", plan.steps_by(trial, round))};
  const StopSignals signals;
  TrainSummary run = train(request, process_group);
  run.interrupted |= StopSignals::received();  // also one that came after the last step
  return run;
}

/// A round begins when the processes of the one before have ended, so one without scores was
/// killed.
void give_up_on_stragglers(const SweepPlan& plan, const SweepFolder& folder, int64_t round) {
  const FileLock lock(folder.results_lock(), FileLock::wait);
  const std::vector<Standing> standings = read_standings(plan, folder);
  const auto is_behind = [&](const Standing& each) {
    return each.status == Standing::due && each.round < round;
  };
  if (std::ranges::all_of(standings, is_behind))
    reject("no trial has been through round {}. Run that first.", round);
  for (size_t trial = 0; trial < standings.size(); ++trial) {
    if (standings[trial].status == Standing::due && standings[trial].round + 1 == round)
      folder.write_failure(trial, round - 1, "its job ended without scores");
  }
}

}  // namespace

bool run_trial(const SweepFolder& folder, int64_t trial, int64_t round, int neighbours) {
  const std::optional<SweepPlan> plan = folder.read_plan();
  if (!plan) reject("{} holds no sweep. Make one with --config first.", folder.path().string());
  if (trial >= std::ssize(plan->trials) || round >= plan->judging.rounds) {
    reject("the sweep in {} has {} trials and {} round(s). Lower --trial or --round.",
           folder.path().string(), plan->trials.size(), plan->judging.rounds);
  }
  // The process of a sweep that was just killed may still be saving.
  const FileLock lock(folder.trial(trial) / ".lock", FileLock::wait);
  give_up_on_stragglers(*plan, folder, round);
  const Standing standing = read_standings(*plan, folder)[trial];
  if (standing.status != Standing::due || standing.round != round) {
    console::say(
        fmt::format("trial {} has nothing to do in round {}", trial_name(trial), round + 1));
    if (standing.status == Standing::failed) publish_results(*plan, folder);
    return true;
  }
  try {
    Lodger process_group(neighbours);
    const TrainSummary run = train_round(*plan, folder, trial, round, process_group);
    if (run.interrupted) return false;
    folder.write_scores(trial, round, score(run, plan->judging, process_group));
  } catch (const std::exception& error) {
    folder.write_failure(trial, round, error.what());
    publish_results(*plan, folder);
    throw;
  }
  publish_results(*plan, folder);
  return true;
}

}  // namespace passl
