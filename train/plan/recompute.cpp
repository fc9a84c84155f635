#include "train/plan/recompute.h"

#include <algorithm>
#include <map>

namespace passl {
namespace {

bool is_backbones_forward(const Node& node) {
  return !node.section.is_backward && node.section.block < Section::kHeads;
}

class Rewriter {
 public:
  Rewriter(const Graph& graph, Recompute policy, std::span<const int> cuts)
      : graph_(graph), nodes_(graph.live_nodes()) {
    for (const Node* node : nodes_) {
      const Tensor y = node->outputs.empty() ? Tensor{} : node->outputs[0];
      if (is_backbones_forward(*node) && y && !graph.values()[y.id].home) makers_[y.id] = node;
    }
    const bool is_all = policy == Recompute::blocks;
    const int last_unit = is_all ? Section::kHeads : last_unit_within(kEarlyShare);
    const int last_whole = is_all ? Section::kHeads : last_unit_within(kEarliestShare);
    std::erase_if(makers_, [&](const auto& entry) {
      const Op& op = entry.second->op;
      const bool is_norm =
          std::holds_alternative<op::BatchNorm>(op) || std::holds_alternative<op::FrozenNorm>(op);
      const bool is_cheap = is_norm || (entry.second->section.block <= last_whole &&
                                        std::holds_alternative<op::Conv>(op));
      return !is_cheap || entry.second->section.block > last_unit;
    });
    for (const Node* node : nodes_) {
      const int unit = node->section.block;
      const bool is_cut = unit <= last_whole + 1 || std::ranges::count(cuts, unit) > 0;
      for (const Tensor input : node->inputs) {
        const auto made = makers_.find(input.id);
        if (is_cut && made != makers_.end() && made->second->section.block != unit)
          makers_.erase(made);
      }
    }
  }

  std::unique_ptr<Graph> run() {
    for (const Node* node : nodes_) {
      std::vector<Tensor> inputs = node->inputs;
      for (Tensor& input : inputs) input = node->section.is_backward ? fresh(input) : kept(input);
      const std::vector<Tensor> outputs = result_->add_like(*node, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) kept_[node->outputs[i].id] = outputs[i];
    }
    return std::move(result_);
  }

 private:
  /// Memory peaks when the forward pass ends. By the time the backward pass needs the early layers'
  /// values, the later layers have made room for them; making those again too would gain nothing.
  static constexpr double kEarlyShare = 0.77;
  /// The first layers have the largest maps for the least arithmetic, and are made again whole.
  static constexpr double kEarliestShare = 0.3;

  /// Of the first units that together make no more than this share of the activations.
  int last_unit_within(double share) const {
    std::map<int, double> bytes;  // by unit
    double total = 0;
    for (const auto& [id, node] : makers_) {
      const auto size = static_cast<double>(graph_.values()[id].type.bytes());
      bytes[node->section.block] += size;
      total += size;
    }
    double early = 0;
    for (const auto& [unit, size] : bytes) {
      early += size;
      if (early > share * total) return unit - 1;
    }
    return -1;
  }

  Tensor kept(Tensor value) {
    const auto [place, is_new] = kept_.try_emplace(value.id);
    if (is_new) place->second = result_->read_like(value);
    return place->second;
  }

  Tensor fresh(Tensor value) {
    const auto made = makers_.find(value.id);
    if (made == makers_.end()) return kept(value);
    if (fresh_.contains(value.id)) return fresh_[value.id];
    Node again = *made->second;
    again.section.is_backward = true;
    if (const auto* norm = std::get_if<op::BatchNorm>(&made->second->op)) {
      again.op = op::FrozenNorm{norm->relu, norm->groups};
      again.inputs.insert(again.inputs.end(), {again.outputs[op::BatchNorm::moments], {}});
      again.outputs.resize(1);
    }
    std::vector<Tensor> inputs = again.inputs;
    for (Tensor& input : inputs) input = fresh(input);
    return fresh_[value.id] = result_->add_like(again, inputs)[0];
  }

  const Graph& graph_;
  std::vector<const Node*> nodes_;
  std::map<int, const Node*> makers_;  // of the values that are made again
  std::unique_ptr<Graph> result_ = std::make_unique<Graph>();
  std::map<int, Tensor> kept_;  // both by the value's number in the old graph
  std::map<int, Tensor> fresh_;
};

}  // namespace

std::unique_ptr<Graph> recomputing(const Graph& graph, Recompute policy,
                                   std::span<const int> cuts) {
  return Rewriter(graph, policy, cuts).run();
}

}  // namespace passl
