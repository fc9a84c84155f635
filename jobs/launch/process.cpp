#include "jobs/launch/process.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {
namespace {

std::vector<char*> as_c_list(std::vector<std::string>& words) {
  std::vector<char*> list(words.size() + 1);
  std::ranges::transform(words, list.begin(), [](std::string& word) { return word.data(); });
  return list;
}

}  // namespace

std::string this_program() {
  // Linux appends this if the file has been replaced since the start, as by an upgrade.
  constexpr std::string_view kReplaced = " (deleted)";
  std::string path = std::filesystem::read_symlink("/proc/self/exe");
  if (path.ends_with(kReplaced)) path.resize(path.size() - kReplaced.size());
  return path;
}

void restart_with_short_spins(char** argv) {
  if (cpu_thread_count() == 1 || std::getenv("OMP_WAIT_POLICY") != nullptr ||
      std::getenv("GOMP_SPINCOUNT") != nullptr)
    return;
  setenv("GOMP_SPINCOUNT", "10000", 0);
  execv(this_program().c_str(), argv);
}

pid_t start_process(std::vector<std::string> words, const std::function<void()>& prepare,
                    std::vector<std::string> variables) {
  const std::vector<std::string> given = variables;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view entry = *inherited;
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(given, [&](const std::string& own) { return own.starts_with(name); }))
      variables.emplace_back(entry);
  }
  const std::vector<char*> arguments = as_c_list(words);
  const std::vector<char*> environment = as_c_list(variables);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail("cannot start {}: {}", words.front(), last_system_error());
  if (child > 0) return child;
  setpgid(0, 0);
  std::signal(SIGTERM, SIG_DFL);  // the inherited handler would swallow a signal before exec
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  prepare();
  // If the parent died before prctl, no signal will come, so the child must not start.
  if (getppid() == parent) execvpe(arguments[0], arguments.data(), environment.data());
  _exit(kCannotStart);
}

int status_of(int ending) {
  return WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
}

}  // namespace passl
