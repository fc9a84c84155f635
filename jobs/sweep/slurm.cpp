#include "jobs/sweep/slurm.h"

#include <fmt/core.h>

#include "core/support/files.h"

namespace passl {
namespace {

// No path goes into an #SBATCH line, where Slurm has rules of its own for quotes and for %. The
// rules for requeueing are those of tools/train.sbatch.
constexpr std::string_view kTrialScript = R"sh(#!/usr/bin/env bash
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

folder={folder}
round=${{1:-1}}
task=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
trial=({program} --output "$folder" --trial "$SLURM_ARRAY_TASK_ID" --round "$round")

ended=false
trap : USR1
# A trial that is killed or crashes continues once, so that an accident does not change the winner.
for _ in 1 2; do
  trap 'ended=true' TERM
  srun --cpus-per-task="${{SLURM_CPUS_PER_TASK:-1}}" "${{trial[@]}}"
  status=$?
  ((status != 0)) || exit 0
  trap '' TERM # which may be still to come, and must not end squeue or scontrol
  state=$(squeue --noheader --jobs "$task" --format '%T %r')
  # The job is cancelled, or Slurm requeues it itself.
  [[ $state != COMPLETING* ]] || ended=true
  if $ended && [[ $state != *TimeLimit ]]; then exit "$status"; fi
  # USR1 comes before the time limit, and TERM at a pre-emption with a grace time. A trial then
  # saves and exits with 75 or, if it was not training, ends with 138 or 143.
  if [[ $state == *TimeLimit ]] || ((status == 75 || status == 138 || status == 143)); then
    if ((${{SLURM_RESTART_COUNT:-0}} < ${{PASSL_MAX_RESTARTS:-100}})); then
      scontrol requeue "$task"
    else
      echo "This job has restarted too often, so it ends. submit.sh continues the sweep." >&2
    fi
    exit "$status"
  fi
  ((status > 2)) || break
done

# With 1 or 2 the trial has recorded its own failure, unless it never began, as when an earlier
# round was cancelled. Then the rest of this round need not wait for its turn to find that out.
failure=$(printf '%s/trials/%03d/failure-%d.txt' "$folder" "$SLURM_ARRAY_TASK_ID" "$round")
if ((status > 2)); then
  "${{trial[@]}}" --fail "its job ended with status $status"
elif ((status == 2)) && [[ ! -e $failure ]]; then
  scancel --state=PENDING "$SLURM_ARRAY_JOB_ID"
fi
exit "$status"
)sh";

// A round follows the one before it however that ended, since a failed trial must not stop the
// others. Its trials then see for themselves whether that round is over.
constexpr std::string_view kSubmitScript = R"sh(#!/usr/bin/env bash
# Submits the sweep, or continues it. Arguments go to sbatch, as in --partition gpu --time 4:00:00.
set -euo pipefail
cd {folder}

# slurm-jobs.txt has the jobs of the last submission. Its lock keeps out a simultaneous one.
exec 9>>slurm-jobs.txt
flock 9 2>/dev/null || true
if [[ -s slurm-jobs.txt ]]; then
  queued=$(squeue --noheader --all --states=PENDING,CONFIGURING,RUNNING,SUSPENDED --format=%F |
    {{ grep -xFf slurm-jobs.txt || true; }} | sort -u | xargs)
  if [[ -n $queued ]]; then
    echo "The sweep is in the queue already. To submit it anew, first run: scancel $queued" >&2
    exit 2
  fi
fi
: >slurm-jobs.txt
find trials -maxdepth 2 -name 'failure-*.txt' -delete # failed trials are tried again

after=
for ((round = 1; round <= {rounds}; round++)); do
  job=$(sbatch --parsable ${{after:+"--dependency=afterany:$after"}} "$@" trial.sbatch "$round")
  after=${{job%%;*}}
  echo "$after" >&9
  echo "round $round is job $after"
done
echo "To cancel the sweep, run: scancel $(xargs <slurm-jobs.txt)"
)sh";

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

std::filesystem::path write_slurm_scripts(const SweepPlan& plan, const SweepFolder& folder,
                                          const std::string& program, bool uses_gpus) {
  const std::string place = shell_word(folder.path().string());
  write_script(folder.path() / "trial.sbatch",
               fmt::format(kTrialScript, fmt::arg("trials", plan.trials.size()),
                           fmt::arg("gpus", uses_gpus ? "#SBATCH --gpus=1\n" : ""),
                           fmt::arg("program", shell_word(program)), fmt::arg("folder", place)));
  const std::filesystem::path submit = folder.path() / "submit.sh";
  write_script(submit, fmt::format(kSubmitScript, fmt::arg("folder", place),
                                   fmt::arg("rounds", plan.judging.rounds)));
  return submit;
}

}  // namespace passl
