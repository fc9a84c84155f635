#pragma once

#include "core/runtime/backend.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"
#include "eval/probes/predictions.h"

/// Turns class scores (logits) into predictions.
namespace passl {

/// Returns how many classes score above `label`, so 0 is a top-1 hit. Ties go to the lower class. A
/// label without a finite score comes after all classes.
int64_t rank_of(int32_t label, std::span<const float> scores);

/// Whether predictions keep the probability of every class, which takes [images, classes] doubles.
enum class Probabilities : uint8_t { drop, keep };

/// Classifies `data` with a linear classifier whose `weights` are [classes, data.columns]. All
/// ranks must call it, and all get the predictions for every row.
Predictions linear_predict(Backend& backend, const Matrix& weights, const Examples& data,
                           ProcessGroup& process_group = single_process(),
                           Probabilities probabilities = Probabilities::drop);

}  // namespace passl
