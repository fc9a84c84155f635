#pragma once

#include "core/runtime/store.h"
#include "train/parallel/server/client.h"

namespace passl {

/// A trainer's optimiser, where servers hold it. As with Sharding, the `optimizer` region lies over
/// the gradients, and is filled only for a checkpoint.
class ServedOptimizer {
 public:
  using Receipt = ParameterClient::Receipt;

  /// `whole` is all_parameters.
  ServedOptimizer(Variables& variables, const OptimizerSlice& whole, ParameterClient& client);

  const ServerPlan& plan() const { return client_.plan(); }

  /// The first time only: the first trainer gives the servers the store's state.
  void begin(const Store& store, int64_t clock);
  /// Sends the store's gradient, and takes the new weights, with or without the optimiser's state.
  Receipt push(Store& store, double loss, bool is_finite, bool takes_state);
  /// These take the whole state.
  void pull(Store& store);
  Receipt finish(Store& store);

 private:
  /// Has `request` fill that many parts of the state, and writes them to the store.
  template <class Request>
  Receipt take(Store& store, size_t parts, const Request& request);
  std::vector<std::span<std::byte>> room(size_t parts);

  ParameterClient& client_;

  Variable gradient_;
  std::vector<Variable> parts_;
  std::vector<std::vector<std::byte>> copies_;  // on the host
  bool has_begun_ = false;
};

}  // namespace passl
