#include "train/parallel/server/server.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "core/support/interruption.h"
#include "core/support/stopwatch.h"
#include "train/parallel/server/shard.h"

namespace passl {
namespace {

/// The requests that are served together: every client's synchronous push, or else a single
/// request.
using Round = std::vector<ServerRequest>;

/// The loop of one server. The first server chooses the order of the rounds, and forwards them to
/// the others. All then make the same decisions, and the first reports those to the clients.
class RequestHandler {
 public:
  RequestHandler(const ServerPlan& plan, int server, ServerShard& shard,
                 MessageQueue& message_queue)
      : plan_(plan),
        server_(server),
        endpoint_(plan.endpoint_of(server)),
        shard_(shard),
        message_queue_(message_queue),
        unreported_(plan.clients + 1) {}

  [[noreturn]] void run() {
    for (;;) handle(server_ == 0 ? choose_round() : receive_round());
  }

 private:
  bool waits_for_all(const ServerRequest& request) const {
    return request.kind == ServerRequest::push && !plan_.is_asynchronous;
  }

  /// Receives requests until a round is complete. Nothing is served before the state is assigned.
  Round next_round() {
    const auto is_ready = [&](const ServerRequest& request) {
      return has_state_ ? !waits_for_all(request) : request.kind == ServerRequest::assign;
    };
    for (;;) {
      if (const auto ready = std::ranges::find_if(pending_, is_ready); ready != pending_.end()) {
        Round round{*ready};
        pending_.erase(ready);
        return round;
      }
      if (has_state_ && std::ssize(pending_) == plan_.clients) {
        // Summing in the order of the clients makes the result the same in every run.
        std::ranges::sort(pending_, {}, &ServerRequest::client);
        return std::exchange(pending_, {});
      }
      message_queue_.receive(MessageQueue::kAnyEndpoint, endpoint_, MessageQueue::control,
                             bytes_of(pending_.emplace_back()));
    }
  }

  Round choose_round() {
    Round round = next_round();
    for (int peer = 1; peer < plan_.servers; ++peer) {
      for (ServerRequest& request : round)
        message_queue_.send(endpoint_, plan_.endpoint_of(peer), MessageQueue::control,
                            bytes_of(request));
    }
    return round;
  }

  Round receive_round() {
    Round round;
    while (round.empty() || (waits_for_all(round[0]) && std::ssize(round) < plan_.clients))
      message_queue_.receive(plan_.endpoint_of(0), endpoint_, MessageQueue::control,
                             bytes_of(round.emplace_back()));
    return round;
  }

  void handle(const Round& round) {
    const ServerRequest& first = round.front();
    bool was_applied = false;
    if (first.kind == ServerRequest::push) was_applied = apply(round);
    if (first.kind == ServerRequest::finish) is_finished_ = true;
    if (first.kind == ServerRequest::assign) {
      for (size_t part = 0; part < first.parts; ++part)
        message_queue_.receive(first.client, endpoint_, MessageQueue::data, shard_.part(part));
      clock_ = first.clock;
      has_state_ = true;
    }
    for (const ServerRequest& request : round) reply(request, was_applied);
  }

  /// Returns whether the round's gradients made an update. They are received even if they do not.
  bool apply(const Round& round) {
    shard_.receive_gradient(round[0].client);
    for (size_t i = 1; i < round.size(); ++i) shard_.add_gradient(round[i].client);
    if (is_finished()) return false;
    AppliedUpdate applied{.step = clock_ + 1, .loss = round[0].loss};
    applied.staleness = plan_.is_asynchronous ? clock_ - round[0].clock : 0;
    if (applied.staleness > plan_.max_staleness) {
      ++dropped_;
      return false;
    }
    applied.dropped = dropped_;
    shard_.update(clock_++, std::ranges::all_of(round, &ServerRequest::is_finite), applied);
    for (int client = 0; server_ == 0 && client < plan_.clients; ++client) {
      if (plan_.broadcasts_updates || round.size() > 1 || client == round[0].client)
        unreported_[client].push_back(applied);
    }
    return true;
  }

  void reply(const ServerRequest& request, bool was_applied) {
    if (server_ == 0) {
      const std::vector<AppliedUpdate> updates = std::exchange(unreported_[request.client], {});
      ServerReply header{.clock = clock_,
                         .dropped = dropped_,
                         .update_count = updates.size(),
                         .was_applied = was_applied};
      message_queue_.send(endpoint_, request.client, MessageQueue::control, bytes_of(header));
      if (!updates.empty())
        message_queue_.send(endpoint_, request.client, MessageQueue::data,
                            std::as_bytes(std::span(updates)));
    }
    if (request.kind == ServerRequest::assign) return;
    for (size_t part = 0; part < request.parts; ++part)
      message_queue_.send(endpoint_, request.client, MessageQueue::data, shard_.part(part));
  }

  bool is_finished() const { return is_finished_ || clock_ >= plan_.end_step; }

  const ServerPlan& plan_;
  int server_;
  int endpoint_;
  ServerShard& shard_;
  MessageQueue& message_queue_;
  Round pending_;
  /// For each client, the updates that its next reply will tell it of.
  std::vector<std::vector<AppliedUpdate>> unreported_;
  int64_t clock_ = 0;
  int64_t dropped_ = 0;
  bool has_state_ = false;
  bool is_finished_ = false;
};

}  // namespace

ParameterServer::ParameterServer(ServerPlan plan, const std::vector<int>& servers, Backend& backend,
                                 MessageQueue& message_queue,
                                 std::function<void(const std::string&)> on_failure)
    : plan_(std::move(plan)), message_queue_(message_queue), on_failure_(std::move(on_failure)) {
  for (const int server : servers)
    shards_.emplace_back(server,
                         std::make_unique<ServerShard>(plan_, server, backend, message_queue));
}

ParameterServer::~ParameterServer() { stop(); }

void ParameterServer::start() {
  const std::lock_guard lock(mutex_);
  if (is_stopped_ || !threads_.empty()) return;
  for (const auto& entry : shards_)
    threads_.emplace_back([this, &entry] { serve(entry.first, *entry.second); });
}

void ParameterServer::serve(int server, ServerShard& shard) {
  try {
    RequestHandler(plan_, server, shard, message_queue_).run();
  } catch (const MessageQueueClosed&) {
    stop();
  } catch (const std::exception& error) {
    if (on_failure_) on_failure_(error.what());
    {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    stop();
  }
}

// The wait is cut into short pieces so that an interruption, such as Ctrl-C, can end it.
bool ParameterServer::wait(double seconds) {
  for (const Stopwatch watch;; Interruption::check()) {
    std::unique_lock lock(mutex_);
    const std::chrono::duration<double> interval(std::min(seconds - watch.seconds(), 0.1));
    if (seconds > 0) changed_.wait_for(lock, interval, [&] { return is_stopped_; });
    if (failure_) std::rethrow_exception(failure_);
    if (is_stopped_ || watch.seconds() >= seconds) return is_stopped_;
  }
}

void ParameterServer::stop() {
  message_queue_.close();
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

}  // namespace passl
