#pragma once

#include <algorithm>
#include <functional>

#include <mpi.h>

#include "core/distributed/process_group.h"

/// Calls a function of MPI, and throws if it fails.
#define PASSL_MPI(function, ...) ::passl::mpi::check(function(__VA_ARGS__), #function)

namespace passl::mpi {

void check(int status, const char* call);

/// Waits for a request. MPI's own waits spin, and would take the core from the thread that is
/// computing, so this one sleeps. `meanwhile` is called between sleeps.
void wait_for(MPI_Request& request, const std::function<void()>& meanwhile = {});

/// Calls `use(start, count)` along bytes that may be too many for MPI's counts; once if none.
template <class Byte, class Use>
void in_pieces(std::span<Byte> bytes, const Use& use) {
  do {
    const size_t count = std::min(bytes.size(), size_t{1} << 30U);
    use(bytes.data(), static_cast<int>(count));
    bytes = bytes.subspan(count);
  } while (!bytes.empty());
}

/// A channel among some ranks, which no other thread's messages can mix with.
class Channel {
 public:
  /// Among those of `among` that give the same `group`.
  explicit Channel(MPI_Comm among = MPI_COMM_WORLD, int group = 0);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  MPI_Comm get() const { return communicator_; }

  /// Returns once all ranks have called it. Every collective is preceded by this one, which sleeps.
  void meet() const;

 private:
  MPI_Comm communicator_{};  // MPI_Finalize frees it
};

/// The ranks of a process group from join_process_group, or of one split from that.
MPI_Comm ranks_of(const ProcessGroup& process_group);

}  // namespace passl::mpi
