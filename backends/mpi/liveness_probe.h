#pragma once

// Messages with which one rank's watchdog asks the others what they are doing.

#include <cstdint>
#include <vector>

#include "backends/mpi/calls.h"

namespace passl::mpi {

/// Finds out which ranks are holding the others up. Only one thread may use it.
class LivenessProbe {
 public:
  /// A rank is `silent` if it did not reply, `waiting` if it is waiting for other ranks, and
  /// otherwise `busy`.
  enum Status : uint8_t { silent, busy, waiting };

  LivenessProbe(int rank, int size) : rank_(rank), statuses_(size) {}

  /// Replies to the queries that have arrived, and records any replies to our own.
  void respond(Status own);
  /// Queries every other rank, and returns the status of all ranks after `seconds` at most.
  std::vector<Status> poll(Status own, double seconds);

 private:
  void send(int rank, int tag) const;

  Channel channel_;
  int rank_;
  std::vector<Status> statuses_;
};

}  // namespace passl::mpi
