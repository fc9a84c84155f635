// Values that change in the course of a run, as functions of the optimiser step.
#pragma once

#include <functional>

#include "core/settings/options.h"

namespace passl {

/// A value for each optimiser step, counted from 0.
using Schedule = std::function<double(int64_t step)>;

/// The length of a run. Every schedule counts optimiser steps, and this converts epochs to them.
struct Clock {
  int64_t epochs = 1;
  int64_t steps_per_epoch = 1;

  int64_t total_steps() const { return epochs * steps_per_epoch; }
  int64_t steps_in(double some_epochs) const;
};

/// A value that goes from `start` to `end` in the first `steps` steps, and stays there.
struct Ramp {
  enum Curve : uint8_t { cosine, linear };

  double start = 0;
  double end = start;
  int64_t steps = 0;
  Curve curve = cosine;

  bool is_constant() const { return start == end; }
  double operator()(int64_t step) const;
};

/// Reads a key that is either a number, for a constant, or a map {start, end, epochs, curve}.
Ramp read_ramp(Options& options, std::string_view key, Range range, double fallback, Clock clock);

}  // namespace passl
