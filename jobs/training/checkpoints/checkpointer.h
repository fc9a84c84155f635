#pragma once

#include <memory>

#include "core/support/stopwatch.h"
#include "jobs/training/checkpoints/checkpoint_policy.h"
#include "jobs/training/checkpoints/checkpoint_writer.h"
#include "jobs/training/monitoring/run_log.h"
#include "jobs/training/run_context.h"

/// The ranks' joint part in a save: gathering the state, and handing it to the one that writes.
namespace passl {

class Checkpointer {
 public:
  /// The step whose state the trainer holds.
  struct Position {
    int64_t step = 0;
    double loss = 0;
  };

  /// `log` is told how long each save took, and must outlive this object.
  Checkpointer(const RunContext& context, RunLog& log);

  /// Whether this rank asks for a save after `step`.
  bool is_due(int64_t step) const { return policy_.is_due(step, since_save_.seconds()); }

  /// Copies the state of the reported step, and writes the copy while training continues. If that
  /// state cannot be saved, the save falls due again at the next step. All ranks must call it.
  void save_in_background(const StepReport& report);
  /// Tells the log if a save in the background has ended, or rethrows that save's failure.
  void poll();
  /// Saves at the end of the run, and returns once the files are written. All ranks must call it.
  void save_last(const Position& position);

 private:
  /// Gathers the state from all ranks. Only the writer gets a copy, and only if `wants_copy` is
  /// set.
  std::unique_ptr<Snapshot> gather_state(bool wants_copy);
  CheckpointWriter::Header header_at(const Position& position) const;
  void record_save(const Stopwatch& watch);

  RunContext context_;
  RunLog& log_;
  CheckpointPolicy policy_;
  Stopwatch since_save_;
  Metadata backbone_metadata_;
  Metadata state_metadata_;                   // all but the loss, which changes with each save
  std::unique_ptr<CheckpointWriter> writer_;  // null on the ranks that do not write
};

}  // namespace passl
