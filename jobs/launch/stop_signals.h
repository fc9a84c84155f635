#pragma once

#include <array>
#include <csignal>

namespace passl {

/// While this lives, SIGINT, SIGTERM, SIGUSR1 and SIGHUP only ask the run to stop. Pressing Ctrl-C
/// a second time ends the process at once.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool received();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGUSR1, SIGHUP};

  std::array<struct sigaction, kSignals.size()> previous_{};
};

}  // namespace passl
