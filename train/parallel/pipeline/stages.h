#pragma once

#include <vector>

#include "core/distributed/communicator.h"
#include "core/graph/graph.h"

namespace passl {

enum class StageSchedule : uint8_t { one_forward_one_backward, all_forward_then_backward };

/// A rank's place in a pipeline. As it stands, it is the only stage.
struct Stages {
  Communicator* communicator = nullptr;  // among the stages of this rank's pipeline, in their order
  std::vector<int> cuts{};               // the first Section::block of each stage after the first
  StageSchedule schedule = StageSchedule::one_forward_one_backward;

  int count() const { return static_cast<int>(cuts.size()) + 1; }
  int own() const { return communicator != nullptr ? communicator->process_group().rank() : 0; }
  bool is_last() const { return own() == count() - 1; }
  int first_unit(int stage) const { return stage > 0 ? cuts[stage - 1] : 0; }
  /// The heads are the last stage's.
  int last_unit(int stage) const { return stage < count() - 1 ? cuts[stage] - 1 : Section::kHeads; }
  int stage_of(int unit) const;
};

/// The cuts that make the costliest of `stages` stages as cheap as can be. `graph` is a whole step,
/// with a backbone of `units` units.
std::vector<int> balanced_cuts(const Graph& graph, int units, int stages);

/// The sum of every stage's `term`.
Tensor sum_over_stages(Tensor term, const Stages& stages, const std::string& purpose);

}  // namespace passl
