#pragma once

#include "core/runtime/program.h"
#include "train/plan/passes.h"

namespace passl {

/// Some of a step's passes, made ready to run.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual size_t arena_bytes() const = 0;
  virtual size_t sent_bytes() const = 0;
  /// The share of the time that a pipeline's ranks can expect to wait for one another.
  virtual double idle_share() const { return 0; }
  /// Others may use the arena between runs.
  virtual void bind(const Store& store, std::byte* arena) = 0;
  virtual void run() = 0;
};

/// Runs them one after another. The communicators are Program's.
std::unique_ptr<Executor> in_turn(std::vector<Pass> passes, Backend& backend,
                                  Communicator* communicator, Communicator* stages);

}  // namespace passl
