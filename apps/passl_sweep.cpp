// passl_sweep: trains many recipes and compares them, or runs one trial of a sweep
// (docs/sweeps.md).

#include "apps/command.h"
#include "core/support/error.h"
#include "jobs/launch/process.h"
#include "jobs/sweep/sweep.h"
#include "jobs/sweep/trial.h"

int main(int argc, char** argv) {
  using namespace passl;
  restart_with_short_spins(argv);
  Command command("passl_sweep", R"(Trains many recipes, and compares them in one table.

  passl_sweep --config sweep.yaml --output sweeps/rate

  # sweep.yaml
  base: moco.yaml
  set: {data.train: ~/photos, epochs: 30}
  grid: {optimizer.lr: [0.01, 0.03, 0.1], method.temperature: [0.1, 0.2]}
  probe: {train: labelled/train, val: labelled/val}
  halving: true

The same command continues a sweep that was stopped.
)");
  SweepRequest request;
  std::optional<int64_t> trial;
  int64_t round = 1;
  std::string failure;
  command.option("config,config-file,c", "FILE", request.config, "the sweep's file");
  command.required("output", "DIR", request.output, "the sweep's folder");
  command.paths("data", request.data, "the images of every trial");
  command.option("override,o", "KEY=VALUE", request.overrides, "set a key of every trial's recipe");
  command.option("jobs", request.jobs,
                 "trials at once; by default one for each GPU, or for each core up to 8");
  command.flag("dry-run", request.dry_run, "check the trials and list them; train nothing");
  command.flag("slurm", request.for_slurm, "write a Slurm job array, and train nothing here");
  command.option("trial", trial,
                 "run only this trial of the sweep in --output, as a scheduler's task");
  command.option("round", round, "of that trial, with halving");
  command.option("fail", "REASON", failure,
                 "do not run that trial, but record that it failed, so that halving goes on");

  return command.run(argc, argv, [&] {
    if (trial) {
      if (!request.config.empty() || request.dry_run || request.for_slurm ||
          !request.overrides.empty() || !request.data.empty())
        reject("--trial takes its settings from --output. Give it only --round and --jobs.");
      if (!failure.empty()) {
        fail_trial(SweepFolder(request.output), *trial - 1, round - 1, failure);
        return Outcome{.json = {{"trial", *trial}}};
      }
      const bool is_over = run_trial(SweepFolder(request.output), *trial - 1, round - 1,
                                     static_cast<int>(request.jobs.value_or(1)));
      return Outcome{.json = {{"trial", *trial}}, .status = is_over ? kExitDone : kExitInterrupted};
    }
    if (!failure.empty()) reject("--fail needs --trial. Name the trial that failed.");
    if (request.config.empty()) reject("there is no sweep. Pass --config FILE; --help shows one.");
    request.program = this_program();
    const SweepSummary summary = sweep(request);
    Outcome outcome{.json = summary.json, .text = summary.text};
    if (summary.has_failed) outcome.status = kExitFailed;
    if (summary.interrupted) outcome.status = kExitInterrupted;
    return outcome;
  });
}
