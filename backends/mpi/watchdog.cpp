#include "backends/mpi/watchdog.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl::mpi {
namespace {

using namespace std::chrono_literals;
using Answers = std::vector<RollCall::Answer>;

constexpr double kPatience = 0.5;
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
constexpr double kPatienceWhenStopped = 0.15;  // SIGKILL follows SIGTERM by a quarter of a second
#else
constexpr double kPatienceWhenStopped = kPatience;  // and here by a second
#endif

/// For instance "; ranks 2, 5 <what>", or nothing if no rank gave that answer.
std::string those(const Answers& answers, RollCall::Answer wanted, std::string_view what) {
  constexpr size_t kMostNamed = 16;
  std::vector<std::string> ranks;
  for (size_t rank = 0; rank < answers.size() && ranks.size() <= kMostNamed; ++rank) {
    if (answers[rank] != wanted) continue;
    ranks.push_back(ranks.size() < kMostNamed ? std::to_string(rank) : "...");
  }
  if (ranks.empty()) return "";
  return fmt::format("; rank{} {} {}", ranks.size() > 1 ? "s" : "", join(ranks), what);
}

std::string the_silent(const Answers& answers) {
  return those(answers, RollCall::silent, "did not answer (dead, paused or cut off)");
}

}  // namespace

Watchdog::Watchdog(int rank, int size, ProcessGroupHooks hooks)
    : rank_(rank),
      hooks_(std::move(hooks)),
      roll_call_(rank, size),
      thread_([this](const std::stop_token& stop) { patrol(stop); }) {}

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

std::shared_ptr<void> Watchdog::watch(const ProcessGroup::FailureCheck& hazard) {
  return enter(hazards_, hazard);
}

std::string Watchdog::whereabouts() const {
  return step > 0 ? fmt::format("rank {}, step {}", rank_, step.load())
                  : fmt::format("rank {}, before its first step", rank_);
}

void Watchdog::end_job(const std::string& reason) {
  hooks_.say(fmt::format("error: {}: {}", whereabouts(), reason));
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

std::string Watchdog::problem() {
  const std::lock_guard lock(mutex_);
  for (const ProcessGroup::FailureCheck& hazard : hazards_) {
    if (std::string found = hazard(); !found.empty()) return found;
  }
  return "";
}

void Watchdog::patrol(const std::stop_token& stop) {
  bool has_looked_for_the_dead = false;
  for (;;) {
    std::unique_lock lock(mutex_);
    pause_.wait_for(lock, stop, 25ms, [] { return false; });
    if (stop.stop_requested()) return;
    const bool is_waiting = !waits_.empty();
    const Wait wait = is_waiting ? waits_.front() : Wait{last_purpose_, {}};
    lock.unlock();

    const RollCall::Answer own = is_waiting ? RollCall::waiting : RollCall::busy;
    roll_call_.listen(own);
    if (const std::string found = problem(); !found.empty()) end_job(found);
    if (wait.since.seconds() > timeout) {
      const Answers answers = roll_call_.call(own, kPatience);
      // One report is enough, so the first of the waiting gets the time to make it.
      if (std::ranges::find(answers, RollCall::waiting) - answers.begin() < rank_) {
        for (const Stopwatch watch; watch.seconds() < 3; std::this_thread::sleep_for(20ms)) {
          roll_call_.listen(own);
        }
      }
      end_job(fmt::format(
          "waited more than {} s in {}{}{}. If that is only slow, raise parallel.timeout_s. "
          "--resume continues from the last checkpoint.",
          timeout.load(), wait.purpose, the_silent(answers),
          those(answers, RollCall::busy, "had not reached it")));
    }
    // Two callers are enough for one to have survived.
    if (rank_ < 2 && hooks_.was_told_to_stop() && !std::exchange(has_looked_for_the_dead, true)) {
      const Answers answers = roll_call_.call(own, kPatienceWhenStopped);
      const bool is_first = rank_ == 0 || answers[0] == RollCall::silent;
      if (!is_first || the_silent(answers).empty() || stop.stop_requested()) continue;
      hooks_.say(fmt::format("warning: {}: told to stop {} {}{}.", whereabouts(),
                             is_waiting ? "in" : "after", wait.purpose, the_silent(answers)));
    }
  }
}

}  // namespace passl::mpi
