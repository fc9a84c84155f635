#include "backends/mpi/watchdog.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl::mpi {
namespace {

using namespace std::chrono_literals;
using Statuses = std::vector<LivenessProbe::Status>;

constexpr double kProbeSeconds = 0.5;
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
constexpr double kProbeSecondsWhenStopped =
    0.15;  // SIGKILL follows SIGTERM by a quarter of a second
#else
constexpr double kProbeSecondsWhenStopped = kProbeSeconds;  // older launchers leave a whole second
#endif

/// Returns "; ranks 2, 5 <what>" for the ranks that have the `wanted` status, or an empty string if
/// none has.
std::string ranks_with(const Statuses& statuses, LivenessProbe::Status wanted,
                       std::string_view what) {
  constexpr size_t kMostNamed = 16;
  std::vector<std::string> ranks;
  for (size_t rank = 0; rank < statuses.size() && ranks.size() <= kMostNamed; ++rank) {
    if (statuses[rank] != wanted) continue;
    ranks.push_back(ranks.size() < kMostNamed ? std::to_string(rank) : "...");
  }
  if (ranks.empty()) return "";
  return fmt::format("; rank{} {} {}", ranks.size() > 1 ? "s" : "", join(ranks), what);
}

std::string silent_ranks(const Statuses& statuses) {
  return ranks_with(statuses, LivenessProbe::silent, "did not answer (dead, paused or cut off)");
}

}  // namespace

Watchdog::Watchdog(int rank, int size, ProcessGroupHooks hooks)
    : rank_(rank),
      hooks_(std::move(hooks)),
      probe_(rank, size),
      thread_([this](const std::stop_token& stop) { monitor(stop); }) {}

template <class T>
std::shared_ptr<void> Watchdog::enter(std::list<T>& list, T item) {
  const std::lock_guard lock(mutex_);
  return {nullptr, [this, &list, place = list.insert(list.end(), std::move(item))](void* /*none*/) {
            const std::lock_guard leaving(mutex_);
            list.erase(place);
          }};
}

std::shared_ptr<void> Watchdog::waiting(std::string_view purpose) {
  auto entry = enter(waits_, {std::string(purpose), {}});
  const std::lock_guard lock(mutex_);
  last_purpose_ = purpose;
  return entry;
}

std::shared_ptr<void> Watchdog::watch(const ProcessGroup::FailureCheck& failure_check) {
  return enter(failure_checks_, failure_check);
}

std::string Watchdog::location() const {
  return step > 0 ? fmt::format("rank {}, step {}", rank_, step.load())
                  : fmt::format("rank {}, before its first step", rank_);
}

void Watchdog::end_job(const std::string& reason) {
  hooks_.say(fmt::format("error: {}: {}", location(), reason));
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

std::string Watchdog::problem() {
  const std::lock_guard lock(mutex_);
  for (const ProcessGroup::FailureCheck& failure_check : failure_checks_) {
    if (std::string found = failure_check(); !found.empty()) return found;
  }
  return "";
}

void Watchdog::monitor(const std::stop_token& stop) {
  bool has_probed_after_stop = false;
  for (;;) {
    std::unique_lock lock(mutex_);
    pause_.wait_for(lock, stop, 25ms, [] { return false; });
    if (stop.stop_requested()) return;
    const bool is_waiting = !waits_.empty();
    const std::string purpose = is_waiting ? waits_.front().purpose : last_purpose_;
    double waited = 0;
    for (Wait& wait : waits_) waited = std::max(waited, wait.since.seconds());
    lock.unlock();

    const LivenessProbe::Status own = is_waiting ? LivenessProbe::waiting : LivenessProbe::busy;
    probe_.respond(own);
    if (const std::string found = problem(); !found.empty()) end_job(found);
    if (waited > timeout) {
      const Statuses statuses = probe_.poll(own, kProbeSeconds);
      // One report is enough, so the other ranks give the lowest waiting rank time to make it.
      if (std::ranges::find(statuses, LivenessProbe::waiting) - statuses.begin() < rank_) {
        for (RunningTime watch; watch.seconds() < 3; std::this_thread::sleep_for(20ms)) {
          probe_.respond(own);
        }
      }
      end_job(fmt::format(
          "waited more than {} s in {}{}{}. If that is only slow, raise parallel.timeout_s. "
          "--resume continues from the last checkpoint.",
          timeout.load(), purpose, silent_ranks(statuses),
          ranks_with(statuses, LivenessProbe::busy, "had not reached it")));
    }
    // After a stop signal, ranks 0 and 1 both look for dead ranks, in case one of those two is the
    // one that died.
    if (rank_ < 2 && hooks_.was_told_to_stop() && !std::exchange(has_probed_after_stop, true)) {
      const Statuses statuses = probe_.poll(own, kProbeSecondsWhenStopped);
      const bool is_first = rank_ == 0 || statuses[0] == LivenessProbe::silent;
      if (!is_first || silent_ranks(statuses).empty() || stop.stop_requested()) continue;
      hooks_.say(fmt::format("warning: {}: told to stop {} {}{}.", location(),
                             is_waiting ? "in" : "after", purpose, silent_ranks(statuses)));
    }
  }
}

}  // namespace passl::mpi
