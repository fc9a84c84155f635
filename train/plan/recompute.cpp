#include "train/plan/recompute.h"

#include <algorithm>
#include <map>

#include "core/operations/norm.h"

namespace passl {
namespace {

/// Memory peaks when the forward pass ends. By the time the backward pass needs the early blocks'
/// activations, the late blocks have freed memory for them. Recomputing the late blocks too would
/// gain nothing, so Recompute::norms covers only the blocks that make this share of the bytes.
constexpr double kCheapShare = 0.77;
/// The first blocks have the largest activations for the least arithmetic. In those that make this
/// share of the bytes, the expensive operations are recomputed too.
constexpr double kExpensiveShare = 0.3;

class RecomputeRewriter {
 public:
  RecomputeRewriter(const Graph& graph, Recompute policy, std::span<const int> cuts)
      : graph_(graph), nodes_(graph.live_nodes()) {
    for (const Node* node : nodes_) {
      const bool is_backbone_forward =
          !node->section.is_backward && node->section.block < Section::kHeads;
      // A batch-norm's further outputs are its statistics, which are small and are kept.
      const size_t count = node->op.is<op::BatchNorm>() ? 1 : node->outputs.size();
      for (const Tensor y : std::span(node->outputs).first(count)) {
        if (is_backbone_forward && y && !graph.values()[y.id].home) producers_[y.id] = node;
      }
    }
    const bool is_all = policy == Recompute::blocks;
    const int last_cheap = is_all ? Section::kHeads : last_block_within(kCheapShare);
    const int last_expensive = is_all ? Section::kHeads : last_block_within(kExpensiveShare);
    std::erase_if(producers_, [&](const auto& entry) {
      const Node& node = *entry.second;
      switch (node.op.traits().recomputation) {
        case Recomputation::cheap: return node.section.block > last_cheap;
        case Recomputation::expensive: return node.section.block > last_expensive;
        case Recomputation::dominant: return !is_all;
        case Recomputation::never: break;
      }
      return true;
    });
    keep_block_inputs(last_expensive + 1, cuts);
  }

  std::unique_ptr<Graph> run() {
    for (const Node* node : nodes_) {
      std::vector<Tensor> inputs = node->inputs;
      for (Tensor& input : inputs)
        input = node->section.is_backward ? recomputed(input) : original(input);
      const std::vector<Tensor> outputs = result_->add_like(*node, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) originals_[node->outputs[i].id] = outputs[i];
    }
    return std::move(result_);
  }

 private:
  /// Returns the last of the leading blocks that together make at most `share` of the backbone's
  /// activation bytes, or -1 if there is no such block.
  int last_block_within(double share) const {
    std::map<int, double> bytes_by_block;
    double total = 0;
    for (const auto& [id, node] : producers_) {
      const auto size = static_cast<double>(graph_.values()[id].type.bytes());
      bytes_by_block[node->section.block] += size;
      total += size;
    }
    double early = 0;
    for (const auto& [block, size] : bytes_by_block) {
      early += size;
      if (early > share * total) return block - 1;
    }
    return -1;
  }

  /// Keeps what the blocks up to `last`, and those in `cuts`, take from other blocks. Without that,
  /// one recomputation would run back through all earlier blocks, or into another pipeline stage.
  void keep_block_inputs(int last, std::span<const int> cuts) {
    for (const Node* node : nodes_) {
      const int block = node->section.block;
      if (block > last && std::ranges::count(cuts, block) == 0) continue;
      for (const Tensor input : node->inputs) {
        const auto producer = producers_.find(input.id);
        if (producer != producers_.end() && producer->second->section.block != block)
          producers_.erase(producer);
      }
    }
  }

  /// Returns the new graph's value that is computed where `value` was.
  Tensor original(Tensor value) {
    const auto [entry, is_new] = originals_.try_emplace(value.id);
    if (is_new) entry->second = result_->read_like(value);
    return entry->second;
  }

  /// Returns `value` for the backward pass, and appends its recomputation at its first use.
  Tensor recomputed(Tensor value) {
    const auto producer = producers_.find(value.id);
    if (producer == producers_.end()) return original(value);
    if (recomputed_.contains(value.id)) return recomputed_[value.id];
    Node again = *producer->second;
    again.section.is_backward = true;
    if (const auto* norm = producer->second->op.as<op::BatchNorm>()) {
      // The forward pass's moments are small and are kept, so they need not be measured again.
      again.op = op::FrozenNorm{.relu = norm->relu, .groups = norm->groups};
      again.inputs.insert(again.inputs.end(), {again.outputs[op::BatchNorm::moments], {}});
      again.outputs.resize(1);
    }
    std::vector<Tensor> inputs = again.inputs;
    for (Tensor& input : inputs) input = recomputed(input);
    const std::vector<Tensor> outputs = result_->add_like(again, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) recomputed_[again.outputs[i].id] = outputs[i];
    return recomputed_[value.id];
  }

  const Graph& graph_;
  std::vector<const Node*> nodes_;
  std::unique_ptr<Graph> result_ = std::make_unique<Graph>();
  // The keys of all three maps are Tensor::id in the old graph.
  std::map<int, const Node*> producers_;  // holds only the values that are recomputed
  std::map<int, Tensor> originals_;
  std::map<int, Tensor> recomputed_;
};

}  // namespace

std::unique_ptr<Graph> with_recomputation(const Graph& graph, Recompute policy,
                                          std::span<const int> cuts) {
  return RecomputeRewriter(graph, policy, cuts).run();
}

}  // namespace passl
