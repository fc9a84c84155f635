#pragma once

#include <memory>

#include "train/parallel/pipeline/schedule.h"

namespace passl {

/// One stage's part of a pass. What crosses to another stage lies end to end in the regions `inbox`
/// and `outbox`, and what the forward leg leaves for the backward one in `stash`.
struct StagePass {
  std::array<std::unique_ptr<Graph>, 2> legs;
  size_t stash_bytes = 0;
  Loads loads;  // of every stage
};

/// `pass` is the graph that a rank would run if it held the whole network.
StagePass cut_out_stage(const Graph& pass, const Stages& stages);

}  // namespace passl
