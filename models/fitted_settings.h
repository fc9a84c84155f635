#pragma once

#include "models/method.h"

/// Settings that the papers chose for ImageNet, and that `auto` scales down to a smaller run.
namespace passl {

/// The key `queue_size`. A queue longer than the dataset would hold old keys of the very images it
/// supplies negatives for, so such a length is overruled.
int64_t read_queue_size(Options& options, const RunFacts& facts, int64_t paper_size);

/// The key `momentum`. In a short run, the paper's teacher would stay close to its random start.
double read_teacher_momentum(Options& options, const RunFacts& facts, double paper_momentum);

}  // namespace passl
