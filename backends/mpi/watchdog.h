#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "backends/mpi/roll_call.h"
#include "backends/ranks.h"
#include "core/support/stopwatch.h"

namespace passl::mpi {

/// A thread that ends the job if this rank waits too long for the others. With it, every other wait
/// can be a plain blocking call.
class Watchdog {
 public:
  Watchdog(int rank, int size, ProcessGroupHooks hooks);

  std::shared_ptr<void> waiting(std::string_view purpose);
  std::shared_ptr<void> watch(const ProcessGroup::FailureCheck& hazard);
  [[noreturn]] void end_job(const std::string& reason);

  std::atomic<double> timeout{600};  // seconds
  std::atomic<int64_t> step{0};

 private:
  struct Wait {
    std::string purpose;
    Stopwatch since;
  };

  template <class T>
  std::shared_ptr<void> enter(std::list<T>& list, T item);
  void patrol(const std::stop_token& stop);
  std::string problem();
  std::string whereabouts() const;

  int rank_;
  ProcessGroupHooks hooks_;
  RollCall roll_call_;
  std::mutex mutex_;
  std::condition_variable_any pause_;
  std::list<Wait> waits_;
  std::string last_purpose_;
  std::list<ProcessGroup::FailureCheck> hazards_;
  std::jthread thread_;  // last, so that it stops before the rest is destroyed
};

}  // namespace passl::mpi
