#include "core/runtime/program.h"

#include "core/operations/collective.h"
#include "core/support/error.h"

namespace passl {

Program::Program(Backend& backend, const Graph& graph, const Communicators& communicators)
    : backend_(backend), graph_(graph), nodes_(graph.live_nodes()) {
  std::vector<size_t> workspace_bytes;
  for (const Node* node : nodes_) {
    const Operation operation = describe(*node);
    const auto* collective = node->op.as<op::Collective>();
    if (collective == nullptr) {
      kernels_.push_back(backend.prepare(operation));
    } else {
      Communicator* const among =
          std::array{communicators.replicas, communicators.stages, communicators.tensor_ranks}.at(
              collective->among);
      require(among != nullptr, "a collective needs a communicator");
      kernels_.push_back(among->prepare(*collective, operation));
      if (!node->inputs.empty()) {
        sent_bytes_ += elements_sent(*collective, among->process_group().rank(),
                                     among->process_group().size()) *
                       size_of(node->inputs[0].dtype());
      }
    }
    workspace_bytes.push_back(kernels_.back().workspace_bytes);
  }
  plan_ = plan_arena(graph, nodes_, workspace_bytes);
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
