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
  const double fitted = std::round(1e4 - 20e4 / static_cast<double>(facts.total_steps)) / 1e4;
  return options.number(
      "momentum", kFraction,
      {std::clamp(fitted, 0.9, paper_momentum),
       fmt::format("the teacher trails by a twentieth of the {} steps, within 0.9 to {}",
                   facts.total_steps, paper_momentum)});
}

}  // namespace passl
