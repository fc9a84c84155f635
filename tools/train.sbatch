#!/usr/bin/env bash
# Trains under Slurm, and puts itself back in the queue until the run is done (docs/slurm.md):
#
#   sbatch --nodes 2 train.sbatch --config simclr.yaml --data /data/photos --output runs/a
#
# Its arguments are passl_train's. Every node must see the output folder. It takes whole nodes, and
# starts a rank for each GPU or, without GPUs, for each node. For part of a node:
#
#   sbatch --oversubscribe --gpus 2 --cpus-per-gpu 12 train.sbatch ...
#SBATCH --job-name=passl
#SBATCH --exclusive
#SBATCH --time=12:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# The run continues if there is one. A run that has branched off with --resume FILE --output NEW
# continues from its own state after a restart, and not from FILE again.
arguments=() resume=(--resume) output="" has_nproc=false
while (($# > 0)); do
  case $1 in
    --resume=*) resume=("$1") && shift && continue ;;
    --resume)
      [[ ${2:--} == -* ]] || { resume=("--resume=$2") && shift; }
      shift && continue
      ;;
    --output) output=${2:-} ;;
    --output=*) output=${1#*=} ;;
    --nproc | --nproc=*) has_nproc=true ;;
  esac
  arguments+=("$1") && shift
done
restarts=${SLURM_RESTART_COUNT:-0}
if ((restarts > 0)) && [[ -n $output && -e $output/last.safetensors ]]; then resume=(--resume); fi

nodes=${SLURM_JOB_NUM_NODES:-1}
gpus=${SLURM_GPUS_PER_NODE:-${SLURM_GPUS_ON_NODE:-0}}
gpus=${gpus##*:} # as in a100:4
ranks=${SLURM_GPUS:-$((nodes * gpus))}
[[ -z ${SLURM_NTASKS_PER_NODE:-} ]] || ranks=$((nodes * SLURM_NTASKS_PER_NODE))
ranks=${SLURM_NTASKS:-$ranks}
ranks=$((${ranks##*:} > nodes ? ${ranks##*:} : nodes))
cpus=${SLURM_CPUS_PER_TASK:-}
options=(--kill-on-bad-exit)
# A step gets only the GPUs that were asked for by name, and none of those that came with the node.
if ((gpus > 0)) && [[ -z ${SLURM_GPUS:-}${SLURM_GPUS_PER_NODE:-}${SLURM_GPUS_PER_TASK:-} ]]; then
  options+=("--gpus-per-node=$gpus")
fi

# Ranks on several nodes find each other through a plugin of srun's. Those on one node need none.
mpi=${SLURM_MPI_TYPE:-}
if [[ -z $mpi ]] && ((ranks > 1)) && [[ $(srun --mpi=list 2>&1) == *pmix* ]]; then mpi=pmix; fi
if ((nodes == 1)) && { $has_nproc || [[ $mpi != pmix* ]]; }; then
  $has_nproc || ((ranks == 1)) || arguments+=(--nproc "$ranks")
  options+=(--ntasks-per-node=1)
  [[ -z ${SLURM_GPUS_PER_TASK:-} ]] || options+=("--gpus-per-task=$((${SLURM_GPUS_PER_TASK##*:} * ranks))")
  cpus=${cpus:+$((cpus * ranks))} ranks=1 mpi=none
fi
options+=("--ntasks=$ranks" ${mpi:+"--mpi=$mpi"} ${cpus:+"--cpus-per-task=$cpus"})

ended=false
trap 'ended=true' TERM
trap : USR1
srun "${options[@]}" "${PASSL_TRAIN:-passl_train}" "${arguments[@]}" "${resume[@]}"
status=$?
((status != 0)) || exit 0

trap '' TERM # which may be still to come, and must not end squeue or scontrol
state=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format '%T %r')
if [[ $state != *TimeLimit ]]; then
  # The job is cancelled, or Slurm requeues it itself.
  if $ended || [[ $state == COMPLETING* ]]; then exit "$status"; fi
  # USR1 comes five minutes before the time limit, and TERM at a pre-emption with a grace time. The
  # ranks then save and exit with 75 or, if they have nothing to save yet, end with 138 or 143.
  ((status == 75 || status == 138 || status == 143)) || exit "$status"
fi
if ((restarts < ${PASSL_MAX_RESTARTS:-100})); then
  scontrol requeue "$SLURM_JOB_ID"
else
  echo "This job has restarted $restarts times, so it ends. Submitting it again continues the run." >&2
fi
exit "$status"
