// A MessageQueue whose endpoints live on MPI ranks. A rank may have several, so the tag of a
// message tells them apart.

#include <atomic>

#include "backends/mpi/calls.h"
#include "backends/ranks.h"
#include "core/support/error.h"

namespace passl {
namespace {

class MpiMessageQueue final : public MessageQueue {
 public:
  MpiMessageQueue(ProcessGroup& process_group, std::vector<int> ranks)
      : channel_(mpi::ranks_of(process_group)),
        ranks_(std::move(ranks)),
        local_indices_(ranks_.size()) {
    std::vector<int> taken(process_group.size());
    for (size_t endpoint = 0; endpoint < ranks_.size(); ++endpoint)
      local_indices_[endpoint] = taken[ranks_[endpoint]]++;
    most_per_rank_ = std::ranges::max(taken);
  }

  // A data message is preceded by an empty one. Both ends sleep until that has been matched, and
  // spin only while they copy.
  void send(int from, int to, Kind kind, std::span<const std::byte> bytes) override {
    MPI_Request request{};
    const bool is_control = kind == control;
    PASSL_MPI(MPI_Issend, bytes.data(), is_control ? static_cast<int>(bytes.size()) : 0, MPI_BYTE,
              ranks_[to], tag(from, to, kind), channel_.get(), &request);
    wait_for(request);
    if (is_control) return;
    mpi::in_pieces(bytes, [&](const std::byte* piece, int count) {
      PASSL_MPI(MPI_Send, piece, count, MPI_BYTE, ranks_[to], tag(from, to, kind), channel_.get());
    });
  }

  void receive(int from, int to, Kind kind, std::span<std::byte> bytes) override {
    MPI_Request request{};
    const bool is_control = kind == control;
    PASSL_MPI(MPI_Irecv, bytes.data(), is_control ? static_cast<int>(bytes.size()) : 0, MPI_BYTE,
              from == kAnyEndpoint ? MPI_ANY_SOURCE : ranks_[from], tag(from, to, kind),
              channel_.get(), &request);
    wait_for(request);
    if (is_control) return;
    mpi::in_pieces(bytes, [&](std::byte* piece, int count) {
      PASSL_MPI(MPI_Recv, piece, count, MPI_BYTE, ranks_[from], tag(from, to, kind), channel_.get(),
                MPI_STATUS_IGNORE);
    });
  }

  void close() override { is_closed_ = true; }

 private:
  /// The tag of a control message leaves out the sender, so that it can be received from any
  /// endpoint.
  int tag(int from, int to, Kind kind) const {
    return local_indices_[to] * (most_per_rank_ + 1) +
           (kind == control ? most_per_rank_ : local_indices_[from]);
  }

  void wait_for(MPI_Request& request) const {
    mpi::wait_for(request, [&] {
      if (!is_closed_) return;
      MPI_Cancel(&request);
      MPI_Request_free(&request);
      throw MessageQueueClosed();
    });
  }

  mpi::Channel channel_;
  std::vector<int> ranks_;          // each endpoint's rank
  std::vector<int> local_indices_;  // each endpoint's index among those of its rank
  int most_per_rank_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace

std::unique_ptr<MessageQueue> make_mpi_message_queue(ProcessGroup& process_group,
                                                     std::vector<int> ranks) {
  return std::make_unique<MpiMessageQueue>(process_group, std::move(ranks));
}

}  // namespace passl
