#pragma once

#include "jobs/training/setup/run_setup.h"
#include "weights/import/starting_weights.h"

namespace passl {

/// Where a run's state comes from: its checkpoint; failing that its seed, and over that the
/// recipe's `pretrained` and `load`.
class StartingState {
 public:
  /// Opens and checks the files. Both arguments must outlive it.
  StartingState(const RunSetup& setup, const Variables& variables);

  /// Whether any weights come from a file.
  bool is_trained() const { return setup_.checkpoint || !weights_.empty(); }
  void fill(Store& store) const;
  /// Whether the weights that `fill` gives are the run's start, and cannot be made from its seed.
  bool is_pretrained_start() const { return !weights_.empty(); }

 private:
  const RunSetup& setup_;
  std::list<StartingWeights> weights_;
};

}  // namespace passl
