#include <atomic>

#include "backends/mpi/calls.h"
#include "backends/ranks.h"
#include "core/support/error.h"

namespace passl {
namespace {

class MpiMessageQueue final : public MessageQueue {
 public:
  MpiMessageQueue(ProcessGroup& process_group, std::vector<int> ranks)
      : channel_(mpi::ranks_of(process_group)), ranks_(std::move(ranks)), seats_(ranks_.size()) {
    std::vector<int> taken(process_group.size());
    for (size_t party = 0; party < ranks_.size(); ++party) seats_[party] = taken[ranks_[party]]++;
    most_seats_ = std::ranges::max(taken);
  }

  // An empty message goes first, so that both ends sleep until the other is there, and spin only
  // while they copy.
  void send(int from, int to, Kind kind, std::span<const std::byte> bytes) override {
    MPI_Request request{};
    const bool is_note = kind == note;
    PASSL_MPI(MPI_Issend, bytes.data(), is_note ? static_cast<int>(bytes.size()) : 0, MPI_BYTE,
              ranks_[to], tag(from, to, kind), channel_.get(), &request);
    wait_for(request);
    if (is_note) return;
    mpi::in_pieces(bytes, [&](const std::byte* piece, int count) {
      PASSL_MPI(MPI_Send, piece, count, MPI_BYTE, ranks_[to], tag(from, to, kind), channel_.get());
    });
  }

  void receive(int from, int to, Kind kind, std::span<std::byte> bytes) override {
    MPI_Request request{};
    const bool is_note = kind == note;
    PASSL_MPI(MPI_Irecv, bytes.data(), is_note ? static_cast<int>(bytes.size()) : 0, MPI_BYTE,
              from == kAnyEndpoint ? MPI_ANY_SOURCE : ranks_[from], tag(from, to, kind), channel_.get(),
              &request);
    wait_for(request);
    if (is_note) return;
    mpi::in_pieces(bytes, [&](std::byte* piece, int count) {
      PASSL_MPI(MPI_Recv, piece, count, MPI_BYTE, ranks_[from], tag(from, to, kind), channel_.get(),
                MPI_STATUS_IGNORE);
    });
  }

  void close() override { is_closed_ = true; }

 private:
  int tag(int from, int to, Kind kind) const {
    return seats_[to] * (most_seats_ + 1) + (kind == note ? most_seats_ : seats_[from]);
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
  std::vector<int> ranks_;  // by party
  std::vector<int> seats_;  // by party: which of its rank's it is
  int most_seats_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace

std::unique_ptr<MessageQueue> make_mpi_post(ProcessGroup& process_group, std::vector<int> ranks) {
  return std::make_unique<MpiMessageQueue>(process_group, std::move(ranks));
}

}  // namespace passl
