#include "jobs/launch/relaunch.h"

#include <array>
#include <csignal>
#include <filesystem>
#include <optional>

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backends/backends.h"
#include "backends/ranks.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/stopwatch.h"
#include "jobs/launch/process.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

std::string users_preload() {
  const char* given = std::getenv("LD_PRELOAD");
  return given != nullptr ? given : "";
}

/// Opens the library of apps/loopback.cpp, which lies beside the one that this code is in, and
/// returns its descriptor. LD_PRELOAD names the descriptor, since it cannot take a path with a
/// space.
int open_loopback_library() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&users_preload), &own);
  return open(std::filesystem::path(own.dli_fname).replace_filename("libpassl_loopback.so").c_str(),
              O_RDONLY);
}

std::vector<std::string> mpirun_command(int64_t ranks, const std::vector<std::string>& arguments) {
  std::vector<std::string> words{
      std::filesystem::exists(PASSL_MPIRUN) ? PASSL_MPIRUN : "mpirun", "-n", std::to_string(ranks),
      "--allow-run-as-root", "--stdin", "none",
      // Use only this machine, even inside a Slurm job, and do not require ssh.
      "--host", fmt::format("localhost:{}", ranks), "--oversubscribe", "--mca", "plm_rsh_agent",
      "false", "--mca", "ras", "^slurm",
      // The ranks talk through shared memory, so they open no port.
      "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_disable_ipv6_family",
      "1", "-x", fmt::format("LD_PRELOAD={}", users_preload()),
      // The ranks share out the cores themselves.
      "--bind-to", "none", this_program()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

/// A scheduler signals every process of a job, mpirun included, which would then kill the ranks.
/// So mpirun starts with those signals blocked. It unblocks them for the ranks.
void shield_mpirun() {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGRTMIN);  // apps/loopback.cpp lets this one through as a SIGTERM
  std::signal(SIGTTOU, SIG_IGN);
  std::signal(SIGUSR1, SIG_IGN);  // for the moments before and after mpirun handles it
}

}  // namespace

std::unique_ptr<ProcessGroup> join_ranks(OnSignal on_signal) {
  // If a signal killed one rank, the launcher would end them all before they had saved. The
  // handlers are never removed, because once a rank exits with 75, the launcher sends the others
  // SIGTERM.
  if (on_signal == OnSignal::save_and_stop && launched_ranks() > 1) {
    [[maybe_unused]] static const auto* const signals = new StopSignals;
  }
  auto process_group = join_process_group({StopSignals::received, console::say_on_any_rank});
  if (!process_group->is_rank_zero()) console::mute();
  if (process_group->size() > 1)
    share_cores_among(process_group->place().sharing_cores, process_group->place().size_on_node);
  return process_group;
}

Relaunched relaunch(int64_t ranks, const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", last_system_error());
  setenv("OMPI_MCA_orte_execute_quiet", "1", 0);  // Open MPI 5 has no flag for this
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  const StopSignals signals;
  const int library = open_loopback_library();
  std::vector<std::string> variables;
  if (library >= 0)
    variables.push_back(fmt::format("LD_PRELOAD=/proc/self/fd/{} {}", library, users_preload()));
  const pid_t child = start_process(
      mpirun_command(ranks, arguments),
      [&] {
        shield_mpirun();
        dup2(ends[1], STDOUT_FILENO);
      },
      variables);
  close(ends[1]);
  close(library);

  std::string output;
  std::array<char, 4096> chunk{};
  std::optional<Stopwatch> relayed;
  for (pollfd readable{ends[0], POLLIN, 0};;) {
    // The signal is repeated each second, in case mpirun had no ranks to pass it to yet.
    if (StopSignals::received() && (!relayed || relayed->seconds() > 1)) {
      kill(child, SIGUSR1);
      relayed.emplace();
    }
    if (poll(&readable, 1, 50) <= 0) continue;
    const ssize_t count = read(ends[0], chunk.data(), chunk.size());
    if (count <= 0) break;
    output.append(chunk.data(), count);
  }
  close(ends[0]);
  int ending = 0;
  waitpid(child, &ending, 0);

  const int status = status_of(ending);
  if (status == kCannotStart) reject("--nproc needs Open MPI's mpirun. Install openmpi-bin.");
  if (StopSignals::received() && StopSignals::explain(status))
    return {.status = status, .stopped_early = true};
  if (status > 128) {
    fail("a rank was ended by signal {}. --resume continues from the last checkpoint.",
         status - 128);
  }
  return {.status = status, .output = output};
}

}  // namespace passl
