#include "train/loop.h"

#include <utility>

#include "core/support/stopwatch.h"
#include "train/parallel/server/asynchronous.h"

namespace passl {

int64_t run_steps(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                  const Observer& observer, const NeedsSync& needs_sync) {
  if (first < end) trainer.prepare();  // allocation is not to count towards the first step's time
  if (trainer.plan().is_asynchronous())
    return run_steps_asynchronously(trainer, batches, first, end, observer, needs_sync);

  int64_t launched = first;
  int64_t reported = first;
  bool keep_going = true;
  Stopwatch watch;
  double waited = 0;
  const auto report_oldest = [&] {
    const StepResult result = trainer.collect();
    ++reported;
    keep_going &= observer({.step = reported,
                            .result = result,
                            .seconds = watch.seconds(),
                            .wait_seconds = std::exchange(waited, 0),
                            .is_synchronized = reported == launched});
    watch = {};
  };

  while (keep_going && launched < end) {
    const Stopwatch waiting;
    const Batch& batch = batches.next();
    waited += waiting.seconds();
    trainer.launch(launched++, batch);
    const bool syncs = !needs_sync || needs_sync(launched) || !trainer.runs_ahead();
    const int64_t left_in_flight = syncs ? 0 : 1;
    while (reported < launched - left_in_flight) report_oldest();
  }
  if (reported < launched) report_oldest();
  return launched;
}

}  // namespace passl
