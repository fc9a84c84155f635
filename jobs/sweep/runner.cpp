#include "jobs/sweep/runner.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/support/allowance.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/launch/process.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/output/console.h"
#include "jobs/sweep/standings.h"

namespace passl {
namespace {

constexpr int64_t kMostJobsOnCpus = 8;
constexpr int kSavedAndStopped = 75;  // the exit status of a trial that a signal interrupted

std::vector<int> own_cores() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

/// An allowance names no cores, so a trial may run on all of its slot's, with fewer threads.
int64_t threads_in(const std::vector<Slot>& slots) {
  return std::clamp<int64_t>(allowance().cores / std::ssize(slots), 1, std::ssize(slots[0].cores));
}

/// Keeps the slots filled with due trials until none is left. It learns what is due from the files
/// in the folder alone, so a restarted sweep behaves like one that never stopped.
class Runner {
 public:
  Runner(const SweepPlan& plan, const SweepFolder& folder, std::string program,
         std::vector<Slot> slots)
      : plan_(plan),
        folder_(folder),
        program_(std::move(program)),
        slots_(std::move(slots)),
        jobs_(slots_.size()) {}

  bool run() {
    const StopSignals signals;
    for (fill_slots(); std::ranges::any_of(jobs_, &Job::process);) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      is_stopping_ |= StopSignals::received();
      bool has_free_slot = false;
      for (Job& job : jobs_) has_free_slot |= job.process != 0 && reap(job);
      if (has_free_slot && !is_stopping_) fill_slots();
    }
    return !is_stopping_;
  }

 private:
  struct Job {
    pid_t process = 0;  // 0 in a free slot
    size_t trial = 0;
    int64_t round = 0;
    bool was_told_to_stop = false;
  };

  void fill_slots() {
    const std::vector<Standing> standings = read_standings(plan_, folder_);
    for (size_t trial = 0; trial < standings.size(); ++trial) {
      const auto is_running = [&](const Job& job) {
        return job.process != 0 && job.trial == trial;
      };
      if (standings[trial].status != Standing::due || std::ranges::any_of(jobs_, is_running))
        continue;
      const auto free = std::ranges::find(jobs_, 0, &Job::process);
      if (free == jobs_.end()) return;
      const int64_t round = standings[trial].round;
      *free = {.process = start(trial, round, slots_[free - jobs_.begin()]),
               .trial = trial,
               .round = round};
      console::say(fmt::format("trial {} starts, to step {}: {}", trial_name(trial),
                               plan_.steps_by(trial, round), plan_.describe(trial)));
    }
  }

  pid_t start(size_t trial, int64_t round, const Slot& slot) const {
    const int log =
        open(folder_.log(trial).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0) fail("cannot write {}: {}", folder_.log(trial).string(), last_system_error());
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (const int core : slot.cores) CPU_SET(core, &cores);
    std::vector<std::string> variables;
    if (!slot.gpu.empty()) variables.push_back("CUDA_VISIBLE_DEVICES=" + slot.gpu);
    if (slots_.size() > 1)
      variables.push_back(fmt::format("OMP_NUM_THREADS={}", threads_in(slots_)));
    const pid_t process = start_process(
        {program_, "--output", folder_.path(), "--trial", std::to_string(trial + 1), "--round",
         std::to_string(round + 1), "--jobs", std::to_string(slots_.size())},
        [&] {
          dup2(log, STDOUT_FILENO);
          dup2(log, STDERR_FILENO);
          sched_setaffinity(0, sizeof cores, &cores);
        },
        variables);
    close(log);
    return process;
  }

  /// Returns whether the job's process has ended, and if so frees its slot and reports the outcome.
  /// If the sweep is stopping, it first asks the process to stop.
  bool reap(Job& job) {
    if (is_stopping_ && !std::exchange(job.was_told_to_stop, true)) kill(job.process, SIGTERM);
    int ending = 0;
    if (waitpid(job.process, &ending, WNOHANG) == 0) return false;
    job.process = 0;
    const int status = status_of(ending);
    const std::string name = trial_name(job.trial);
    if (std::optional<Metrics> scores = folder_.scores(job.trial, job.round)) {
      const std::string& key = plan_.judging.rank_by;
      console::say(fmt::format("trial {} has {} {:.2f} at step {}", name, key, (*scores)[key],
                               (*scores)["steps"]));
      return true;
    }
    // A scheduler signals all processes, and a trial may end before the signal has come here.
    is_stopping_ |= status == kSavedAndStopped || StopSignals::explain(status);
    if (is_stopping_) return true;
    if (folder_.failure(job.trial, job.round).empty()) {
      folder_.write_failure(
          job.trial, job.round,
          status > 128 ? fmt::format("it was ended by a signal: {}", strsignal(status - 128))
                       : fmt::format("it ended with status {}; see its log.txt", status));
    }
    console::warn(fmt::format("trial {} failed: {}", name, folder_.failure(job.trial, job.round)));
    return true;
  }

  const SweepPlan& plan_;
  const SweepFolder& folder_;
  std::string program_;
  std::vector<Slot> slots_;
  std::vector<Job> jobs_;  // one for each slot
  bool is_stopping_ = false;
};

}  // namespace

// The shares are equal even if that leaves cores idle. A trial's rounding depends on its number of
// threads, and must not depend on which slot it gets.
std::vector<Slot> make_slots(int64_t jobs, const std::vector<int>& cores,
                             const std::vector<Gpu>& gpus, const std::string& visible) {
  std::vector<std::string> names;
  std::istringstream list(visible);
  for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  const size_t each = std::max<size_t>(1, cores.size() / jobs);
  std::vector<Slot> slots(jobs);
  for (size_t job = 0; job < slots.size(); ++job) {
    for (size_t i = 0; i < each; ++i)
      slots[job].cores.push_back(cores[(job * each + i) % cores.size()]);
    if (gpus.empty()) continue;
    const int index = gpus[job % gpus.size()].index;
    slots[job].gpu = index < std::ssize(names) ? names[index] : std::to_string(index);
  }
  return slots;
}

bool run_trials(const SweepPlan& plan, const SweepFolder& folder, const std::string& program,
                std::optional<int64_t> jobs, const std::vector<Gpu>& gpus) {
  const std::vector<int> cores = own_cores();
  const int64_t usual =
      gpus.empty() ? std::min<int64_t>({std::ssize(cores), allowance().cores, kMostJobsOnCpus})
                   : std::ssize(gpus);
  if (!gpus.empty() && jobs > usual) {
    console::warn(
        fmt::format("--jobs is lowered to {}, since each trial plans for a whole GPU", usual));
    jobs = usual;
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<Slot> slots = make_slots(std::min(jobs.value_or(usual), std::ssize(plan.trials)),
                                       cores, gpus, visible != nullptr ? visible : "");
  console::say(fmt::format("{} at once, each on {} core(s){}; their logs are {}", slots.size(),
                           threads_in(slots), gpus.empty() ? "" : " and a GPU",
                           (folder.path() / "trials/*/log.txt").string()));
  return Runner(plan, folder, program, std::move(slots)).run();
}

}  // namespace passl
