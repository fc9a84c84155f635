#pragma once

#include <array>
#include <csignal>
#include <functional>

/// Turns the signals that would end a process into a request to stop, so that a run can save first.
namespace passl {

/// While an object of this class lives, SIGINT, SIGTERM, SIGUSR1 and SIGHUP only set a flag.
/// Pressing Ctrl-C a second time still ends the process at once. The objects may be nested.
class StopSignals {
 public:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// Whether a signal has come since the outermost object was made.
  static bool received();
  /// Whether a process with this `status_of` was ended by one of the signals.
  static bool explain(int status);

 private:
  std::array<struct sigaction, kSignals.size()> previous_{};
};

/// Runs work that has nothing to save, and cancels it at a signal to stop. Returns whether it ran
/// to its end.
bool run_unless_stopped(const std::function<void()>& work);

}  // namespace passl
