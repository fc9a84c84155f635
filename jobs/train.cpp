#include "jobs/train.h"

#include <cmath>

#include "core/support/error.h"
#include "core/support/stopwatch.h"
#include "jobs/comparison.h"
#include "jobs/output/console.h"
#include "jobs/training/run.h"
#include "jobs/training/setup/announcement.h"
#include "jobs/training/setup/deployment.h"
#include "jobs/training/setup/engine_record.h"

namespace passl {
namespace {

void evaluate(const StartingState& start, Trainer& trainer, Validator* validator,
              ProcessGroup& process_group, TrainSummary& summary) {
  if (validator == nullptr) reject("--evaluate-only needs labelled images. Pass -o data.val=PATH.");
  if (!start.is_trained()) reject("--evaluate-only needs weights. Pass --load FILE or --resume.");
  process_group.run_and_share_errors("the loading of the state",
                                     [&] { start.fill(trainer.store()); });
  summary.validation = validator->score(trainer.store());
  summary.counts.add("overlap_images", validator->overlap());
  console::say(validator->describe(summary.validation));
}

TrainSummary summary_of(const RunSetup& setup, const FittedTrainer& fitted) {
  const Trainer& trainer = *fitted.trainer;
  TrainSummary summary{setup.recipe.resolved, trainer.memory_bytes(),
                       setup.folder->path().string()};
  summary.micro_batch_size = trainer.partition().micro_batches_of(0).front().images;
  summary.sent_bytes = trainer.sent_bytes();
  summary.idle_share = trainer.idle_share();
  for (int stage = 0; trainer.stages().count() > 1 && stage < trainer.stages().count(); ++stage) {
    summary.stages.emplace_back()
        .text("layers", layers_of(trainer.stages(), stage, setup.recipe.training.backbone))
        .integer("state_bytes", static_cast<int64_t>(fitted.stages[stage].state_bytes))
        .integer("activation_bytes", static_cast<int64_t>(fitted.stages[stage].activation_bytes));
  }
  return summary;
}

TrainSummary plan_and_run(const TrainRequest& request, const RunSetup& setup,
                          const std::optional<ProbeData>& labelled, const Deployment& deployment) {
  const Recipe& recipe = setup.recipe;
  ProcessGroup& process_group = deployment.process_group();
  Backend& backend = deployment.backend();
  if (setup.checkpoint && !recipe.device.gpus.empty())
    adopt_saved_engines(RunFolder(folder_to_continue(setup)).engines(), process_group.rank(),
                        backend);
  const bool validates = labelled && deployment.free_trainer() == 0;
  const auto validator =
      validates ? std::make_unique<Validator>(recipe, *labelled, backend, process_group) : nullptr;
  const auto profiler = request.profiles ? std::make_unique<Profiler>(backend) : nullptr;
  const FittedTrainer fitted =
      fit_trainer(recipe, profiler ? *profiler : backend, process_group, deployment.divisions(),
                  validator ? validator->memory_bytes() : 0);
  Trainer& trainer = *fitted.trainer;
  TrainSummary summary = summary_of(setup, fitted);
  announce(setup, fitted, backend);
  if (!deployment.servers().empty()) console::say("server: " + deployment.servers());
  if (trainer.is_asynchronous()) {
    console::warn(
        "an asynchronous run depends on the trainers' timing. It does not repeat, and no other "
        "layout takes the same steps.");
  }
  if (!fitted.problem.empty()) {
    if (request.writes()) reject("{}", fitted.problem);
    console::warn(fitted.problem);
  }
  std::unique_ptr<StartingState> start;
  process_group.run_and_share_errors("the reading of the weights", [&] {
    start = std::make_unique<StartingState>(setup, trainer.variables());
  });
  if (request.dry_run) return summary;
  // A run that has begun goes on, without validation if need be.
  if (validator && (!setup.checkpoint || request.evaluate_only))
    process_group.run_and_share_errors("the comparison of the images",
                                       [&] { validator->check_images(); });
  if (request.evaluate_only) {
    or_abandon(process_group,
               [&] { evaluate(*start, trainer, validator.get(), process_group, summary); });
    return summary;
  }

  const Stopwatch watch;
  const RunHooks hooks{request.handles_signals, request.on_step, profiler.get(),
                       deployment.free_trainer(), gather_engines(backend, process_group)};
  or_abandon(process_group, [&] {
    execute_run(setup, *start, trainer, validator.get(), process_group, summary, hooks);
  });
  console::say(fmt::format("{} at step {} after {}; the backbone is {}{}",
                           summary.interrupted ? "stopped (--resume continues)" : "done",
                           summary.steps, console::duration(watch.seconds()),
                           setup.folder->backbone().string(), summary.counts.words()));
  return summary;
}

/// Servers, and asynchronous trainers, do not go in step with the first rank. They wait here, and
/// then all end as the first that had a complaint.
TrainSummary deploy_and_run(const TrainRequest& request, const RunSetup& setup,
                            const std::optional<ProbeData>& labelled, ProcessGroup& world) {
  const auto idle_purpose = request.dry_run ? Deployment::planning : Deployment::evaluation;
  const Deployment deployment(setup.recipe, world,
                              request.writes() ? Deployment::training : idle_purpose);
  if (deployment.servers().empty() || world.size() == 1)
    return plan_and_run(request, setup, labelled, deployment);

  constexpr const char* kPurpose = "the wait for the end of the run";

  TrainSummary summary;
  std::string failure;
  world.run_and_share_errors(kPurpose, [&] {
    try {
      or_abandon(world, [&] {
        if (deployment.trains()) summary = plan_and_run(request, setup, labelled, deployment);
      });
      if (!world.is_rank_zero())
        world.set_timeout(INFINITY);  // the first has the watch, and may be busy
    } catch (const SharedFailure& error) {
      failure = error.what();
    } catch (const InputError& error) {
      // Other trainers may be waiting for the weights that this one was to give the servers.
      if (setup.recipe.parallel.is_asynchronous && request.writes()) world.abandon(error.what());
      throw;
    }
  });
  for (const std::string& each : world.all_gather(failure, kPurpose)) {
    if (!each.empty()) throw SharedFailure(each);
  }
  summary.interrupted = world.all_reduce_max(summary.interrupted ? 1 : 0, kPurpose) > 0;
  return summary;
}

ProbeData open_validation(const RunSetup& setup, const TrainRequest& request) {
  const bool is_strict = !setup.checkpoint || request.evaluate_only;
  ProbeData data = open_validation_data(setup.dataset, setup.recipe);
  const Dataset& scored = *(data.val.images ? data.val : data.train).images;
  warn_of(scored.omissions().sentences());
  if (!is_strict || setup.range_misfits || !survey(scored).range) return data;
  if (const std::string misfit = sample_losses(scored, setup.recipe.preprocess.pixels()).misfit();
      !misfit.empty())
    reject(
        "in a sample of data.val, {}. They are on another scale than data.train's. Rescale them.",
        misfit);
  return data;
}

/// The run is saved by now, so a fault in the data only costs the scores.
std::optional<ProbeScores> closing_probe(const RunSetup& setup, const ProbeData& data) try {
  const Separation how = separation_for(setup.recipe);
  return probe({.checkpoint = setup.folder->backbone().string(),
                .device = setup.recipe.device.name,
                .unreadable_share = how.unreadable_share},
               separate_sides(data, how));
} catch (const InputError& error) {
  console::warn(fmt::format("there are no closing scores, because {}", error.what()));
  return std::nullopt;
}

}  // namespace

TrainSummary train(const TrainRequest& request) {
  ProcessGroup alone;
  return train(request, alone);
}

TrainSummary train(const TrainRequest& request, ProcessGroup& process_group) {
  console::take_warnings();  // an earlier job's are not for this one's report
  RunSetup setup;
  const Recipe& recipe = setup.recipe;
  std::optional<ProbeData> probe_data;
  TrainSummary summary;
  or_abandon(process_group, [&] {
    process_group.run_and_share_errors("the reading of the recipe and data", [&] {
      setup = set_up_run(request, process_group.place());
      process_group.set_timeout(recipe.timeout);
      if (!recipe.val_data.empty()) probe_data = open_validation(setup, request);
    });
    check_ranks_agree(setup, process_group);
    summary = deploy_and_run(request, setup, probe_data, process_group);
    summary.ranks = process_group.size();
  });
  if (probe_data && request.ends_with_probes && process_group.is_rank_zero() && request.writes() &&
      !summary.interrupted && recipe.training.method->classes() == 0) {
    summary.scores = closing_probe(setup, *probe_data);
    if (summary.scores) console::say(to_string(*summary.scores));
  }
  return summary;
}

JsonObject to_json(const TrainSummary& summary, bool with_recipe) {
  JsonObject json;
  json.integer("steps", summary.steps)
      .number("loss", summary.loss)
      .number("images_per_s", summary.images_per_s)
      .text("output_dir", summary.output_dir)
      .integer("skipped_steps", summary.skipped_steps)
      .integer("memory_bytes", static_cast<int64_t>(summary.memory_bytes))
      .integer("ranks", summary.ranks)
      .integer("micro_batch_size", summary.micro_batch_size)
      .integer("sent_bytes", static_cast<int64_t>(summary.sent_bytes));
  json.flag("collapsed", summary.has_collapsed);
  summary.counts.add_to(json);
  for (const auto& [key, value] : summary.start_validation) json.number("start_" + key, value);
  for (const auto& [key, value] : summary.validation) {
    if (!summary.scores) json.number(key, value);
  }
  if (summary.scores) add_scores(json, *summary.scores);
  if (!summary.stages.empty())
    json.objects("stages", summary.stages).number("idle_share", summary.idle_share);
  for (const auto& [key, value] : summary.staleness) {
    key == "mean_staleness" ? json.number(key, value)
                            : json.integer(key, static_cast<int64_t>(value));
  }
  if (with_recipe) json.setting("recipe", summary.recipe);
  return json;
}

}  // namespace passl
