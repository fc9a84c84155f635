#include "train/parallel/server/served.h"

#include <utility>

#include "core/support/error.h"

namespace passl {

ServedOptimizer::ServedOptimizer(Variables& variables, const OptimizerSlice& whole,
                                 ParameterClient& client)
    : client_(client),

      gradient_(whole.gradient),
      parts_{whole.weights, whole.velocity, whole.second_moment} {
  require(gradient_.type.bytes() == plan().model_bytes(), "the servers hold another model");
  variables.overlay(Region::optimizer, Region::gradients);
}

std::vector<std::span<std::byte>> ServedOptimizer::room(size_t parts) {
  copies_.resize(parts);
  for (std::vector<std::byte>& copy : copies_) copy.resize(gradient_.type.bytes());
  return {copies_.begin(), copies_.end()};
}

void ServedOptimizer::begin(const Store& store, int64_t clock) {
  if (std::exchange(has_begun_, true)) return;
  if (client_.number() > 0) return client_.set_clock(clock);
  const auto state = room(plan().state_parts());
  for (size_t part = 0; part < state.size(); ++part) store.read_bytes(parts_[part], state[part]);

  client_.assign(state, clock);
}

template <class Request>
ServedOptimizer::Receipt ServedOptimizer::take(Store& store, size_t parts, const Request& request) {
  const auto state = room(parts);

  Receipt receipt = request(state);
  for (size_t part = 0; part < parts; ++part) store.write_bytes(parts_[part], state[part]);
  return receipt;
}

ServedOptimizer::Receipt ServedOptimizer::push(Store& store, double loss, bool is_finite,
                                               bool takes_state) {
  return take(store, takes_state ? plan().state_parts() : 1, [&](ParameterClient::State state) {
    store.read_bytes(gradient_, state[0]);  // it has left by the time that the weights come
    return client_.push(state[0], state, loss, is_finite);
  });
}

void ServedOptimizer::pull(Store& store) {
  take(store, plan().state_parts(),
       [&](ParameterClient::State state) { return client_.pull(state); });
}

ServedOptimizer::Receipt ServedOptimizer::finish(Store& store) {
  return take(store, plan().state_parts(),
              [&](ParameterClient::State state) { return client_.finish(state); });
}

}  // namespace passl
