#include "jobs/sweep/slurm.h"

#include <fmt/core.h>

#include "core/support/files.h"

namespace passl {
namespace {

/// Quotes `text` so that a shell takes it as one word, whatever it holds.
std::string shell_word(const std::string& text) {
  std::string word = "'";
  for (const char character : text)
    word += character == '\'' ? std::string("'\\''") : std::string(1, character);
  return word + "'";
}

void write_script(const std::filesystem::path& path, const std::string& text) {
  using std::filesystem::perms;
  write_atomically(path, text);
  std::filesystem::permissions(path, perms::owner_exec, std::filesystem::perm_options::add);
}

}  // namespace

// No path goes into an #SBATCH line, where Slurm has rules of its own for quotes and for %.
std::filesystem::path write_slurm_scripts(const SweepPlan& plan, const SweepFolder& folder,
                                          const std::string& program, bool uses_gpus) {
  write_script(folder.path() / "trial.sbatch",
               fmt::format(R"(#!/usr/bin/env bash
# One round of each trial. Written by passl_sweep --slurm; submit.sh submits it.
#SBATCH --job-name=passl-sweep
#SBATCH --array=1-{trials}
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=12
{gpus}#SBATCH --time=12:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=slurm-%A_%a.out
set -uo pipefail

# Before the time limit a trial gets USR1. It saves and exits with 75, or ends with 138 if it was
# not training. TERM means that the job is cancelled, or that Slurm requeues it itself.
ended=false
trap 'ended=true' TERM
folder={folder}
round=${{1:-1}}
srun --cpus-per-task="${{SLURM_CPUS_PER_TASK:-1}}" {program} \
  --output "$folder" --trial "$SLURM_ARRAY_TASK_ID" --round "$round"
status=$?
if ((status == 0)) || $ended; then exit "$status"; fi
if (((status == 75 || status == 138) && ${{SLURM_RESTART_COUNT:-0}} < 100)); then
  scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
else
  # A trial that was killed, as for want of memory, could not say so. A second call tabulates that.
  failure=$(printf '%s/trials/%03d/failure-%d.txt' "$folder" "$SLURM_ARRAY_TASK_ID" "$round")
  [[ -e $failure ]] || printf 'its job ended with status %d' "$status" >"$failure"
  {program} --output "$folder" --trial "$SLURM_ARRAY_TASK_ID" --round "$round"
fi
exit "$status"
)",
                           fmt::arg("trials", plan.trials.size()),
                           fmt::arg("gpus", uses_gpus ? "#SBATCH --gpus=1\n" : ""),
                           fmt::arg("program", shell_word(program)),
                           fmt::arg("folder", shell_word(folder.path().string()))));
  const std::filesystem::path submit = folder.path() / "submit.sh";
  write_script(submit, fmt::format(R"(#!/usr/bin/env bash
# Submits the sweep. Arguments go to sbatch, as in --partition gpu --time 4:00:00.
set -euo pipefail
cd {}

after=
for ((round = 1; round <= {}; round++)); do
  job=$(sbatch --parsable ${{after:+"--dependency=afterany:$after"}} "$@" trial.sbatch "$round")
  after=${{job%%;*}}
  echo "round $round is job $after"
done
)",
                                   shell_word(folder.path().string()), plan.judging.rounds));
  return submit;
}

}  // namespace passl
