#include "train/parallel/server/shard.h"

#include <algorithm>
#include <cmath>

#include "core/operations/collective.h"
#include "core/operations/elementwise.h"
#include "core/ops.h"
#include "train/parallel/across_ranks.h"

namespace passl {
namespace {

/// Runs the one collective that servers need, an all-reduce of a few numbers. The first server adds
/// them up and sends the result back.
class ServerCommunicator final : public Communicator {
 public:
  ServerCommunicator(ProcessGroup& process_group, const ServerPlan& plan, int server,
                     MessageQueue& message_queue)
      : Communicator(process_group), plan_(plan), server_(server), message_queue_(message_queue) {}

  void start(const op::Collective& op, DType dtype, const std::byte* in, std::byte* out) override {
    const std::span<std::byte> result(out, op.counts[0] * size_of(dtype));
    const int own = plan_.endpoint_of(server_);
    if (server_ > 0) {
      message_queue_.send(own, plan_.endpoint_of(0), MessageQueue::data, {in, result.size()});
      return message_queue_.receive(plan_.endpoint_of(0), own, MessageQueue::data, result);
    }
    std::vector<double> total = decode({in, result.size()}, dtype);
    for (int peer = 1; peer < plan_.servers; ++peer) {
      message_queue_.receive(plan_.endpoint_of(peer), own, MessageQueue::data, result);
      std::ranges::transform(total, decode(result, dtype), total.begin(), std::plus());
    }
    std::ranges::copy(encode(total, dtype), out);
    for (int peer = 1; peer < plan_.servers; ++peer)
      message_queue_.send(own, plan_.endpoint_of(peer), MessageQueue::data, result);
  }

  void finish() override {}

 private:
  const ServerPlan& plan_;
  int server_;
  MessageQueue& message_queue_;
};

}  // namespace

ServerShard::ServerShard(const ServerPlan& plan, int server, Backend& backend,
                         MessageQueue& message_queue)
    : plan_(plan),
      server_(server),
      message_queue_(message_queue),
      trace_(plan.dtype == DType::f64 ? Precision::fp64 : Precision::fp32),
      peers_(std::make_unique<ServerCommunicator>(single_process_, plan, server, message_queue)) {
  const std::vector<Variable> unit_rows = declare_chunks();
  OptimizerSlice slice = declare_optimizer_state(trace_, plan.optimizer);
  slice.sum_over_slices = [](Tensor own) { return all_reduce(own, "gradient norms"); };
  parts_ = {slice.weights, slice.velocity, slice.second_moment};
  gradient_ = slice.gradient;
  if (plan.clients > 1 && !plan.is_asynchronous) {
    sum_.incoming = trace_.variables.declare(" incoming", gradient_.type, Region::exchange);
    sum_.graph.update(op::Binary{op::Binary::add},
                      {sum_.graph.read(gradient_), sum_.graph.read(sum_.incoming)}, {gradient_});
  }
  trace_update(slice, unit_rows);

  store_ = std::make_unique<Store>(backend, trace_.variables);
  sum_.program = std::make_unique<Program>(backend, sum_.graph);
  update_ = std::make_unique<Program>(backend, trace_.graph, Communicators{peers_.get()});
  sum_.program->bind(*store_);
  update_->bind(*store_);
}

/// Declares each chunk as a vector with its parameter's name and kind, by which the optimiser's
/// groups select it. Returns the chunks whose rows are kept at unit length, as matrices.
std::vector<Variable> ServerShard::declare_chunks() {
  Variables& variables = trace_.variables;
  std::vector<Variable> unit_rows;
  const std::vector<ServerPlan::Chunk> chunks = plan_.chunks_of(server_);
  for (size_t i = 0; i < chunks.size(); ++i) {
    const ServerPlan::Parameter& parameter = plan_.parameters[i];
    const auto count = static_cast<int64_t>(chunks[i].bytes / size_of(plan_.dtype));
    Variable chunk = variables.declare(parameter.name, {plan_.dtype, {count}}, Region::parameters,
                                       parameter.kind);
    variables.mirror(chunk, Region::gradients, "gradient.");
    if (parameter.unit_row_length == 0 || count == 0) continue;
    chunk.type.shape = {count / parameter.unit_row_length, parameter.unit_row_length};
    unit_rows.push_back(chunk);
  }
  return unit_rows;
}

void ServerShard::trace_update(const OptimizerSlice& slice,
                               const std::vector<Variable>& unit_rows) {
  Graph& graph = trace_.graph;
  const auto scheduled = [&](const std::string& name, Schedule schedule) {
    return graph.read(*schedules_.emplace_back(&scalar(name), std::move(schedule)).first);
  };
  const OptimizerUpdate update(plan_.optimizer, trace_.variables, slice, graph);
  const Tensor norm = update.gradient_norm();
  // "poison" is NaN if a client's loss or statistics were not finite, and else 0.
  const Tensor commit = is_finite(norm + graph.read(scalar("poison")));
  update.append(graph.read(scalar("rate")), commit, scheduled);
  keep_unit_rows(unit_rows, commit);
  graph.emit(scalar("gradient_norm"), norm);
  graph.emit(scalar("commit"), commit);
}

// The leading space keeps these names apart from the parameters' names, which the user chooses.
const Variable& ServerShard::scalar(const std::string& name) {
  return trace_.variables.declare(" " + name, {plan_.dtype, {}}, Region::exchange);
}

std::span<std::byte> ServerShard::memory(const Variable& variable) const {
  return {store_->address({variable.region, variable.offset}), variable.type.bytes()};
}

std::span<std::byte> ServerShard::part(size_t index) const { return memory(parts_.at(index)); }

void ServerShard::receive_gradient(int client) {
  message_queue_.receive(client, plan_.endpoint_of(server_), MessageQueue::data, memory(gradient_));
}

void ServerShard::add_gradient(int client) {
  message_queue_.receive(client, plan_.endpoint_of(server_), MessageQueue::data,
                         memory(sum_.incoming));
  sum_.program->run();
}

void ServerShard::update(int64_t index, bool is_finite, AppliedUpdate& applied) {
  for (const auto& [variable, schedule] : schedules_)
    store_->write_scalar(*variable, schedule(index));
  applied.rate = plan_.rate(index);
  if (plan_.damps_staleness) applied.rate /= static_cast<double>(1 + applied.staleness);
  store_->write_scalar(scalar("rate"), applied.rate);
  store_->write_scalar(scalar("poison"), is_finite ? 0 : NAN);
  update_->run();
  applied.gradient_norm = store_->read_scalar(scalar("gradient_norm"));
  applied.committed = store_->read_scalar(scalar("commit")) != 0;
}

}  // namespace passl
