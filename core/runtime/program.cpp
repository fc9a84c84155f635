#include "core/runtime/program.h"

#include "core/operations/collective.h"
#include "core/operations/convolution.h"
#include "core/operations/norm.h"
#include "core/support/error.h"

namespace passl {

namespace {

/// Returns whether `second` is a FrozenNorm with running statistics, and the only reader of the
/// Conv `first`.
bool can_fold(const Node& first, const Node& second, const std::vector<int>& reader_counts) {
  const auto* norm = second.op.as<op::FrozenNorm>();
  if (!first.op.is<op::Conv>() || norm == nullptr || norm->groups > 0) return false;
  const Tensor y = first.outputs[0];
  return second.inputs[op::FrozenNorm::x].id == y.id && reader_counts[y.id] == 1 &&
         !y.graph->values()[y.id].home;
}

}  // namespace

Program::Program(Backend& backend, const Graph& graph, const Communicators& communicators)
    : backend_(backend), graph_(graph) {
  const std::vector<const Node*> live = graph.live_nodes();
  std::vector<int> reader_counts(graph.values().size());
  for (const Node* node : live) {
    for (const Tensor input : node->inputs) {
      if (input) ++reader_counts[input.id];
    }
  }

  std::vector<size_t> workspace_bytes;
  for (size_t i = 0; i < live.size(); ++i) {
    const Node* node = live[i];
    std::optional<Kernel> kernel;
    if (i + 1 < live.size() && can_fold(*node, *live[i + 1], reader_counts))
      kernel = backend.prepare_folded(describe(*node), describe(*live[i + 1]));
    if (kernel) {
      const Node& norm = *live[++i];
      Node& both = folded_.emplace_back(Node{node->op, node->inputs, norm.outputs, node->section});
      both.inputs.insert(both.inputs.end(), norm.inputs.begin() + 1, norm.inputs.end());
      node = &both;
    }
    nodes_.push_back(node);
    kernels_.push_back(kernel ? *kernel : prepare(*node, communicators));
    workspace_bytes.push_back(kernels_.back().workspace_bytes);
  }
  plan_ = plan_arena(graph, nodes_, workspace_bytes);
}

Kernel Program::prepare(const Node& node, const Communicators& communicators) {
  const auto* collective = node.op.as<op::Collective>();
  if (collective == nullptr) return backend_.prepare(describe(node));
  Communicator* const among =
      std::array{communicators.replicas, communicators.stages, communicators.tensor_ranks}.at(
          collective->among);
  require(among != nullptr, "a collective needs a communicator");
  if (!node.inputs.empty()) {
    sent_bytes_ +=
        elements_sent(*collective, among->process_group().rank(), among->process_group().size()) *
        size_of(node.inputs[0].dtype());
  }
  return among->prepare(*collective, describe(node));
}

void Program::bind(const Store& store) {
  bind(store, arena_.emplace(backend_.allocate(plan_.bytes)).get());
}

void Program::bind(const Store& store, std::byte* arena) {
  replay_ = bound([&](Home home) { return store.address(home); }, arena);
}

std::function<void()> Program::bound(const std::function<std::byte*(Home)>& locate,
                                     std::byte* arena) {
  const auto address = [&](Tensor tensor) -> std::byte* {
    if (!tensor) return nullptr;
    const Value& value = graph_.values()[tensor.id];
    if (value.home) return locate(*value.home);
    if (value.constant.empty()) return arena + plan_.values[tensor.id];
    if (!constants_.contains(tensor.id)) {
      Buffer memory = backend_.allocate(value.type.bytes());
      backend_.upload(memory.get(), encode(value.constant, value.type.dtype));
      constants_.emplace(tensor.id, std::move(memory));
    }
    return constants_.at(tensor.id).get();
  };
  const auto addresses = [&](const std::vector<Tensor>& tensors) {
    std::vector<std::byte*> found;
    found.reserve(tensors.size());
    for (const Tensor tensor : tensors) found.push_back(address(tensor));
    return found;
  };
  struct Launch {
    const Kernel* kernel;
    std::vector<std::byte*> inputs;
    std::vector<std::byte*> outputs;
    std::byte* workspace;
  };
  std::vector<Launch> launches;
  launches.reserve(nodes_.size());
  for (size_t i = 0; i < nodes_.size(); ++i) {
    launches.push_back({&kernels_[i], addresses(nodes_[i]->inputs), addresses(nodes_[i]->outputs),
                        arena + plan_.workspaces[i]});
  }
  return backend_.record([launches = std::move(launches)] {
    for (const Launch& launch : launches) {
      launch.kernel->launch({launch.inputs, launch.outputs, launch.workspace});
    }
  });
}

void Program::run() const {
  require(replay_ != nullptr, "a program must be bound to a store before it runs");
  replay_();
}

}  // namespace passl
