#include "train/loop.h"

#include "core/stopwatch.h"

namespace passl {

int64_t run_steps(Trainer& trainer, BatchSource& batches, int64_t first, int64_t end,
                  const Observer& observer) {
  if (first < end) trainer.prepare();  // so that the first step's time is its own
  int64_t step = first;
  while (step < end) {
    const Stopwatch watch;
    const Batch& batch = batches.next();
    const double waited = watch.seconds();
    const StepResult result = trainer.step(step++, batch);
    if (!observer({step, result, watch.seconds(), waited})) break;
  }
  return step;
}

}  // namespace passl
