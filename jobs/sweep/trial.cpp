#include "jobs/sweep/trial.h"

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/output/console.h"
#include "jobs/probing/label_free.h"
#include "jobs/probing/probe.h"
#include "jobs/report/history.h"
#include "jobs/sweep/results.h"
#include "jobs/training/job.h"
#include "jobs/training/setup/run_folder.h"
#include "recipe/migration.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

/// A process group of one, on a machine that other trials use too. Memory budgets are divided by
/// the number of processes on the node, so this gives the trial its share.
class SharedNodeProcess final : public ProcessGroup {
 public:
  explicit SharedNodeProcess(int processes_on_node) { place_.size_on_node = processes_on_node; }
};

/// Joins a recipe's path, or list of paths, in the form that `open_dataset` takes.
std::string joined_paths(const Setting& paths) {
  std::vector<std::string> each;
  for (const Setting& path : paths.children) each.push_back(path.value);
  return each.empty() ? paths.value : join(each, "\n");
}

Metrics score(const TrainSummary& run, const Judging& judging, ProcessGroup& process_group) {
  const RunFolder folder(run.output_dir);
  const auto text = [&](const char* key) { return run.recipe.find(key)->value; };
  const BackboneRequest backbone{
      .checkpoint = folder.backbone(),
      .device = text("device"),
      .hints = {text("data.root"), text("data.label_column"), text("data.label_pattern")}};
  FeatureExtractor extractor(backbone, process_group);
  Metrics scores = score_without_labels(
      extractor, *open_dataset(joined_paths(*run.recipe.find("data.train")), extractor.decoding()));
  scores.insert({{"steps", static_cast<double>(run.steps)}, {"loss", run.loss}});
  // The accuracy is read from the log, because an earlier process may have taken the last step.
  const History history(folder.metrics());
  if (history.latest().contains("top1")) scores["top1"] = history.latest().at("top1");
  if (judging.train.empty()) return scores;
  const ProbeScores probed =
      probe(extractor, open_probe_data(judging.train, judging.val, extractor.decoding()));
  scores.insert({{"linear_top1", probed.linear.top1()},
                 {"linear_top5", probed.linear.top5()},
                 {"linear_balanced", probed.linear.balanced()},
                 {"knn_top1", probed.knn.top1()}});
  return scores;
}

TrainSummary train_round(const SweepPlan& plan, const SweepFolder& folder, size_t trial,
                         int64_t round, ProcessGroup& process_group) {
  // A run that never saved starts afresh, because the user may have corrected its recipe since.
  if (const RunFolder run(folder.trial(trial)); !run.has_state()) {
    std::filesystem::remove(run.metrics());
    std::filesystem::remove(run.config());
  }
  if (plan.is_of_first_release)
    write_atomically(folder.recipe(trial),
                     to_yaml(as_in_first_release(load_recipe(folder.recipe(trial)))));
  TrainRequest request{.config = folder.recipe(trial),
                       .output = folder.trial(trial),
                       .start = {.resume = ""},
                       .mode = {.ends_with_probes = false}};
  if (round + 1 < plan.judging.rounds)
    request.overrides = {fmt::format("max_steps={}", plan.steps_by(trial, round))};
  const StopSignals signals;
  TrainSummary run = train(request, process_group);
  run.interrupted |= StopSignals::received();  // A signal may come after the last step.
  return run;
}

SweepPlan plan_with(const SweepFolder& folder, int64_t trial, int64_t round) {
  const std::optional<SweepPlan> plan = folder.read_plan();
  if (!plan) reject("{} holds no sweep. Make one with --config first.", folder.path().string());
  if (trial >= std::ssize(plan->trials) || round >= plan->judging.rounds) {
    reject("the sweep in {} has {} trials and {} round(s). Lower --trial or --round.",
           folder.path().string(), plan->trials.size(), plan->judging.rounds);
  }
  return *plan;
}

/// A trial without scores may only have been cancelled, and may be the best one. So halving never
/// goes on without it, unless it is known to have failed.
void require_earlier_rounds(const std::vector<Standing>& standings, int64_t round) {
  const auto is_behind = [&](const Standing& each) {
    return each.status == Standing::due && each.round < round;
  };
  const auto first = std::ranges::find_if(standings, is_behind);
  if (first == standings.end()) return;
  reject(
      "round {0} is not over: {1} trial(s) have yet to finish it, such as {2}. Run them, or submit "
      "the sweep again. To go on without one, use --trial {3} --round {0} --fail REASON.",
      first->round + 1, std::ranges::count_if(standings, is_behind),
      trial_name(first - standings.begin()), first - standings.begin() + 1);
}

bool is_due_in(const Standing& standing, int64_t round) {
  return standing.status == Standing::due && standing.round == round;
}

}  // namespace

void fail_trial(const SweepFolder& folder, int64_t trial, int64_t round,
                const std::string& reason) {
  const SweepPlan plan = plan_with(folder, trial, round);
  const FileLock lock(folder.trial_lock(trial), FileLock::wait);
  if (is_due_in(read_standings(plan, folder)[trial], round))
    folder.write_failure(trial, round, reason);
  publish_results(plan, folder);
}

bool run_trial(const SweepFolder& folder, int64_t trial, int64_t round, int processes_on_node) {
  const SweepPlan plan = plan_with(folder, trial, round);
  // If the sweep was just killed and restarted, this trial's old process may still be saving.
  const FileLock lock(folder.trial_lock(trial), FileLock::wait);
  const std::vector<Standing> standings = read_standings(plan, folder);
  require_earlier_rounds(standings, round);
  if (!is_due_in(standings[trial], round)) {
    console::say(
        fmt::format("trial {} has nothing to do in round {}", trial_name(trial), round + 1));
    // The process that ended this round may have been stopped before it wrote the tables.
    if (folder.scores(trial, round) || standings[trial].status == Standing::failed)
      publish_results(plan, folder);
    return true;
  }
  try {
    SharedNodeProcess process_group(processes_on_node);
    const TrainSummary run = train_round(plan, folder, trial, round, process_group);
    if (run.interrupted) return false;
    folder.write_scores(trial, round, score(run, plan.judging, process_group));
  } catch (const std::exception& error) {
    folder.write_failure(trial, round, error.what());
    publish_results(plan, folder);
    throw;
  }
  publish_results(plan, folder);
  return true;
}

}  // namespace passl
