#include "backends/mpi/liveness_probe.h"

#include <algorithm>
#include <thread>

#include "backends/mpi/running_time.h"

namespace passl::mpi {
namespace {

/// Messages are empty, and their tag is either this one or a Status. MPI's errors are ignored,
/// because ranks may be dead when this runs, and their silence is what it looks for.
constexpr int kQuery = 100;

}  // namespace

void LivenessProbe::send(int rank, int tag) const {
  MPI_Request request{};
  if (MPI_Isend(nullptr, 0, MPI_BYTE, rank, tag, channel_.get(), &request) == MPI_SUCCESS) {
    MPI_Request_free(&request);
  }
}

void LivenessProbe::respond(Status own) {
  // An MPI_Iprobe that finds nothing may itself have received a message, so it must find nothing
  // twice.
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
    if (message.MPI_TAG == kQuery) {
      send(message.MPI_SOURCE, own);
    } else {
      statuses_.at(message.MPI_SOURCE) = static_cast<Status>(message.MPI_TAG);
    }
  }
}

std::vector<LivenessProbe::Status> LivenessProbe::poll(Status own, double seconds) {
  std::ranges::fill(statuses_, silent);
  statuses_[rank_] = own;
  for (int rank = 0; rank < std::ssize(statuses_); ++rank) {
    if (rank != rank_) send(rank, kQuery);
  }
  for (RunningTime watch; watch.seconds() < seconds && std::ranges::count(statuses_, silent) > 0;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    respond(own);
  }
  return statuses_;
}

}  // namespace passl::mpi
