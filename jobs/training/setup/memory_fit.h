#pragma once

#include <memory>
#include <string>

#include "recipe/recipe.h"

namespace passl {

/// The memory of one pipeline stage's first rank.
struct StageSize {
  size_t state_bytes;
  size_t activation_bytes;
};

struct FittedTrainer {
  std::unique_ptr<Trainer> trainer;
  size_t limit;         // of one rank's memory
  std::string problem;  // if it does not fit, with a size that would
  std::vector<StageSize> stages{};
  Recompute recompute = Recompute::none;
};

/// Plans the recipe's step for this rank. `micro_batch_size: auto` becomes the largest that fits
/// every rank's device. All ranks must call it together, and all get the same answer.
FittedTrainer fit_trainer(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                          Communicator* communicator, size_t reserved_bytes = 0);

/// The same for any Deployment's divisions. The trainer is the first one's.
FittedTrainer fit_trainer(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                          const std::vector<ParallelConfig>& divisions, size_t reserved_bytes);

}  // namespace passl
