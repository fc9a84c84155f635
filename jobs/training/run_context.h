#pragma once

#include "core/distributed/process_group.h"
#include "jobs/training/setup/run_setup.h"
#include "train/trainer.h"

/// What the parts of a run's training loop have in common.
namespace passl {

/// Refers to objects that outlive the loop, so each part keeps a copy of it.
struct RunContext {
  const RunSetup& setup;
  Trainer& trainer;
  /// The ranks that take each step together. An asynchronous trainer is alone in its group.
  ProcessGroup& process_group;
  /// This process's number among the trainers of an asynchronous server, and otherwise 0.
  int async_trainer = 0;

  const Recipe& recipe() const { return setup.recipe; }
  const RunFolder& folder() const { return *setup.folder; }
  /// Whether this process writes to the run's folder. Exactly one process of a run does.
  bool is_writer() const { return process_group.is_rank_zero() && async_trainer == 0; }
};

}  // namespace passl
