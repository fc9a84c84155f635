#include "models/fitted_settings.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

namespace passl {

int64_t read_queue_size(Options& options, const RunFacts& facts, int64_t paper_size) {
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(facts.images / 8)));
  const int64_t fitted = std::min(std::max(eighth, facts.batch_size), paper_size);
  const int64_t size = options.integer(
      "queue_size", {1, 1 << 30},
      {fitted, fmt::format("a power of two within an eighth of the {} images, from one batch to {}",
                           facts.images, paper_size)});
  if (size <= facts.images) return size;
  options.overrule("queue_size", fitted,
                   fmt::format("a queue of {} is longer than the dataset of {}, so images would "
                               "be their own negatives",
                               size, facts.images));
  return fitted;
}

double read_teacher_momentum(Options& options, const RunFacts& facts, double paper_momentum) {
  // A teacher trails by about 1 / (1 - momentum) steps. This is 1 - 20 / steps, to four decimals.
  const double fitted = std::round(1e4 - 20e4 / static_cast<double>(facts.total_steps)) / 1e4;
  return options.number(
      "momentum", kFraction,
      {std::clamp(fitted, 0.9, paper_momentum),
       fmt::format("the teacher trails by a twentieth of the {} steps, within 0.9 to {}",
                   facts.total_steps, paper_momentum)});
}

Ramp read_rising_momentum(Options& options, const RunFacts& facts, double paper_momentum) {
  const double start = read_teacher_momentum(options, facts, paper_momentum);
  return {.start = start,
          .end = options.flag("momentum_rises", {true}) ? 1 : start,
          .steps = facts.total_steps};
}

Ramp read_temperature(Options& options, const RunFacts& facts, double paper_temperature,
                      std::string_view key) {
  return read_ramp(options, key, kPositive, paper_temperature, facts.clock());
}

int64_t read_prototypes(Options& options, const RunFacts& facts, int64_t paper_count,
                        int64_t images_each) {
  return options.integer("prototypes", {2, 1 << 20},
                         {std::clamp<int64_t>(facts.images / images_each, 32, paper_count),
                          fmt::format("one for every {} of the {} images, from 32 to {}",
                                      images_each, facts.images, paper_count)});
}

int64_t read_frozen_steps(Options& options, const RunFacts& facts) {
  const double fitted = std::min(1.0, static_cast<double>(facts.clock().epochs) / 20);
  return facts.clock().steps_in(
      options.number("freeze_epochs", {0, 1e9}, {fitted, "a twentieth of the epochs, at most 1"}));
}

int64_t read_classes(Options& options, const RunFacts& facts) {
  if (facts.classes < 2) {
    options.refuse("name",
                   "it needs labels here, in at least two classes. Put every image in a folder "
                   "named after its class, or give a list with a label beside each");
  }
  const int64_t classes =
      options.integer("classes", {2, 1 << 20}, {facts.classes, "as many as the data has"});
  if (classes < facts.classes)
    options.refuse("classes", fmt::format("the data has {}. Use auto", facts.classes));
  return classes;
}

}  // namespace passl
