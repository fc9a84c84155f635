#pragma once

#include "apps/command.h"
#include "core/support/error.h"
#include "jobs/launch/process.h"
#include "jobs/launch/relaunch.h"

/// Gives a program the flag --nproc, and a process group to run in.
namespace passl {

/// Runs a command as one rank of a launcher's job, or as the only process. With --nproc and no
/// launcher, it starts the ranks itself and relays rank 0's output.
class Ranks {
 public:
  Ranks(Command& command, OnSignal on_signal) : command_(command), on_signal_(on_signal) {
    command.option("nproc", processes_, "processes to start on this machine: one for each GPU");
  }

  int run(int argc, char** argv, const std::function<Outcome(ProcessGroup&)>& body) {
    restart_with_short_spins(argv);
    return command_.run(argc, argv, [&] {
      process_group_ = join_ranks(on_signal_);
      if (processes_ > 1 && process_group_->size() == 1) {
        const Relaunched ranks = relaunch(processes_, {argv + 1, argv + argc});
        const int status = ranks.stopped_early ? kExitInterrupted : ranks.status;
        return Outcome{.text = ranks.output, .status = status, .is_relayed = true};
      }
      if (processes_ > 1 && processes_ != process_group_->size()) {
        reject("--nproc is {}, but the launcher has started {} ranks. Leave it out.", processes_,
               process_group_->size());
      }
      return body(*process_group_);
    });
  }

 private:
  Command& command_;
  OnSignal on_signal_;
  int64_t processes_ = 1;
  std::unique_ptr<ProcessGroup> process_group_;  // must live until the result has been printed
};

}  // namespace passl
