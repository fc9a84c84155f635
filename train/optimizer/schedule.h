#pragma once

#include "models/ramp.h"

namespace passl {

/// The learning rate that a recipe's `schedule` section describes.
Schedule read_schedule(Options options, double peak, Clock clock);

}  // namespace passl
