// The interface through which a step runs its passes, on one device or as a pipeline stage.
#pragma once

#include "core/runtime/program.h"
#include "train/plan/passes.h"

namespace passl {

/// Some of a step's passes, with their kernels prepared and their activations planned.
class Executor {
 public:
  virtual ~Executor() = default;

  /// The size of the arena that `bind` needs.
  virtual size_t arena_bytes() const = 0;
  /// What one run sends to other ranks.
  virtual size_t sent_bytes() const = 0;
  /// The fraction of a run that a pipeline's ranks can expect to spend waiting for one another.
  virtual double idle_share() const { return 0; }
  /// Fixes every address. Nothing stays in the arena between runs, so executors can share one.
  virtual void bind(const Store& store, std::byte* arena) = 0;
  virtual void run() = 0;
};

/// Returns an executor that runs the passes one after another.
std::unique_ptr<Executor> make_sequential_executor(std::vector<Pass> passes, Backend& backend,
                                                   const Communicators& communicators);

}  // namespace passl
