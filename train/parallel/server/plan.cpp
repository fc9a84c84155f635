#include "train/parallel/server/plan.h"

#include <algorithm>

namespace passl {

void ServerPlan::damp_staleness() {
  damps_staleness = true;
  optimizer.nesterov = optimizer.rule != op::SegmentUpdate::adamw;
}

size_t ServerPlan::model_bytes() const {
  size_t bytes = 0;
  for (const Parameter& parameter : parameters)
    bytes += aligned(parameter.elements * size_of(dtype));
  return bytes;
}

std::vector<ServerPlan::Block> ServerPlan::blocks_of(int server) const {
  constexpr int64_t kSmallestBlock = 256;  // elements
  std::vector<Block> blocks;
  std::vector<size_t> held(servers);
  size_t start = 0;
  for (const Parameter& parameter : parameters) {
    const int64_t row = std::max<int64_t>(1, parameter.unit_row);
    const Groups rows{parameter.elements / row, servers};
    const bool is_shared = parameter.elements >= kSmallestBlock * servers;
    const auto emptiest = std::ranges::min_element(held) - held.begin();
    const auto edge = [&](int holder) -> size_t {
      const int64_t whole = holder > emptiest ? rows.images : 0;
      return (is_shared ? rows.begin(holder) : whole) * row * size_of(dtype);
    };
    blocks.push_back({start + edge(server), held[server], edge(server + 1) - edge(server)});
    for (int holder = 0; holder < servers; ++holder)
      held[holder] += aligned(edge(holder + 1) - edge(holder));
    start += aligned(edge(servers));
  }
  return blocks;
}

}  // namespace passl
