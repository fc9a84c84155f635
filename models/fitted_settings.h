// Readers for the recipe keys that several methods share. The papers chose their values for
// ImageNet, and `auto` scales those values down to a smaller run.
#pragma once

#include "models/method.h"

namespace passl {

/// Reads `queue_size`. A queue that is longer than the dataset would offer an image its own old key
/// as a negative, so such a length is overruled.
int64_t read_queue_size(Options& options, const RunFacts& facts, int64_t paper_size);

/// Reads `momentum`. Its default is lower in a short run, where the paper's value would keep the
/// teacher close to its random start.
double read_teacher_momentum(Options& options, const RunFacts& facts, double paper_momentum);

/// Reads `momentum` as the start of a cosine that rises to 1 at the end of the run. If the key
/// `momentum_rises` is false, the momentum stays constant.
Ramp read_rising_momentum(Options& options, const RunFacts& facts, double paper_momentum);

/// Reads a temperature, which may be a number or a ramp.
Ramp read_temperature(Options& options, const RunFacts& facts, double paper_temperature,
                      std::string_view key = "temperature");

/// Reads `prototypes`. The default is one for every `images_each` images, but at least 32 and at
/// most the paper's count.
int64_t read_prototypes(Options& options, const RunFacts& facts, int64_t paper_count,
                        int64_t images_each);

/// Reads `freeze_epochs`, the time before the prototypes begin to learn, and returns it in steps.
int64_t read_frozen_steps(Options& options, const RunFacts& facts);

/// Reads `classes`, and refuses a dataset without labels.
int64_t read_classes(Options& options, const RunFacts& facts);

}  // namespace passl
