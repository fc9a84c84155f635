#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <sys/types.h>

#include "jobs/output/metrics.h"

/// Runs the real programs, and reads what they report.
namespace passl::test {

using Words = std::vector<std::string>;

inline Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// One of the programs that lie beside this one, running with --json. The command is printed, and
/// the program's standard error goes to ours.
class Command {
 public:
  /// Its caches go to `work`/`cache`, so that the check leaves the user's own alone.
  Command(Words words, const std::filesystem::path& work, const char* cache = "cache");
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  /// Sends SIGKILL, if it is still running.
  ~Command();

  bool is_running() const;
  /// Waits, and returns the numbers of its JSON. Throws unless its status is 0.
  Metrics finish();

 private:
  std::string name_;
  std::filesystem::path output_;
  pid_t id_;
};

/// The whole lines of a run's metrics.jsonl, which it may still be writing.
std::vector<Metrics> logged_steps(const std::filesystem::path& run);

}  // namespace passl::test
