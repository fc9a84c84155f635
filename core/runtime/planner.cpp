#include "core/runtime/planner.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace passl {
namespace {

constexpr size_t kNoBlock = std::numeric_limits<size_t>::max();

/// Returns, for each value id, the position of the last node that reads the value.
std::vector<size_t> last_readers(const Graph& graph, std::span<const Node* const> nodes) {
  std::vector<size_t> last(graph.values().size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Tensor input : nodes[i]->inputs) {
      if (input) last[input.id] = i;
    }
  }
  return last;
}

}  // namespace

// The largest block is placed first. Each goes to the lowest offset that is free for its whole
// life.
Packing pack(std::span<const Lifetime> blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return blocks[a].bytes != blocks[b].bytes ? blocks[a].bytes > blocks[b].bytes : a < b;
  });

  Packing packing{std::vector<size_t>(blocks.size()), 0};
  const auto offset_of = [&](size_t i) { return packing.offsets[i]; };
  std::vector<size_t> placed;  // in order of offset
  for (const size_t i : order) {
    const Lifetime& block = blocks[i];
    if (block.bytes == 0) break;
    size_t offset = 0;
    for (const size_t other : placed) {
      if (blocks[other].last < block.first || blocks[other].first > block.last) continue;
      if (offset + block.bytes <= offset_of(other)) break;
      offset = std::max(offset, offset_of(other) + aligned(blocks[other].bytes));
    }
    packing.offsets[i] = offset;
    packing.bytes = std::max(packing.bytes, offset + aligned(block.bytes));
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), i);
  }
  return packing;
}

Plan plan_arena(const Graph& graph, std::span<const Node* const> nodes,
                std::span<const size_t> workspace_bytes) {
  const std::vector<Value>& values = graph.values();
  const std::vector<size_t> last_reader = last_readers(graph, nodes);
  std::vector<size_t> block_of(values.size(), kNoBlock);
  std::vector<Lifetime> blocks;
  blocks.reserve(nodes.size() + values.size());
  for (size_t i = 0; i < nodes.size(); ++i) blocks.push_back({workspace_bytes[i], i, i});

  // Finds the block of an input that node i reads for the last time, and that `output` may
  // overwrite.
  const auto reusable_block = [&](size_t i, size_t output) {
    const Node& node = *nodes[i];
    for (const size_t slot : overwritable_inputs(node.op, output)) {
      const Tensor input = node.inputs[slot];
      const bool read_once = std::ranges::count(node.inputs, input.id, &Tensor::id) == 1;
      if (read_once && last_reader[input.id] == i && block_of[input.id] != kNoBlock &&
          input.type() == node.outputs[output].type()) {
        return block_of[input.id];
      }
    }
    return kNoBlock;
  };

  for (size_t i = 0; i < nodes.size(); ++i) {
    for (size_t slot = 0; slot < nodes[i]->outputs.size(); ++slot) {
      const Tensor output = nodes[i]->outputs[slot];
      if (!output || values[output.id].home) continue;
      size_t block = reusable_block(i, slot);
      if (block == kNoBlock) {
        block = blocks.size();
        blocks.push_back({values[output.id].type.bytes(), i, i});
      }
      blocks[block].last = std::max(i, last_reader[output.id]);
      block_of[output.id] = block;
    }
  }

  const Packing packing = pack(blocks);
  Plan plan{{}, packing.offsets, packing.bytes};
  plan.workspaces.resize(nodes.size());
  for (const size_t block : block_of) {
    plan.values.push_back(block == kNoBlock ? 0 : packing.offsets[block]);
  }
  return plan;
}

}  // namespace passl
