#pragma once

#include "recipe/passl/translation.h"

/// Writes the learning-rate schedules and the optimiser's keys that both dialects have.
namespace passl {

/// A cosine schedule with a linear warm-up. Lengths are in epochs, and rates are absolute.
struct Cosine {
  double peak;
  double length;
  double warmup = 0;
  double first = 0;  // the rate at which the warm-up starts
  double last = 0;   // the rate at which the cosine ends

  void write(Translation& out) const;
};

/// Writes a schedule that multiplies `rate` by `gamma` at each of these epochs.
void write_step_schedule(double rate, const std::vector<double>& milestones, double gamma,
                         Translation& out);

/// Sets `optimizer.epsilon`, after `optimizer.name`. The key means something else to each
/// optimiser, so it is left out if the user has chosen another.
void set_epsilon(double epsilon, Translation& out);

/// A recipe's rate suits only its own optimiser and batch size. This drops the rate if the user has
/// chosen another optimiser or a base rate, and warns if the batch size differs by over 5%.
void check_rate(Translation& out);

}  // namespace passl
