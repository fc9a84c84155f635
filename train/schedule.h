#pragma once

#include "core/options.h"
#include "models/step.h"

namespace passl {

/// The length of a run, in optimiser steps: the only clock there is.
struct Clock {
  int64_t epochs = 1;
  int64_t steps_per_epoch = 1;

  int64_t total_steps() const { return epochs * steps_per_epoch; }
};

/// The learning rate that a recipe's `schedule` section describes.
Schedule read_schedule(Options options, double peak, Clock clock);

}  // namespace passl
