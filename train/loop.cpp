#include "train/loop.h"

#include <utility>

#include "core/support/stopwatch.h"

namespace passl {
namespace {

/// A request to settle is met by this trainer's next exchange with the server, at whichever step
/// that turns out to be.
int64_t run_asynchronously(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                           const Observer& observer, const Pause& pause) {
  int64_t reported = first;
  bool go_on = true;
  bool must_settle = !pause;
  for (bool is_last = false; !is_last;) {
    is_last = !go_on || reported >= end;
    const bool settles = std::exchange(must_settle, !pause) || is_last;
    const Stopwatch watch;
    const Batch* batch = is_last ? nullptr : &batches.next();
    const double waited = watch.seconds();
    const std::vector<StepResult> results =
        is_last ? trainer.finish(reported) : trainer.contribute(reported, *batch, settles);
    go_on &= !results.empty();  // or another trainer has ended the run
    const double seconds = watch.seconds();
    const auto count = static_cast<double>(results.size());
    for (const StepResult& result : results) {
      ++reported;
      must_settle |= pause && pause(reported);
      go_on &= observer({reported, result, seconds / count, waited / count,
                         settles && &result == &results.back()});
    }
  }
  return reported;
}

}  // namespace

int64_t run_steps(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                  const Observer& observer, const Pause& pause) {
  if (first < end) trainer.prepare();  // so that the first step's time is its own
  if (trainer.is_asynchronous())
    return run_asynchronously(trainer, batches, first, end, observer, pause);
  int64_t launched = first;
  int64_t reported = first;
  bool go_on = true;
  Stopwatch watch;
  double waited = 0;
  const auto report = [&] {
    const StepResult result = trainer.collect();
    ++reported;
    go_on &= observer(
        {reported, result, watch.seconds(), std::exchange(waited, 0), reported == launched});
    watch = {};
  };

  while (go_on && launched < end) {
    const Stopwatch waiting;
    const Batch& batch = batches.next();
    waited += waiting.seconds();
    trainer.launch(launched++, batch);
    const bool settles = !pause || pause(launched) || !trainer.runs_ahead();
    while (reported < launched - (settles ? 0 : 1)) report();
  }
  if (reported < launched) report();
  return launched;
}

}  // namespace passl
