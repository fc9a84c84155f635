#pragma once

#include <array>
#include <csignal>

/// Turns the signals that would end a process into a request to stop, so that a run can save first.
namespace passl {

/// While an object of this class lives, SIGINT, SIGTERM, SIGUSR1 and SIGHUP only set a flag.
/// Pressing Ctrl-C a second time still ends the process at once. The objects may be nested.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// Whether a signal has come since the outermost object was made.
  static bool received();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace passl
