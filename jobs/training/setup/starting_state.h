#pragma once

#include <list>

#include "jobs/training/setup/run_setup.h"
#include "weights/import/starting_weights.h"

/// The state with which a process begins. A resumed run takes it from its checkpoint. Any other run
/// draws it from the seed, and then overwrites it with the recipe's `pretrained` and `load` files.
/// A frozen teacher comes from its own files in either case.
namespace passl {

class StartingState {
 public:
  /// Opens the files and matches them to `variables`, but writes no tensor yet. Both arguments must
  /// outlive this object.
  StartingState(const RunSetup& setup, const Variables& variables);

  /// Whether any weights come from a file, be it a checkpoint or starting weights.
  bool is_trained() const { return setup_.resume || !weights_.empty(); }
  /// Whether this is step 0 of a run whose weights cannot be made again from its seed.
  bool is_pretrained_start() const { return !weights_.empty(); }
  void fill(Store& store) const;

 private:
  void add_weights(const std::string& path, StartingWeights::Extent extent,
                   const Variables& variables);

  const RunSetup& setup_;
  std::list<StartingWeights> weights_;
};

}  // namespace passl
