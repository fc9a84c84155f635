#include "train/parallel/server/shard.h"

#include <algorithm>
#include <cmath>

#include "core/ops.h"

namespace passl {
namespace {

/// The one collective that servers need: a sum of a few numbers, which the first server makes.
class Peers final : public Communicator {
 public:
  Peers(ProcessGroup& process_group, const ServerPlan& plan, int server,
        MessageQueue& message_queue)
      : Communicator(process_group), plan_(plan), server_(server), message_queue_(message_queue) {}

  void start(const op::Collective& op, DType dtype, const std::byte* in, std::byte* out) override {
    const std::span<std::byte> result(out, op.counts[0] * size_of(dtype));
    const int own = plan_.party_of(server_);
    if (server_ > 0) {
      message_queue_.send(own, plan_.party_of(0), MessageQueue::parcel, {in, result.size()});
      return message_queue_.receive(plan_.party_of(0), own, MessageQueue::parcel, result);
    }
    std::vector<double> total = decode({in, result.size()}, dtype);
    for (int peer = 1; peer < plan_.servers; ++peer) {
      message_queue_.receive(plan_.party_of(peer), own, MessageQueue::parcel, result);
      std::ranges::transform(total, decode(result, dtype), total.begin(), std::plus());
    }
    std::ranges::copy(encode(total, dtype), out);
    for (int peer = 1; peer < plan_.servers; ++peer)
      message_queue_.send(own, plan_.party_of(peer), MessageQueue::parcel, result);
  }

  void finish() override {}

 private:
  const ServerPlan& plan_;
  int server_;
  MessageQueue& message_queue_;
};

}  // namespace

Shard::Shard(const ServerPlan& plan, int server, Backend& backend, MessageQueue& message_queue)
    : plan_(plan),
      server_(server),
      message_queue_(message_queue),
      trace_(plan.dtype == DType::f64 ? Precision::fp64 : Precision::fp32),
      peers_(std::make_unique<Peers>(single_process_, plan, server, message_queue)) {
  Variables& variables = trace_.variables;
  std::vector<Variable> unit_rows;
  const std::vector<ServerPlan::Block> blocks = plan.blocks_of(server);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto& [name, elements, row, is_norm] = plan.parameters[i];
    const auto count = static_cast<int64_t>(blocks[i].bytes / size_of(plan.dtype));
    Variable block = variables.declare(name, {plan.dtype, {count}}, Region::parameters);
    variables.mirror(block, Region::gradients, "gradient.");
    if (is_norm) {  // which is how ParameterGroups knows one
      variables.declare_if(false, name.substr(0, name.rfind('.')) + ".running_mean", {},
                           Region::statistics);
    }
    if (row == 0 || count == 0) continue;
    block.type.shape = {count / row, row};
    unit_rows.push_back(block);
  }
  OptimizerSlice slice = all_parameters(trace_, plan.optimizer);
  slice.over_slices = [](Tensor own) {
    const op::Collective sum{op::Collective::all_reduce, "gradient norms", {own.type().elements()}};
    return own.graph->add(sum, {own}, {own.type()}).front();
  };
  parts_ = {slice.weights, slice.velocity, slice.second_moment};
  gradient_ = slice.gradient;
  if (plan.clients > 1 && !plan.is_asynchronous) {
    arrival_ = variables.declare(" arrival", gradient_.type, Region::exchange);
    adding_.update(op::Binary{op::Binary::add}, {adding_.read(gradient_), adding_.read(arrival_)},
                   {gradient_});
  }
  trace_update(slice, unit_rows);

  store_ = std::make_unique<Store>(backend, variables);
  add_ = std::make_unique<Program>(backend, adding_);
  update_ = std::make_unique<Program>(backend, trace_.graph, peers_.get());
  add_->bind(*store_);
  update_->bind(*store_);
}

void Shard::trace_update(const OptimizerSlice& slice, const std::vector<Variable>& unit_rows) {
  Graph& graph = trace_.graph;
  const auto scheduled = [&](const std::string& name, Schedule schedule) {
    return graph.read(*scheduled_.emplace_back(&scalar(name), std::move(schedule)).first);
  };
  const Update update(plan_.optimizer, trace_.variables, slice, graph);
  const Tensor norm = update.gradient_norm();
  const Tensor commit = is_finite(norm + graph.read(scalar("poison")));
  update.append(norm, graph.read(scalar("rate")), commit, scheduled);
  keep_unit_rows(unit_rows, commit);
  graph.emit(scalar("gradient_norm"), norm);
  graph.emit(scalar("commit"), commit);
}

// The names of parameters are the user's, and never begin with a space.
const Variable& Shard::scalar(const std::string& name) {
  return trace_.variables.declare(" " + name, {plan_.dtype, {}}, Region::exchange);
}

std::span<std::byte> Shard::memory(const Variable& variable) const {
  return {store_->address({variable.region, variable.offset}), variable.type.bytes()};
}

std::span<std::byte> Shard::part(size_t index) const { return memory(parts_.at(index)); }

void Shard::take_gradient(int client, bool is_first) {
  message_queue_.receive(client, plan_.party_of(server_), MessageQueue::parcel,
                         memory(is_first ? gradient_ : arrival_));
  if (!is_first) add_->run();
}

void Shard::update(int64_t index, bool is_finite, Applied& applied) {
  for (const auto& [variable, schedule] : scheduled_)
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
