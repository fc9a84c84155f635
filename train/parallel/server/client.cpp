#include "train/parallel/server/client.h"

#include <algorithm>

namespace passl {

ParameterClient::ParameterClient(ServerPlan plan, int client, Post& post, Team* team)
    : plan_(std::move(plan)), client_(client), post_(post), team_(team) {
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
  if (team_ != nullptr) {
    team_->set_step(clock_ + 1);
    wait = team_->waiting("the exchange with the parameter server");
  }
  post_.send(client_, plan_.party_of(0), Post::note, bytes_of(request));
  return wait;
}

void ParameterClient::send(int server, std::span<const std::byte> flat) {
  std::vector<std::byte>& parcel = parcels_[server];
  for (const auto& [in_model, in_shard, bytes] : blocks_[server])
    std::ranges::copy(flat.subspan(in_model, bytes), parcel.data() + in_shard);
  post_.send(client_, plan_.party_of(server), Post::parcel, parcel);
}

ParameterClient::Receipt ParameterClient::hear(State state) {
  Receipt receipt;
  post_.receive(plan_.party_of(0), client_, Post::note, bytes_of<ServerReply>(receipt));
  receipt.updates.resize(receipt.news);
  if (receipt.news > 0) {
    post_.receive(plan_.party_of(0), client_, Post::parcel,
                  std::as_writable_bytes(std::span(receipt.updates)));
  }
  for (int server = 0; server < plan_.servers; ++server) {
    std::vector<std::byte>& parcel = parcels_[server];
    for (const std::span<std::byte> part : state) {
      post_.receive(plan_.party_of(server), client_, Post::parcel, parcel);
      for (const auto& [in_model, in_shard, bytes] : blocks_[server])
        std::copy_n(parcel.data() + in_shard, bytes, part.data() + in_model);
    }
  }
  if (!state.empty()) clock_ = receipt.clock;
  return receipt;
}

}  // namespace passl
