#include "backends/mpi/roll_call.h"

#include <algorithm>
#include <thread>

#include "core/support/stopwatch.h"

namespace passl::mpi {
namespace {

/// A message is only its tag: this one, or an Answer. Failures are ignored, since this runs when
/// ranks may be gone, and their silence is the finding.
constexpr int kCall = 100;

}  // namespace

void RollCall::send(int rank, int tag) const {
  MPI_Request request{};
  if (MPI_Isend(nullptr, 0, MPI_BYTE, rank, tag, channel_.get(), &request) == MPI_SUCCESS) {
    MPI_Request_free(&request);
  }
}

void RollCall::listen(Answer own) {
  // A probe that finds nothing may have just fetched something, so two must come up empty.
  for (int misses = 0; misses < 2;) {
    int found = 0;
    MPI_Status message{};
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, channel_.get(), &found, &message);
    if (found == 0) {
      ++misses;
      continue;
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, message.MPI_SOURCE, message.MPI_TAG, channel_.get(),
             MPI_STATUS_IGNORE);
    if (message.MPI_TAG == kCall) {
      send(message.MPI_SOURCE, own);
    } else {
      answers_.at(message.MPI_SOURCE) = static_cast<Answer>(message.MPI_TAG);
    }
  }
}

std::vector<RollCall::Answer> RollCall::call(Answer own, double patience) {
  std::ranges::fill(answers_, silent);
  answers_[rank_] = own;
  for (int rank = 0; rank < std::ssize(answers_); ++rank) {
    if (rank != rank_) send(rank, kCall);
  }
  for (const Stopwatch watch;
       watch.seconds() < patience && std::ranges::count(answers_, silent) > 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    listen(own);
  }
  return answers_;
}

}  // namespace passl::mpi
