#pragma once

// Thin wrappers around MPI, for error checking, waits that sleep, and private communicators.

#include <algorithm>
#include <functional>

#include <mpi.h>

#include "core/distributed/process_group.h"

/// Calls a function of MPI, and throws if it fails.
#define PASSL_MPI(function, ...) ::passl::mpi::check(function(__VA_ARGS__), #function)

namespace passl::mpi {

void check(int status, const char* call);

/// Waits for a request, and sleeps between polls. MPI's own waits spin, which would take a core
/// from a thread that is computing. `meanwhile` is called before each sleep.
void wait_for(MPI_Request& request, const std::function<void()>& meanwhile = {});

/// Calls `use(start, count)` on consecutive pieces of `bytes`, each short enough for MPI's int
/// counts. An empty span gets one call.
template <class Byte, class Use>
void in_pieces(std::span<Byte> bytes, const Use& use) {
  do {
    const size_t count = std::min(bytes.size(), size_t{1} << 30U);
    use(bytes.data(), static_cast<int>(count));
    bytes = bytes.subspan(count);
  } while (!bytes.empty());
}

/// An MPI communicator of its own among some ranks, so that its messages cannot mix with those of
/// other threads.
class Channel {
 public:
  /// Joins the ranks of `among` that pass the same `group`.
  explicit Channel(MPI_Comm among = MPI_COMM_WORLD, int group = 0);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  MPI_Comm get() const { return communicator_; }

  /// Returns once all ranks have called it, and sleeps until then. It precedes each blocking
  /// collective, so that ranks spin only once all are present.
  void barrier() const;

 private:
  MPI_Comm communicator_{};  // MPI_Finalize frees it
};

/// Returns the MPI communicator of a process group that came from join_process_group, or was split
/// from one.
MPI_Comm ranks_of(const ProcessGroup& process_group);

}  // namespace passl::mpi
