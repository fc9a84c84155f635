// Training against asynchronous parameter servers. The weights also move by other trainers'
// gradients, so one batch on this trainer may reveal several steps of the run, or none.
#pragma once

#include <vector>

#include "train/loop.h"
#include "train/parallel/server/server_update.h"

namespace passl {

/// Drives a Trainer whose plan is asynchronous, in the place of Trainer::step. In both functions,
/// `index` is the number of steps that the caller knows of, and the result lists the steps that the
/// servers have taken since.
class AsynchronousTrainer {
 public:
  /// `trainer` must outlive this object.
  explicit AsynchronousTrainer(Trainer& trainer);

  /// Computes the gradient of `batch`, and pushes it to the servers.
  std::vector<StepResult> contribute(int64_t index, const Batch& batch, ServerUpdate::Fetch fetch);
  /// Ends the run for all trainers, and leaves the whole state in the store.
  std::vector<StepResult> finish(int64_t index);

 private:
  std::vector<StepResult> results_of(const std::vector<AppliedUpdate>& updates) const;

  Trainer& trainer_;
  ServerUpdate& servers_;
  StepResult latest_;  // from this trainer's own last batch
};

/// This is `run_steps` for a trainer whose plan is asynchronous.
int64_t run_steps_asynchronously(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                                 const Observer& observer, const NeedsSync& needs_sync);

}  // namespace passl
