#include "train/parallel/server/client.h"

#include <algorithm>

namespace passl {

ParameterClient::ParameterClient(ServerPlan plan, int client, MessageQueue& message_queue,
                                 ProcessGroup* process_group)
    : plan_(std::move(plan)),
      client_(client),
      message_queue_(message_queue),
      process_group_(process_group) {
  for (int server = 0; server < plan_.servers; ++server) {
    const ServerPlan::Block last = blocks_.emplace_back(plan_.blocks_of(server)).back();
    parcels_.emplace_back(std::max(kAlignment, last.in_shard + aligned(last.bytes)));
  }
}

void ParameterClient::assign(State state, int64_t clock) {
  const auto wait = ask({ServerRequest::assign, client_, state.size(), clock_ = clock});
  for (int server = 0; server < plan_.servers; ++server) {
    for (const std::span<std::byte> part : state) send(server, part);
  }
  hear({});
}

ParameterClient::Receipt ParameterClient::pull(State state) {
  const auto wait = ask({ServerRequest::pull, client_, state.size()});
  return hear(state);
}

ParameterClient::Receipt ParameterClient::push(std::span<const std::byte> gradient, State state,
                                               double loss, bool is_finite) {
  const auto wait = ask({ServerRequest::push, client_, state.size(), clock_, loss, is_finite});
  for (int server = 0; server < plan_.servers; ++server) send(server, gradient);
  return hear(state);
}

ParameterClient::Receipt ParameterClient::finish(State state) {
  const auto wait = ask({ServerRequest::finish, client_, state.size()});
  return hear(state);
}

std::shared_ptr<void> ParameterClient::ask(ServerRequest request) {
  std::shared_ptr<void> wait;
  if (process_group_ != nullptr) {
    process_group_->set_step(clock_ + 1);
    wait = process_group_->waiting("the exchange with the parameter server");
  }
  message_queue_.send(client_, plan_.party_of(0), MessageQueue::note, bytes_of(request));
  return wait;
}

void ParameterClient::send(int server, std::span<const std::byte> flat) {
  std::vector<std::byte>& parcel = parcels_[server];
  for (const auto& [in_model, in_shard, bytes] : blocks_[server])
    std::ranges::copy(flat.subspan(in_model, bytes), parcel.data() + in_shard);
  message_queue_.send(client_, plan_.party_of(server), MessageQueue::parcel, parcel);
}

ParameterClient::Receipt ParameterClient::hear(State state) {
  Receipt receipt;
  message_queue_.receive(plan_.party_of(0), client_, MessageQueue::note,
                         bytes_of<ServerReply>(receipt));
  receipt.updates.resize(receipt.news);
  if (receipt.news > 0) {
    message_queue_.receive(plan_.party_of(0), client_, MessageQueue::parcel,
                           std::as_writable_bytes(std::span(receipt.updates)));
  }
  for (int server = 0; server < plan_.servers; ++server) {
    std::vector<std::byte>& parcel = parcels_[server];
    for (const std::span<std::byte> part : state) {
      message_queue_.receive(plan_.party_of(server), client_, MessageQueue::parcel, parcel);
      for (const auto& [in_model, in_shard, bytes] : blocks_[server])
        std::copy_n(parcel.data() + in_shard, bytes, part.data() + in_model);
    }
  }
  if (!state.empty()) clock_ = receipt.clock;
  return receipt;
}

}  // namespace passl
