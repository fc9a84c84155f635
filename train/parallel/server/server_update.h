// The update strategy in which parameter servers hold the optimiser.
#pragma once

#include "train/optimizer/update_strategy.h"
#include "train/parallel/server/client.h"

namespace passl {

/// Pushes this rank's gradient to the servers, and writes the weights that come back to the store.
/// As in ShardedUpdate, Region::optimizer shares its memory with the gradients, and is filled only
/// for a checkpoint.
class ServerUpdate final : public UpdateStrategy {
 public:
  /// What a push brings back from the servers.
  enum class Fetch : uint8_t { weights, whole_state };

  /// Declares the optimiser's state in `trace`. `client` must outlive the strategy.
  ServerUpdate(Trace& trace, const Optimizer& optimizer, ParameterClient& client);

  const Variable& gradient() const override { return gradient_; }
  bool sums_gradients() const override { return true; }
  bool is_asynchronous() const override { return client_.plan().is_asynchronous; }
  size_t sent_bytes() const override { return client_.plan().model_bytes(); }
  Tensor trace(Graph& graph, const UpdateVariables& variables, const Scheduler& scheduled) override;

  void before_gradients(Store& store, int64_t index) override;
  void after_gradients(Store& store) override { push(store, Fetch::weights); }
  bool store_is_current() const override { return store_is_current_; }
  void gather_state(Store& store) override;

  /// Sends the store's gradient, waits for the update, and writes its result to the store. Returns
  /// the updates that the servers have made since this trainer last heard from them.
  std::vector<AppliedUpdate> push(Store& store, Fetch fetch);
  /// Ends the run for all trainers, and fetches the whole state. `index` is the number of updates
  /// that this trainer knows of. Returns the updates that have been made since.
  std::vector<AppliedUpdate> finish(Store& store, int64_t index);

 private:
  void start_once(const Store& store, int64_t index);
  std::vector<std::span<std::byte>> host_buffers(Fetch fetch);
  void write_state(Store& store, ParameterClient::State state);

  ParameterClient& client_;
  Variable gradient_;
  std::vector<Variable> state_;  // flat, in the order of ServerPlan::state_parts
  UpdateVariables variables_;
  std::vector<std::vector<std::byte>> host_buffers_;  // one for each part of the state
  bool has_started_ = false;
  bool store_is_current_ = true;
};

}  // namespace passl
