#include "jobs/training/checkpoints/checkpointer.h"

#include <fmt/core.h>

#include "core/support/files.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/inference/model_metadata.h"

namespace passl {
namespace {

/// Returns the step of the folder's last.safetensors, if the run resumed from that very file.
std::optional<int64_t> step_in_folder(const RunSetup& setup) {
  if (!setup.resume || !is_same_file(setup.resume->checkpoint.path(), setup.folder->state()))
    return std::nullopt;
  return setup.resume->checkpoint.step();
}

}  // namespace

Checkpointer::Checkpointer(const RunContext& context, RunLog& log)
    : context_(context),
      log_(log),
      policy_({.interval = context.recipe().output.checkpoint_every,
               .steps_per_epoch = context.recipe().clock.steps_per_epoch,
               .end_step = context.recipe().end_step}),
      backbone_metadata_(model_metadata(context.recipe(), context.setup.range_misfits)),
      state_metadata_(run_identity(context.setup)) {
  state_metadata_.insert(backbone_metadata_.begin(), backbone_metadata_.end());
  if (context.setup.classifies()) state_metadata_["classes"] = class_names(*context.setup.dataset);
  if (!context.is_writer()) return;
  writer_ = std::make_unique<CheckpointWriter>(
      context.folder(), context.recipe().output.kept_checkpoints, step_in_folder(context.setup));
}

void Checkpointer::save_in_background(const StepReport& report) {
  if (!policy_.save_or_postpone(
          {.is_committed = report.result.committed, .is_synchronized = report.is_synchronized}))
    return;
  const Stopwatch watch;
  std::unique_ptr<Snapshot> copy = gather_state(/*wants_copy=*/true);
  if (writer_) {
    writer_->write_in_background(std::move(copy),
                                 header_at({.step = report.step, .loss = report.result.loss}));
  }
  record_save(watch);
}

void Checkpointer::poll() {
  if (writer_ && writer_->has_just_finished()) log_.record_new_backbone();
}

void Checkpointer::save_last(const Position& position) {
  const Stopwatch watch;
  // No step follows, so the store can be written as it is, unless it holds only a part.
  const std::unique_ptr<Snapshot> copy =
      gather_state(/*wants_copy=*/context_.trainer.plan().divides_state());
  if (writer_) writer_->write(copy ? copy->store() : context_.trainer.store(), header_at(position));
  // This is a barrier. A launcher may end all ranks once one of them has exited.
  context_.process_group.all_reduce_max(0, "the wait for the checkpoint");
  record_save(watch);
}

std::unique_ptr<Snapshot> Checkpointer::gather_state(bool wants_copy) {
  if (writer_) writer_->wait();  // so that the host holds at most one copy
  std::unique_ptr<Snapshot> copy = context_.trainer.snapshot(writer_ && wants_copy);
  // This is a barrier. Passing it shows that no rank has failed in the step being saved.
  context_.process_group.all_reduce_max(0, "the agreement to save");
  return copy;
}

CheckpointWriter::Header Checkpointer::header_at(const Position& position) const {
  CheckpointWriter::Header header{
      .step = position.step, .state = state_metadata_, .backbone = backbone_metadata_};
  header.state["loss"] = fmt::format("{}", position.loss);
  return header;
}

void Checkpointer::record_save(const Stopwatch& watch) {
  log_.add_time("save_seconds", watch);
  since_save_ = {};
}

}  // namespace passl
