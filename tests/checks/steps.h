// Takes training steps on batches of noise, and compares them between back ends and layouts.
#pragma once

#include <string>
#include <vector>

#include "tests/checks/numbers.h"
#include "train/trainer.h"

namespace passl::test {

/// Reads settings from the `method`, `backbone` and `optimizer` sections of a recipe. The rate
/// changes at every step.
TrainingSettings settings_from(const std::string& yaml, int64_t image_size, Groups batch,
                               Precision precision);

/// Draws the trainer's state from the seed 0, and the weights of a frozen teacher too.
void initialize(Trainer& trainer);

/// Encodes boxes or labels as a batch holds them.
std::vector<uint8_t> as_loaded(const Values& values);

/// Makes a batch of noise, with boxes and labels. It has the rows `part`, or by default all rows.
Batch random_batch(const TrainingSettings& settings, size_t views, int64_t step,
                   BatchSlice part = {});

/// Returns the values of every variable of a region, end to end.
Values contents(Trainer& trainer, Region region);
Values whole_state(Trainer& trainer);
void copy_state(Trainer& from, Trainer& to);

/// What one step on a batch of noise did.
struct Outcome {
  /// Takes the step. `parallel_config` must be the one that the trainer was made with.
  Outcome(Trainer& trainer, const TrainingSettings& settings, int64_t step,
          const ParallelConfig& parallel_config = {});

  double loss;
  Values gradient;              // as the optimiser received it
  std::vector<Values> changes;  // for each region of the state
};

/// How far a step is from the float64 one that starts from the same state.
struct StepErrors {
  StepErrors(const Outcome& got, const Outcome& exact);

  // All three are relative errors.
  double loss;
  double gradient;
  double change = 0;  // in the region of the state where it is largest
};

struct StepComparison {
  StepErrors tested;
  StepErrors cpu;  // the errors of the plain CPU step at the same precision

  /// Describes the errors, unless they are within a small multiple of the CPU's. Then it is empty.
  std::string fault() const;
};

/// Takes `steps` steps on `backend`. Before each, the reference and the CPU get its state, and take
/// the step in one pass on one rank.
std::vector<StepComparison> follow_reference(const TrainingSettings& settings, Backend& backend,
                                             int64_t steps,
                                             const ParallelConfig& parallel_config = {});

/// Takes `steps` steps through the training loop. Returns their losses and rates, and then the
/// state.
Values run_through_loop(const TrainingSettings& settings, Backend& backend, int64_t steps,
                        bool runs_ahead);

}  // namespace passl::test
