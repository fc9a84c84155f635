// How a network's blocks are assigned to the stages of a pipeline. A block is a value of
// Section::block: one of the backbone's, or the heads.
#pragma once

#include <string>
#include <vector>

#include "core/distributed/communicator.h"
#include "core/graph/graph.h"

namespace passl {

/// The order in which a stage takes its micro-batches' forward and backward passes.
enum class StageSchedule : uint8_t { one_forward_one_backward, all_forward_then_backward };

/// A pipeline, and this rank's place in it. The default is a single stage.
struct Stages {
  /// Connects the stages of this rank's pipeline. A stage's number is its rank there.
  Communicator* communicator = nullptr;
  /// The first block of each stage after the first.
  std::vector<int> cuts{};
  StageSchedule schedule = StageSchedule::one_forward_one_backward;

  int count() const { return static_cast<int>(cuts.size()) + 1; }
  /// The stage that this rank runs.
  int own() const { return communicator != nullptr ? communicator->process_group().rank() : 0; }
  bool is_last() const { return own() == count() - 1; }
  int first_block(int stage) const { return stage > 0 ? cuts[stage - 1] : 0; }
  /// The last stage also holds the heads.
  int last_block(int stage) const {
    return stage < count() - 1 ? cuts[stage] - 1 : Section::kHeads;
  }
  /// Returns the stage that runs a block. For Section::kEverywhere, that is this rank's own.
  int stage_of(int block) const;
};

/// Returns the cuts that make the costliest of `stages` stages as cheap as possible. `graph` holds
/// the forward and backward passes of a network whose backbone has `blocks` blocks.
std::vector<int> balanced_cuts(const Graph& graph, int blocks, int stages);

/// Returns the sum of every stage's `term`. `purpose` names it in error messages.
Tensor sum_over_stages(Tensor term, const Stages& stages, const std::string& purpose);

}  // namespace passl
