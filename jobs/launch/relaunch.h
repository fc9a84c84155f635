#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/distributed/process_group.h"

/// Makes a command run as several ranks: joining those that a launcher has started, or starting
/// them for --nproc.
namespace passl {

/// What a job does when it gets a signal to stop.
enum class OnSignal : uint8_t { terminate, save_and_stop };

/// Joins the launcher's other processes, if there are any. From then on only rank 0 prints, and the
/// ranks of a node share out its cores. With `save_and_stop`, a signal to one of several ranks no
/// longer ends its process, and only sets the flag that StopSignals reads.
std::unique_ptr<ProcessGroup> join_ranks(OnSignal on_signal = OnSignal::save_and_stop);

struct Relaunched {
  int status = 0;
  std::string output{};        // rank 0's standard output
  bool stopped_early = false;  // a signal ended the ranks before they had begun
};

/// Runs this program again under mpirun, as `ranks` processes on this machine, and waits for them.
/// A signal to stop is passed on as SIGUSR1, and mpirun is kept from getting any other, after which
/// it would leave the ranks no time to save.
Relaunched relaunch(int64_t ranks, const std::vector<std::string>& arguments);

}  // namespace passl
