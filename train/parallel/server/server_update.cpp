#include "train/parallel/server/server_update.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/support/error.h"

namespace passl {

ServerUpdate::ServerUpdate(Trace& trace, const Optimizer& optimizer, ParameterClient& client)
    : client_(client) {
  const OptimizerSlice whole = declare_optimizer_state(trace, optimizer);
  gradient_ = whole.gradient;
  state_ = {whole.weights, whole.velocity, whole.second_moment};
  require(gradient_.type.bytes() == client_.plan().model_bytes(), "the servers hold another model");
  trace.variables.overlay(Region::optimizer, Region::gradients);
}

// The device makes no update of the weights. `push` writes the servers' flag for it to read.
Tensor ServerUpdate::trace(Graph& graph, const UpdateVariables& variables,
                           const Scheduler& /*scheduled*/) {
  variables_ = variables;
  return graph.read(variables_.commit);
}

void ServerUpdate::before_gradients(Store& store, int64_t index) {
  start_once(store, index);
  store_is_current_ = false;
}

std::vector<AppliedUpdate> ServerUpdate::push(Store& store, Fetch fetch) {
  const std::vector<double> statistics = store.read(variables_.batch_statistics);
  const bool is_finite = std::isfinite(std::reduce(statistics.begin(), statistics.end()));
  const double loss = store.read_scalar(variables_.loss);

  // The gradient can borrow the weights' buffer, because it has been sent before they arrive.
  const auto state = host_buffers(fetch);
  store.read_bytes(gradient_, state[0]);
  ServerResponse response = client_.push(state[0], state, loss, is_finite);
  write_state(store, state);

  // If the gradient was dropped as stale, the step's keys and statistics are still good to keep.
  const AppliedUpdate own =
      response.was_applied ? response.updates.back() : AppliedUpdate{.committed = is_finite};
  store.write_scalar(variables_.gradient_norm, own.gradient_norm);
  store.write_scalar(variables_.commit, own.committed ? 1 : 0);
  return std::move(response.updates);
}

void ServerUpdate::gather_state(Store& store) {
  const auto state = host_buffers(Fetch::whole_state);
  client_.pull(state);
  write_state(store, state);
}

std::vector<AppliedUpdate> ServerUpdate::finish(Store& store, int64_t index) {
  start_once(store, index);
  const auto state = host_buffers(Fetch::whole_state);
  ServerResponse response = client_.finish(state);
  write_state(store, state);
  return std::move(response.updates);
}

/// All trainers start from the same state, and the first one gives it to the servers.
void ServerUpdate::start_once(const Store& store, int64_t index) {
  if (std::exchange(has_started_, true)) return;
  if (client_.number() > 0) return client_.set_clock(index);
  const auto state = host_buffers(Fetch::whole_state);
  for (size_t part = 0; part < state.size(); ++part) store.read_bytes(state_[part], state[part]);
  client_.assign(state, index);
}

std::vector<std::span<std::byte>> ServerUpdate::host_buffers(Fetch fetch) {
  host_buffers_.resize(fetch == Fetch::whole_state ? client_.plan().state_parts() : 1);
  for (std::vector<std::byte>& buffer : host_buffers_) buffer.resize(gradient_.type.bytes());
  return {host_buffers_.begin(), host_buffers_.end()};
}

void ServerUpdate::write_state(Store& store, ParameterClient::State state) {
  for (size_t part = 0; part < state.size(); ++part) store.write_bytes(state_[part], state[part]);
  store_is_current_ = state.size() == client_.plan().state_parts();
}

}  // namespace passl
