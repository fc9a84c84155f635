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
    const ServerPlan::Chunk last = chunks_.emplace_back(plan_.chunks_of(server)).back();
    buffers_.emplace_back(std::max(kAlignment, last.shard_offset + aligned(last.bytes)));
  }
}

void ParameterClient::assign(State state, int64_t clock) {
  clock_ = clock;
  const auto wait = send_request(
      {.kind = ServerRequest::assign, .client = client_, .parts = state.size(), .clock = clock});
  for (int server = 0; server < plan_.servers; ++server) {
    for (const std::span<std::byte> part : state) send_chunks(server, part);
  }
  receive_response({});
}

ServerResponse ParameterClient::pull(State state) {
  const auto wait =
      send_request({.kind = ServerRequest::pull, .client = client_, .parts = state.size()});
  return receive_response(state);
}

ServerResponse ParameterClient::push(std::span<const std::byte> gradient, State state, double loss,
                                     bool is_finite) {
  const auto wait = send_request({.kind = ServerRequest::push,
                                  .client = client_,
                                  .parts = state.size(),
                                  .clock = clock_,
                                  .loss = loss,
                                  .is_finite = is_finite});
  for (int server = 0; server < plan_.servers; ++server) send_chunks(server, gradient);
  return receive_response(state);
}

ServerResponse ParameterClient::finish(State state) {
  const auto wait =
      send_request({.kind = ServerRequest::finish, .client = client_, .parts = state.size()});
  return receive_response(state);
}

std::shared_ptr<void> ParameterClient::send_request(ServerRequest request) {
  std::shared_ptr<void> wait;
  if (process_group_ != nullptr) {
    process_group_->set_step(clock_ + 1);
    wait = process_group_->waiting("the exchange with the parameter server");
  }
  message_queue_.send(client_, plan_.endpoint_of(0), MessageQueue::control, bytes_of(request));
  return wait;
}

void ParameterClient::send_chunks(int server, std::span<const std::byte> flat) {
  std::vector<std::byte>& buffer = buffers_[server];
  for (const auto& [model_offset, shard_offset, bytes] : chunks_[server])
    std::ranges::copy(flat.subspan(model_offset, bytes), buffer.data() + shard_offset);
  message_queue_.send(client_, plan_.endpoint_of(server), MessageQueue::data, buffer);
}

ServerResponse ParameterClient::receive_response(State state) {
  ServerResponse response;
  message_queue_.receive(plan_.endpoint_of(0), client_, MessageQueue::control,
                         bytes_of<ServerReply>(response));
  response.updates.resize(response.update_count);
  if (response.update_count > 0) {
    message_queue_.receive(plan_.endpoint_of(0), client_, MessageQueue::data,
                           std::as_writable_bytes(std::span(response.updates)));
  }
  for (int server = 0; server < plan_.servers; ++server) {
    std::vector<std::byte>& buffer = buffers_[server];
    for (const std::span<std::byte> part : state) {
      message_queue_.receive(plan_.endpoint_of(server), client_, MessageQueue::data, buffer);
      for (const auto& [model_offset, shard_offset, bytes] : chunks_[server])
        std::copy_n(buffer.data() + shard_offset, bytes, part.data() + model_offset);
    }
  }
  if (!state.empty()) clock_ = response.clock;
  return response;
}

}  // namespace passl
