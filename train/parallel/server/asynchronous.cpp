#include "train/parallel/server/asynchronous.h"

#include <utility>

#include "core/support/stopwatch.h"

namespace passl {

AsynchronousTrainer::AsynchronousTrainer(Trainer& trainer)
    : trainer_(trainer), servers_(dynamic_cast<ServerUpdate&>(trainer.plan_->update_strategy())) {}

std::vector<StepResult> AsynchronousTrainer::contribute(int64_t index, const Batch& batch,
                                                        ServerUpdate::Fetch fetch) {
  StepRunner& runner = trainer_.runner_;
  runner.compute_gradients(index, batch);
  const std::vector<AppliedUpdate> updates = servers_.push(runner.store(), fetch);
  // The teacher and the queue advance once for each step of the servers, other trainers' steps
  // included. Otherwise the queue's keys would grow older than the recipe intends, and the loss
  // could tell them from the positive key by their age alone. Samples are taken from every batch,
  // since this trainer cannot know in advance which steps it will report.
  runner.update_state(
      index, {.repeats = std::ssize(updates), .is_sampled = trainer_.is_sampled_ != nullptr});
  latest_ = runner.collect();
  return results_of(updates);
}

std::vector<StepResult> AsynchronousTrainer::finish(int64_t index) {
  return results_of(servers_.finish(trainer_.store(), index));
}

std::vector<StepResult> AsynchronousTrainer::results_of(
    const std::vector<AppliedUpdate>& updates) const {
  std::vector<StepResult> results;
  results.reserve(updates.size());
  for (const AppliedUpdate& update : updates) {
    const bool is_sampled = trainer_.is_sampled_ && trainer_.is_sampled_(update.step);
    results.push_back({.loss = update.loss,
                       .gradient_norm = update.gradient_norm,
                       .rate = update.rate,
                       .committed = update.committed,
                       .samples = is_sampled ? latest_.samples : std::vector<Sample>{},
                       .staleness = update.staleness,
                       .dropped = update.dropped,
                       .loss_scale = latest_.loss_scale});
  }
  return results;
}

// If the caller needs the whole state, as for a checkpoint, it is fetched at the next push to the
// servers. That may be at a later step than the one that asked.
int64_t run_steps_asynchronously(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                                 const Observer& observer, const NeedsSync& needs_sync) {
  using Fetch = ServerUpdate::Fetch;
  AsynchronousTrainer asynchronous(trainer);
  int64_t reported = first;
  bool keep_going = true;
  bool sync_requested = !needs_sync;
  for (bool is_last = false; !is_last;) {
    is_last = !keep_going || reported >= end;
    const bool syncs = std::exchange(sync_requested, !needs_sync) || is_last;
    const Stopwatch watch;
    const Batch* batch = is_last ? nullptr : &batches.next();
    const double waited = watch.seconds();
    const std::vector<StepResult> results =
        is_last ? asynchronous.finish(reported)
                : asynchronous.contribute(reported, *batch,
                                          syncs ? Fetch::whole_state : Fetch::weights);
    keep_going &= !results.empty();  // no update means that another trainer has ended the run
    const double seconds = watch.seconds();
    const auto count = static_cast<double>(results.size());
    for (const StepResult& result : results) {
      ++reported;
      sync_requested |= needs_sync && needs_sync(reported);
      keep_going &= observer({.step = reported,
                              .result = result,
                              .seconds = seconds / count,
                              .wait_seconds = waited / count,
                              .is_synchronized = syncs && &result == &results.back()});
    }
  }
  return reported;
}

}  // namespace passl
