#include "train/parallel/pipeline/cut.h"

#include <map>

#include "core/operations/cost.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// The layout of a buffer in which values lie end to end, so that one transfer moves them all.
struct PackedValues {
  void add(Tensor value) {
    if (offsets.try_emplace(value.id, bytes).second) bytes += aligned(value.type().bytes());
  }

  std::map<int, size_t> offsets;  // keyed by Tensor::id
  size_t bytes = 0;
};

Direction direction_of(const Node& node) { return node.section.is_backward ? kBackward : kForward; }

[[noreturn]] void refuse_pipeline() {
  reject(
      "this method's heads feed its backbone or read its views, which a pipeline cannot do. Set "
      "parallel.pipeline_stages to 1.");
}

class StageCutter {
 public:
  StageCutter(const Graph& pass, const Stages& stages)
      : pass_(pass), stages_(stages), nodes_(pass.live_nodes()), sent_(stages.count()) {
    std::map<int, const Node*> producers;
    for (const Node* node : nodes_) {
      for (const Tensor input : node->inputs) {
        if (producers.contains(input.id)) route(input, *producers[input.id], *node);
      }
      for (const Tensor output : node->outputs) {
        if (output && !pass.values()[output.id].home) producers[output.id] = node;
      }
    }
  }

  StagePass run() const {
    StagePass result{.graphs = {build(kForward), build(kBackward)},
                     .stash_bytes = stash_.bytes,
                     .loads = StageLoads(stages_.count())};
    for (const Node* node : nodes_) {
      if (node->section.block != Section::kEverywhere)
        result.loads[stage_of(*node)][direction_of(*node)].cost += cost_of(describe(*node));
    }
    for (int stage = 0; stage < stages_.count(); ++stage) {
      for (const Direction direction : {kForward, kBackward})
        result.loads[stage][direction].sent_bytes = sent_[stage][direction].bytes;
    }
    return result;
  }

 private:
  int stage_of(const Node& node) const { return stages_.stage_of(node.section.block); }

  /// Records how a value reaches its consumer. It travels in its producer's direction, through any
  /// stages in between. A forward value that the backward pass needs waits in the consumer's stash.
  void route(Tensor value, const Node& producer, const Node& consumer) {
    const Direction direction = direction_of(producer);
    const int stride = stage_stride(direction);
    const int to = stage_of(consumer);
    const int from = producer.section.block == Section::kEverywhere ? to : stage_of(producer);
    if (direction > direction_of(consumer) || (to - from) * stride < 0) refuse_pipeline();
    for (int stage = from; stage != to; stage += stride) sent_[stage][direction].add(value);
    if (to == stages_.own() && direction != direction_of(consumer)) stash_.add(value);
  }

  Variable packed_variable(int value, Region region, size_t offset) const {
    return {"", pass_.values()[value].type, region, offset, {}};
  }

  /// Copies this stage's nodes of one direction into a graph of their own.
  std::unique_ptr<Graph> build(Direction direction) const {
    auto graph = std::make_unique<Graph>();
    std::map<int, Tensor> known;
    const auto unpack = [&](const PackedValues& packed, Region region) {
      for (const auto& [id, offset] : packed.offsets)
        known[id] = graph->read(packed_variable(id, region, offset));
    };
    const auto pack_into = [&](const PackedValues& packed, Region region) {
      for (const auto& [id, offset] : packed.offsets)
        graph->emit(packed_variable(id, region, offset), known.at(id));
    };
    const int own = stages_.own();
    if (const int from = own - stage_stride(direction); from >= 0 && from < stages_.count())
      unpack(sent_[from][direction], Region::inbox);
    if (direction == kBackward) unpack(stash_, Region::stash);

    for (const Node* node : nodes_) {
      if (stage_of(*node) != own || direction_of(*node) != direction) continue;
      std::vector<Tensor> inputs;
      for (const Tensor input : node->inputs) {
        const std::optional<Home> home = input ? pass_.values()[input.id].home : std::nullopt;
        if (home && home->offset >= kOnOtherRank) refuse_pipeline();
        if (!known.contains(input.id)) known[input.id] = graph->read_like(input);
        inputs.push_back(known[input.id]);
      }
      const std::vector<Tensor> outputs = graph->add_like(*node, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) known[node->outputs[i].id] = outputs[i];
    }
    if (direction == kForward) pack_into(stash_, Region::stash);
    pack_into(sent_[own][direction], Region::outbox);
    return graph;
  }

  const Graph& pass_;
  const Stages& stages_;
  std::vector<const Node*> nodes_;
  std::vector<std::array<PackedValues, 2>> sent_;  // indexed by stage and direction
  PackedValues stash_;
};

}  // namespace

StagePass cut_out_stage(const Graph& pass, const Stages& stages) {
  return StageCutter(pass, stages).run();
}

}  // namespace passl
