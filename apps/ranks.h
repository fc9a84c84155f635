#pragma once

#include "apps/command.h"
#include "core/support/error.h"
#include "jobs/launch/process.h"
#include "jobs/launch/relaunch.h"

namespace passl {

/// Runs a command as the ranks that --nproc or a launcher asks for.
class Ranks {
 public:
  /// `saves`: whether the job saves when a signal stops it.
  Ranks(Command& command, bool saves) : command_(command), saves_(saves) {
    command.option("nproc", processes_, "processes to start on this machine: one for each GPU");
  }

  int run(int argc, char** argv, const std::function<Outcome(ProcessGroup&)>& body) {
    restart_with_short_spins(argv);
    return command_.run(argc, argv, [&] {
      process_group_ = join_ranks(saves_);
      if (processes_ > 1 && process_group_->size() == 1) {
        const Relaunched ranks = relaunch(processes_, {argv + 1, argv + argc});
        const int status = ranks.stopped_early ? kExitInterrupted : ranks.status;
        return Outcome{{}, ranks.output, status, true};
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
  bool saves_;
  int64_t processes_ = 1;
  std::unique_ptr<ProcessGroup> process_group_;  // outlives the printing of the result
};

}  // namespace passl
