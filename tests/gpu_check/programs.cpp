#include "tests/gpu_check/programs.h"

#include <csignal>
#include <fstream>
#include <utility>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/launch/process.h"
#include "jobs/output/json.h"

namespace passl::test {

Command::Command(Words words, const std::filesystem::path& work, const char* cache)
    : name_(words.front()), output_(work / "result.json") {
  fmt::print("$ {}\n", join(words, " "));
  words.front() = std::filesystem::path(this_program()).replace_filename(name_);
  const auto redirect = [this] {
    dup2(open(output_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
  };
  id_ = start_process(words + Words{"--json"}, redirect,
                      {"XDG_CACHE_HOME=" + (work / cache).string()});
}

Command::~Command() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool Command::is_running() const {
  siginfo_t ended{};
  return waitid(P_PID, id_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

Metrics Command::finish() {
  int ending = 0;
  waitpid(std::exchange(id_, 0), &ending, 0);
  if (status_of(ending) != 0) fail("{} ended with status {}", name_, status_of(ending));
  return number_fields(read_file(output_));
}

std::vector<Metrics> logged_steps(const std::filesystem::path& run) {
  std::ifstream file(run / "metrics.jsonl");
  std::vector<Metrics> steps;
  for (std::string line; std::getline(file, line) && !file.eof();)
    steps.push_back(number_fields(line));
  return steps;
}

}  // namespace passl::test
