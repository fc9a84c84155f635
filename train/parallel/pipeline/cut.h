// Cuts one pipeline stage's part out of a pass that describes the whole network.
#pragma once

#include <array>
#include <memory>

#include "train/parallel/pipeline/schedule.h"

namespace passl {

/// One stage's part of a pass. Values that come from a neighbouring stage are packed in
/// Region::inbox, and those that go to one in Region::outbox. What the forward graph saves for the
/// backward graph is packed in Region::stash.
struct StagePass {
  std::array<std::unique_ptr<Graph>, 2> graphs;  // indexed by Direction
  size_t stash_bytes = 0;
  StageLoads loads;  // covers all stages, since each must simulate the whole pipeline
};

/// `pass` is the graph that a rank would run if it held the whole network. Refuses a graph in which
/// a value would have to travel against the direction of its pass.
StagePass cut_out_stage(const Graph& pass, const Stages& stages);

}  // namespace passl
