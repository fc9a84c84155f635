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

/// The requests that are served as one: every client's push, or a single request.
using Round = std::vector<ServerRequest>;

/// What one server does with its shard. All come to the same verdicts, and the first reports them.
class Desk {
 public:
  Desk(const ServerPlan& plan, int server, Shard& shard, MessageQueue& message_queue)
      : plan_(plan),
        server_(server),
        own_(plan.party_of(server)),
        shard_(shard),
        message_queue_(message_queue),
        news_(plan.clients + 1) {}

  [[noreturn]] void run() {
    for (;;) handle(server_ == 0 ? lead() : follow());
  }

 private:
  bool waits_for_all(const ServerRequest& request) const {
    return request.kind == ServerRequest::push && !plan_.is_asynchronous;
  }

  /// Nothing is served before the weights have been assigned.
  Round next_round() {
    const auto is_ready = [&](const ServerRequest& request) {
      return is_filled_ ? !waits_for_all(request) : request.kind == ServerRequest::assign;
    };
    for (;;) {
      if (const auto ready = std::ranges::find_if(pending_, is_ready); ready != pending_.end()) {
        Round round{*ready};
        pending_.erase(ready);
        return round;
      }
      if (is_filled_ && std::ssize(pending_) == plan_.clients) {
        std::ranges::sort(pending_, {}, &ServerRequest::client);  // so that the sum repeats
        return std::exchange(pending_, {});
      }
      message_queue_.receive(MessageQueue::kAnyone, own_, MessageQueue::note,
                             bytes_of(pending_.emplace_back()));
    }
  }

  Round lead() {
    Round round = next_round();
    for (int peer = 1; peer < plan_.servers; ++peer) {
      for (ServerRequest& request : round)
        message_queue_.send(own_, plan_.party_of(peer), MessageQueue::note, bytes_of(request));
    }
    return round;
  }

  Round follow() {
    Round round;
    while (round.empty() || (waits_for_all(round[0]) && std::ssize(round) < plan_.clients))
      message_queue_.receive(plan_.party_of(0), own_, MessageQueue::note,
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
        message_queue_.receive(first.client, own_, MessageQueue::parcel, shard_.part(part));
      clock_ = first.clock;
      is_filled_ = true;
    }
    for (const ServerRequest& request : round) reply(request, was_applied);
  }

  bool apply(const Round& round) {
    for (const ServerRequest& request : round)
      shard_.take_gradient(request.client, &request == round.data());
    if (is_finished()) return false;
    Applied applied{clock_ + 1, round[0].loss};
    applied.staleness = plan_.is_asynchronous ? clock_ - round[0].clock : 0;
    if (applied.staleness > plan_.max_staleness) {
      ++dropped_;
      return false;
    }
    applied.dropped = dropped_;
    shard_.update(clock_++, std::ranges::all_of(round, &ServerRequest::is_finite), applied);
    for (int client = 0; server_ == 0 && client < plan_.clients; ++client) {
      if (plan_.tells_all || round.size() > 1 || client == round[0].client)
        news_[client].push_back(applied);
    }
    return true;
  }

  void reply(const ServerRequest& request, bool was_applied) {
    if (server_ == 0) {
      const std::vector<Applied> news = std::exchange(news_[request.client], {});
      ServerReply answer{clock_, dropped_, news.size(), was_applied};
      message_queue_.send(own_, request.client, MessageQueue::note, bytes_of(answer));
      if (!news.empty())
        message_queue_.send(own_, request.client, MessageQueue::parcel,
                            std::as_bytes(std::span(news)));
    }
    if (request.kind == ServerRequest::assign) return;
    for (size_t part = 0; part < request.parts; ++part)
      message_queue_.send(own_, request.client, MessageQueue::parcel, shard_.part(part));
  }

  bool is_finished() const { return is_finished_ || clock_ >= plan_.end_step; }

  const ServerPlan& plan_;
  int server_;
  int own_;
  Shard& shard_;
  MessageQueue& message_queue_;
  Round pending_;
  std::vector<std::vector<Applied>> news_;  // by client
  int64_t clock_ = 0;
  int64_t dropped_ = 0;
  bool is_filled_ = false;
  bool is_finished_ = false;
};

}  // namespace

ParameterServer::ParameterServer(ServerPlan plan, const std::vector<int>& servers, Backend& backend,
                                 MessageQueue& message_queue,
                                 std::function<void(const std::string&)> on_failure)
    : plan_(std::move(plan)), message_queue_(message_queue), on_failure_(std::move(on_failure)) {
  for (const int server : servers)
    shards_.emplace_back(server, std::make_unique<Shard>(plan_, server, backend, message_queue));
}

ParameterServer::~ParameterServer() { stop(); }

void ParameterServer::start() {
  const std::lock_guard lock(mutex_);
  if (is_stopped_ || !threads_.empty()) return;
  for (const auto& entry : shards_)
    threads_.emplace_back([this, &entry] { serve(entry.first, *entry.second); });
}

void ParameterServer::serve(int server, Shard& shard) {
  try {
    Desk(plan_, server, shard, message_queue_).run();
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

bool ParameterServer::wait(double seconds) {
  for (const Stopwatch watch;; Interruption::check()) {
    std::unique_lock lock(mutex_);
    const std::chrono::duration<double> nap(std::min(seconds - watch.seconds(), 0.1));
    if (seconds > 0) changed_.wait_for(lock, nap, [&] { return is_stopped_; });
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
