#include "jobs/training/job.h"

#include <cmath>

#include "core/support/error.h"
#include "core/support/stopwatch.h"
#include "data/inspect/survey.h"
#include "jobs/launch/failures.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/output/console.h"
#include "jobs/training/layout/deployment.h"
#include "jobs/training/layout/memory_fit.h"
#include "jobs/training/layout/survey.h"
#include "jobs/training/run.h"
#include "jobs/training/setup/announcement.h"
#include "jobs/training/setup/engine_record.h"
#include "jobs/training/setup/rank_agreement.h"
#include "jobs/training/verdict/classifier_result.h"
#include "jobs/training/verdict/judging.h"

namespace passl {
namespace {

/// What a rank knows of the job before it opens a device.
struct TrainJob {
  const TrainRequest& request;
  RunSetup setup{};
  std::optional<ProbeData> validation_data{};  // empty without data.val or held-out images

  /// Weights from elsewhere may have been trained on the images that this recipe would hold out.
  bool is_validated() const {
    return !setup.recipe.data.val.empty() ||
           (setup.held_out && (!request.mode.evaluate_only || setup.resume));
  }

  /// Whether a fault in data.val refuses the job. A run that has begun continues in spite of one,
  /// without validation if need be, and so does a run that holds its own images out.
  bool requires_sound_validation() const {
    return !setup.recipe.data.val.empty() && (!setup.resume || request.mode.evaluate_only);
  }
};

ProbeData open_job_validation(const TrainJob& job) {
  const RunSetup& setup = job.setup;
  ProbeData data =
      open_validation_data({setup.dataset, setup.held_out, setup.held_out_groups}, setup.recipe);
  const Dataset& scored = *(data.val.images ? data.val : data.train).images;
  if (!setup.recipe.data.val.empty()) warn_of(scored.omissions().sentences());
  if (!job.requires_sound_validation() || setup.range_misfits || !survey(scored).range) return data;
  const std::string misfit = sample_losses(scored, setup.recipe.data.preprocess.pixels()).misfit();
  if (!misfit.empty()) {
    reject(
        "in a sample of data.val, {}. They are on another scale than data.train's. Rescale them.",
        misfit);
  }
  return data;
}

/// Announces the plan, and refuses to train with one that does not fit the memory.
void present_plan(const TrainJob& job, const Deployment& deployment, const FittedPlan& fitted) {
  announce(job.setup, fitted, deployment.backend());
  if (deployment.has_servers()) console::say("server: " + deployment.describe_servers());
  if (fitted.plan->is_asynchronous()) {
    console::warn(
        "an asynchronous run depends on the trainers' timing. It does not repeat, and no other "
        "layout takes the same steps.");
  }
  if (fitted.problem.empty()) return;
  if (job.request.mode.trains()) reject("{}", fitted.problem);
  console::warn(fitted.problem);
}

/// Returns the part of the summary that is known before any step.
TrainSummary summarize_plan(const RunSetup& setup, const FittedPlan& fitted) {
  const StepPlan& plan = *fitted.plan;
  TrainSummary summary{.recipe = setup.recipe.resolved,
                       .output_dir = setup.folder->path().string(),
                       .layout = {.micro_batch_size = fitted.micro_batch_size(),
                                  .memory_bytes = plan.memory_bytes(),
                                  .sent_bytes = plan.sent_bytes(),
                                  .idle_share = plan.idle_share()}};
  if (plan.stages().count() == 1) return summary;
  for (int stage = 0; stage < plan.stages().count(); ++stage) {
    summary.layout.stages.push_back(
        {.layers = layers_of(plan.stages(), stage, setup.recipe.training.backbone),
         .state_bytes = fitted.stages[stage].state_bytes,
         .activation_bytes = fitted.stages[stage].activation_bytes});
  }
  return summary;
}

void check_device_flags(const TrainMode& mode) {
  if (mode.device_gb != 0 && !mode.devices) reject("--device-memory needs --devices.");
  if (mode.devices && !mode.dry_run)
    reject("--devices needs --dry-run. To train on several, pass --nproc.");
  if (mode.devices && (*mode.devices < 1 || *mode.devices > 1 << 16))
    reject("--devices must be from 1 to 65536.");
  if (mode.device_gb < 0 || mode.device_gb > 1e6)
    reject("--device-memory is in GB, and must be above 0 and below a million.");
}

/// Does the work of --devices.
std::vector<LayoutOption> list_layouts(const TrainJob& job, const FittedPlan& fitted,
                                       const Backend& backend) {
  const TrainMode& mode = job.request.mode;
  const DeviceSet devices{.count = static_cast<int>(mode.devices.value_or(1)),
                          .memory_bytes = mode.device_gb > 0
                                              ? static_cast<size_t>(mode.device_gb * 1e9)
                                              : fitted.memory_limit,
                          .are_gpus = mode.device_gb > 0 || backend.runs_ahead()};
  std::vector<LayoutOption> layouts = survey_layouts(job.setup.recipe, devices);
  announce_layouts(layouts, devices);
  return layouts;
}

/// Does the work of --evaluate-only.
void evaluate_start(const RunContext& context, const StartingState& start, Validator* validator,
                    TrainSummary& summary) {
  if (validator == nullptr) reject("--evaluate-only needs labelled images. Pass -o data.val=PATH.");
  if (!start.is_trained()) reject("--evaluate-only needs weights. Pass --load FILE or --resume.");
  Trainer& trainer = context.trainer;
  context.process_group.run_and_share_errors("the loading of the state",
                                             [&] { start.fill(trainer.store()); });
  summary.scores.latest = validator->score(trainer.store());
  summary.counts.add("overlap_images", validator->overlap());
  console::say(validator->describe(summary.scores.latest));
}

void announce_end(const TrainSummary& summary, const RunFolder& folder, double seconds) {
  console::say(fmt::format("{} at step {} after {}; the backbone is {}{}",
                           summary.interrupted ? "stopped (--resume continues)" : "done",
                           summary.steps, console::duration(seconds), folder.backbone().string(),
                           summary.counts.words()));
}

/// Plans the step on this rank's device, and then trains, evaluates or stops, as the mode asks.
TrainSummary plan_and_run(const TrainJob& job, const Deployment& deployment) {
  const TrainMode& mode = job.request.mode;
  const RunSetup& setup = job.setup;
  ProcessGroup& process_group = deployment.process_group();
  Backend& backend = deployment.backend();
  if (setup.resume && !setup.recipe.device.gpus.empty()) {
    adopt_saved_engines(RunFolder(setup.resume->run_folder()).engines(), process_group.rank(),
                        backend);
  }
  std::unique_ptr<Validator> validator;
  if (job.validation_data && deployment.async_trainer() == 0)
    validator =
        std::make_unique<Validator>(setup.recipe, *job.validation_data, backend, process_group);
  const auto profiler = mode.profiles ? std::make_unique<Profiler>(backend) : nullptr;

  FittedPlan fitted =
      fit_plan(setup.recipe, profiler ? *profiler : backend, process_group,
               deployment.parallel_configs(), validator ? validator->memory_bytes() : 0);
  present_plan(job, deployment, fitted);
  TrainSummary summary = summarize_plan(setup, fitted);
  std::unique_ptr<StartingState> start;
  process_group.run_and_share_errors("the reading of the weights", [&] {
    start = std::make_unique<StartingState>(setup, fitted.plan->variables());
  });
  if (mode.devices) summary.layout.options = list_layouts(job, fitted, backend);
  if (mode.dry_run) return summary;
  if (validator && job.requires_sound_validation()) {
    process_group.run_and_share_errors("the comparison of the images",
                                       [&] { validator->check_images(); });
  }

  Trainer trainer(std::move(fitted.plan));
  const RunContext context{.setup = setup,
                           .trainer = trainer,
                           .process_group = process_group,
                           .async_trainer = deployment.async_trainer()};
  // A failure must end the job here, since the trainer's destructor may wait for other ranks.
  or_abandon(process_group, [&] {
    if (mode.evaluate_only) return evaluate_start(context, *start, validator.get(), summary);
    const Stopwatch watch;
    const RunOptions options{.hooks = job.request.hooks,
                             .validator = validator.get(),
                             .profiler = profiler.get(),
                             .engines = gather_engines(backend, process_group)};
    execute_run(context, *start, options, summary);
    announce_end(summary, *setup.folder, watch.seconds());
  });
  return summary;
}

/// Ranks that only serve, and asynchronous trainers, do not step together with rank 0, so they do
/// not learn how its run ended. All ranks therefore meet here at the end, and then return or throw
/// alike. If several have failed, all report the lowest rank's error.
TrainSummary run_beside_servers(const TrainJob& job, const Deployment& deployment,
                                ProcessGroup& world) {
  constexpr const char* kPurpose = "the wait for the end of the run";
  TrainSummary summary;
  std::string failure;
  world.run_and_share_errors(kPurpose, [&] {
    try {
      or_abandon(world, [&] {
        if (deployment.trains()) summary = plan_and_run(job, deployment);
      });
      // Rank 0 may still train or save for a long time, so it alone keeps its timeout.
      if (!world.is_rank_zero()) world.set_timeout(INFINITY);
    } catch (const SharedFailure& error) {
      failure = error.what();
    } catch (const InputError& error) {
      // Other trainers may be waiting for the weights that this one was to give the servers.
      if (job.setup.recipe.layout.parallel.is_asynchronous && job.request.mode.trains())
        world.abandon(error.what());
      throw;
    }
  });
  for (const std::string& each : world.all_gather(failure, kPurpose)) {
    if (!each.empty()) throw SharedFailure(each);
  }
  summary.interrupted = world.all_reduce_max(summary.interrupted ? 1 : 0, kPurpose) > 0;
  return summary;
}

TrainSummary deploy_and_run(const TrainJob& job, ProcessGroup& world) {
  const TrainMode& mode = job.request.mode;
  const auto without_steps = mode.dry_run ? Deployment::planning : Deployment::evaluation;
  const Deployment deployment(job.setup.recipe, world,
                              mode.trains() ? Deployment::training : without_steps);
  return deployment.has_servers() && world.size() > 1 ? run_beside_servers(job, deployment, world)
                                                      : plan_and_run(job, deployment);
}

/// Scores the finished run. That can take longer than a scheduler waits after its signal, so a
/// signal cancels it, and the run counts as stopped. Resuming it then takes no step, and scores it.
void close_run(const TrainJob& job, TrainSummary& summary) {
  const RunSetup& setup = job.setup;
  const bool judges = job.request.mode.ends_with_probes && is_backbone_judged(setup.recipe);
  if (!judges && !setup.classifies()) return;
  const auto score = [&] {
    if (judges) judge_run(setup, *job.validation_data, summary.scores);
    if (setup.classifies())
      summary.scores.classifier = finish_classifier(setup, *job.validation_data);
  };
  if (!job.request.hooks.handles_signals) return score();
  // The signal may have come during the last step, or the last save.
  summary.interrupted = StopSignals::received() || !run_unless_stopped(score);
  if (summary.interrupted) console::say("stopped before the closing scores (--resume makes them)");
}

}  // namespace

TrainSummary train(const TrainRequest& request) {
  ProcessGroup alone;
  return train(request, alone);
}

TrainSummary train(const TrainRequest& request, ProcessGroup& process_group) {
  console::take_warnings();  // an earlier job's warnings do not belong in this one's report
  TrainJob job{.request = request};
  TrainSummary summary;
  or_abandon(process_group, [&] {
    process_group.run_and_share_errors("the reading of the recipe and data", [&] {
      check_device_flags(request.mode);
      job.setup = set_up_run(request, process_group.place());
      process_group.set_timeout(job.setup.recipe.layout.timeout);
      if (job.is_validated()) job.validation_data = open_job_validation(job);
    });
    check_ranks_agree(job.setup, process_group);
    summary = deploy_and_run(job, process_group);
    summary.layout.ranks = process_group.size();
  });
  // The trainer and its device memory are gone by now, so the probes have the device to themselves.
  if (!request.mode.trains() || summary.interrupted || !job.validation_data ||
      !process_group.is_rank_zero())
    return summary;
  close_run(job, summary);
  return summary;
}

}  // namespace passl
