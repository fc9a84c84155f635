#pragma once

#include "jobs/output/json.h"
#include "jobs/train.h"

/// A run's summary as JSON, for `passl_train --json` and the Python bindings.
namespace passl {

/// Converts everything but the recipe, which a caller adds under "recipe" if it wants it.
Json json_of(const TrainSummary& summary);

}  // namespace passl
