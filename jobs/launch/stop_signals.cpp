#include "jobs/launch/stop_signals.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "core/support/interruption.h"

namespace passl {
namespace {

std::atomic<bool> stop_requested;
int guards = 0;

struct Stopped : std::exception {};

}  // namespace

StopSignals::StopSignals() {
  if (guards++ == 0) stop_requested = false;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous_[i]);
    if (kSignals[i] == SIGHUP && previous_[i].sa_handler == SIG_IGN) continue;  // under nohup
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { stop_requested = true; };
    // Schedulers and `timeout` may send their signal twice, so only a second Ctrl-C is fatal.
    action.sa_flags = static_cast<int>(SA_RESTART | (kSignals[i] == SIGINT ? SA_RESETHAND : 0));
    sigaction(kSignals[i], &action, nullptr);
  }
}

StopSignals::~StopSignals() {
  --guards;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
}

bool StopSignals::received() { return stop_requested; }

bool StopSignals::explain(int status) { return std::ranges::count(kSignals, status - 128) > 0; }

bool run_unless_stopped(const std::function<void()>& work) try {
  const StopSignals signals;
  const Interruption interruption([] {
    if (StopSignals::received()) throw Stopped();
    Interruption::check();
  });
  Interruption::check();
  work();
  return true;
} catch (const Stopped&) {
  return false;
}

}  // namespace passl
