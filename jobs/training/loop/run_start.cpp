#include "jobs/training/loop/run_start.h"

#include <fmt/core.h>

#include "core/support/files.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/output/console.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

void announce_resume(const Checkpoint& checkpoint, int64_t end_step) {
  console::say(fmt::format(
      "continuing from step {} of {}{}", checkpoint.step(), checkpoint.path().string(),
      checkpoint.step() >= end_step ? ": epochs and max_steps leave no step to take" : ""));
}

/// Keeps the starting backbone, so that a probe can compare the trained one with it later.
void save_starting_backbone(const RunContext& context) {
  const auto gathered = context.trainer.plan().divides_model()
                            ? context.trainer.snapshot(context.is_writer())
                            : nullptr;
  if (!context.is_writer()) return;
  save_backbone(context.folder().start(), gathered ? gathered->store() : context.trainer.store(),
                /*step=*/0, model_metadata(context.recipe(), context.setup.range_misfits));
}

/// A run that branches off another has the same start, so it takes a copy of that run's file. The
/// same goes for the best backbone, if it dates from before the branch.
void copy_earlier_backbones(const RunSetup& setup, const ResumePoint& resume) {
  const RunFolder origin(resume.run_folder());
  const RunFolder& folder = *setup.folder;
  if (setup.began_pretrained() && !is_there(folder.start()) && is_there(origin.start()))
    write_atomically(folder.start(), read_file(origin.start()));
  if (is_there(folder.best()) || !is_there(origin.best())) return;
  try {
    if (Checkpoint(origin.best()).step() <= resume.checkpoint.step())
      write_atomically(folder.best(), read_file(origin.best()));
  } catch (const InputError& error) {
    console::warn(fmt::format("the best backbone is chosen afresh, because {}", error.what()));
  }
}

}  // namespace

void start_run(const RunContext& context, const StartingState& start, const std::string& engines) {
  const RunSetup& setup = context.setup;
  context.process_group.run_and_share_errors("the loading of the state", [&] {
    start.fill(context.trainer.store());
    if (setup.resume) announce_resume(setup.resume->checkpoint, setup.recipe.end_step);
    if (!context.is_writer()) return;
    setup.folder->create();
    setup.folder->write_config(to_yaml(setup.recipe.resolved));
    if (!engines.empty()) write_atomically(setup.folder->engines(), engines);
  });
  if (start.is_pretrained_start()) {
    save_starting_backbone(context);
  } else if (context.is_writer() && setup.resume) {
    copy_earlier_backbones(setup, *setup.resume);
  }
}

}  // namespace passl
