#pragma once

// Timeouts and failure detection for a job of several ranks.

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "backends/mpi/liveness_probe.h"
#include "backends/mpi/running_time.h"
#include "backends/ranks.h"

namespace passl::mpi {

/// A thread that ends the job if this rank waits too long for the others, or if a FailureCheck
/// reports a failure. Because of it, every other wait can be a plain blocking call.
class Watchdog {
 public:
  Watchdog(int rank, int size, ProcessGroupHooks hooks);

  std::shared_ptr<void> waiting(std::string_view purpose);
  std::shared_ptr<void> watch(const ProcessGroup::FailureCheck& failure_check);
  [[noreturn]] void end_job(const std::string& reason);

  std::atomic<double> timeout{600};  // seconds
  std::atomic<int64_t> step{0};

 private:
  struct Wait {
    std::string purpose;
    RunningTime since;  // the monitor reads it at each tick
  };

  /// Adds an item to a list, and returns a token whose destruction removes it again.
  template <class T>
  std::shared_ptr<void> enter(std::list<T>& list, T item);
  void monitor(const std::stop_token& stop);
  std::string problem();
  std::string location() const;

  int rank_;
  ProcessGroupHooks hooks_;
  LivenessProbe probe_;
  std::mutex mutex_;
  std::condition_variable_any pause_;
  std::list<Wait> waits_;
  std::string last_purpose_;
  std::list<ProcessGroup::FailureCheck> failure_checks_;
  std::jthread thread_;  // last, so that it stops before the rest is destroyed
};

}  // namespace passl::mpi
