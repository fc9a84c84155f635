// The learning-rate schedule: a warm-up, and then a cosine, stepped or constant rate.
#pragma once

#include "models/ramp.h"

namespace passl {

/// Reads a recipe's `schedule` section. The result gives each step's learning rate, up to `peak`.
Schedule read_schedule(Options options, double peak, Clock clock);

}  // namespace passl
