#include "train/parallel/pipeline/cut.h"

#include <map>

#include "core/operations/cost.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// Values that lie end to end.
struct Parcel {
  void add(Tensor value) {
    if (offsets.try_emplace(value.id, bytes).second) bytes += aligned(value.type().bytes());
  }

  std::map<int, size_t> offsets;  // by value
  size_t bytes = 0;
};

Leg leg_of(const Node& node) { return node.section.is_backward ? kBackward : kForward; }

[[noreturn]] void refuse() {
  reject(
      "this method's heads feed its backbone or read its views, which a pipeline cannot do. Set "
      "parallel.pipeline_stages to 1.");
}

class Cutter {
 public:
  Cutter(const Graph& pass, const Stages& stages)
      : pass_(pass), stages_(stages), nodes_(pass.live_nodes()), sent_(stages.count()) {
    std::map<int, const Node*> makers;
    for (const Node* node : nodes_) {
      for (const Tensor input : node->inputs) {
        if (makers.contains(input.id)) route(input, *makers[input.id], *node);
      }
      for (const Tensor output : node->outputs) {
        if (output && !pass.values()[output.id].home) makers[output.id] = node;
      }
    }
  }

  StagePass run() const {
    StagePass result{{build(kForward), build(kBackward)}, stash_.bytes, Loads(stages_.count())};
    for (const Node* node : nodes_) {
      if (node->section.block != Section::kEverywhere)
        result.loads[stage_of(*node)][leg_of(*node)].cost += cost_of(describe(*node));
    }
    for (int stage = 0; stage < stages_.count(); ++stage) {
      for (const Leg leg : {kForward, kBackward})
        result.loads[stage][leg].sent_bytes = sent_[stage][leg].bytes;
    }
    return result;
  }

 private:
  int stage_of(const Node& node) const { return stages_.stage_of(node.section.block); }

  /// A value travels along its maker's leg, through any stages in between.
  void route(Tensor value, const Node& maker, const Node& user) {
    const Leg leg = leg_of(maker);
    const int way = leg == kForward ? 1 : -1;
    const int to = stage_of(user);
    const int from = maker.section.block == Section::kEverywhere ? to : stage_of(maker);
    if (leg > leg_of(user) || (to - from) * way < 0) refuse();
    for (int stage = from; stage != to; stage += way) sent_[stage][leg].add(value);
    if (to == stages_.own() && leg != leg_of(user)) stash_.add(value);
  }

  Variable place(int value, Region region, size_t offset) const {
    return {"", pass_.values()[value].type, region, offset, {}};
  }

  std::unique_ptr<Graph> build(Leg leg) const {
    auto graph = std::make_unique<Graph>();
    std::map<int, Tensor> known;
    const auto open = [&](const Parcel& parcel, Region region) {
      for (const auto& [id, offset] : parcel.offsets)
        known[id] = graph->read(place(id, region, offset));
    };
    const auto fill = [&](const Parcel& parcel, Region region) {
      for (const auto& [id, offset] : parcel.offsets)
        graph->emit(place(id, region, offset), known.at(id));
    };
    const int own = stages_.own();
    if (const int from = leg == kForward ? own - 1 : own + 1; from >= 0 && from < stages_.count())
      open(sent_[from][leg], Region::inbox);
    if (leg == kBackward) open(stash_, Region::stash);

    for (const Node* node : nodes_) {
      if (stage_of(*node) != own || leg_of(*node) != leg) continue;
      std::vector<Tensor> inputs;
      for (const Tensor input : node->inputs) {
        const std::optional<Home> home = input ? pass_.values()[input.id].home : std::nullopt;
        if (home && home->offset >= kOnOtherRank) refuse();
        if (!known.contains(input.id)) known[input.id] = graph->read_like(input);
        inputs.push_back(known[input.id]);
      }
      const std::vector<Tensor> outputs = graph->add_like(*node, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) known[node->outputs[i].id] = outputs[i];
    }
    if (leg == kForward) fill(stash_, Region::stash);
    fill(sent_[own][leg], Region::outbox);
    return graph;
  }

  const Graph& pass_;
  const Stages& stages_;
  std::vector<const Node*> nodes_;
  std::vector<std::array<Parcel, 2>> sent_;  // by stage and leg
  Parcel stash_;
};

}  // namespace

StagePass cut_out_stage(const Graph& pass, const Stages& stages) {
  return Cutter(pass, stages).run();
}

}  // namespace passl
