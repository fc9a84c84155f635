#include "train/parallel/pipeline/stages.h"

#include <algorithm>
#include <numeric>

#include "core/operations/collective.h"
#include "core/operations/cost.h"
#include "core/support/error.h"

namespace passl {

int Stages::stage_of(int block) const {
  if (block == Section::kEverywhere) return own();
  return static_cast<int>(std::ranges::upper_bound(cuts, block) - cuts.begin());
}

std::vector<int> balanced_cuts(const Graph& graph, int blocks, int stages) {
  require(stages <= blocks, "{} blocks make no {} stages", blocks, stages);
  // before[b] is the cost of all blocks before block b. The heads count towards the last block.
  std::vector<int64_t> before(blocks + 1);
  for (const Node& node : graph.nodes())
    before[std::min(node.section.block, blocks - 1) + 1] += cost_of(describe(node));
  std::partial_sum(before.begin(), before.end(), before.begin());

  struct Best {
    int64_t costliest;
    std::vector<int> cuts;
  };
  // Dynamic programming: best[end] divides the first `end` blocks among the stages added so far.
  std::vector<Best> best(blocks + 1);
  for (int end = 1; end <= blocks; ++end) best[end].costliest = before[end];
  for (int stage = 1; stage < stages; ++stage) {
    for (int end = blocks; end > stage; --end) {
      const auto with = [&](int cut) {
        return std::max(best[cut].costliest, before[end] - before[cut]);
      };
      int chosen = stage;
      for (int cut = stage + 1; cut < end; ++cut) chosen = with(cut) < with(chosen) ? cut : chosen;
      best[end] = {with(chosen), best[chosen].cuts};
      best[end].cuts.push_back(chosen);
    }
  }
  return best[blocks].cuts;
}

Tensor sum_over_stages(Tensor term, const Stages& stages, const std::string& purpose) {
  if (stages.count() == 1) return term;
  const op::Collective sum{.kind = op::Collective::all_reduce,
                           .purpose = purpose,
                           .counts = {term.type().elements()},
                           .among = op::Collective::stages};
  return term.graph->add(sum, {term}, {term.type()}).front();
}

}  // namespace passl
