"""What can happen to a job while a gate holds it."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cluster import Cluster, until
from gate import Gate, variables_of
from inputs import SAVED_STEP

TIMEOUT_S = 30


class Held:
    """The process that has come to a gate, and its job."""

    def __init__(self, cluster: Cluster, gate: Gate) -> None:
        self.cluster = cluster
        self.process = gate.waiter()
        self.variables = variables_of(self.process)
        self.job = self.variables["SLURM_JOB_ID"]
        # One task of an array has the id of the whole array.
        if task := self.variables.get("SLURM_ARRAY_TASK_ID"):
            self.job = f"{self.variables['SLURM_ARRAY_JOB_ID']}_{task}"

    def wait_for_signal(self, number: int) -> None:
        step = f"{self.variables['SLURM_JOB_ID']}.{self.variables.get('SLURM_STEP_ID', 'batch')}"
        line = f"Sent signal {int(number)} to StepId={step}"
        log = self.cluster.home / f"{self.variables['SLURMD_NODENAME']}.log"
        until(line, lambda: line in log.read_text())

    def last_rank(self) -> int:
        wanted = {key: self.variables[key] for key in ("SLURM_CONF", "SLURM_JOB_ID")}
        wanted["SLURM_PROCID"] = str(int(self.variables["SLURM_STEP_NUM_TASKS"]) - 1)
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                is_ours = (folder / "comm").read_text().startswith("passl_")
                if is_ours and wanted.items() <= variables_of(int(folder.name)).items():
                    return int(folder.name)
            except OSError:
                continue  # it has just ended
        raise AssertionError(f"no process has {wanted}")


def cancel(held: Held) -> None:
    held.cluster.run("scancel", held.job)
    held.wait_for_signal(signal.SIGTERM)


def warn(held: Held) -> None:
    held.cluster.run("scancel", "--signal=USR1", held.job)
    held.wait_for_signal(signal.SIGUSR1)


def near_time_limit(held: Held) -> None:
    held.cluster.run("scontrol", "update", f"JobId={held.job}", "TimeLimit=5")
    held.wait_for_signal(signal.SIGUSR1)
    held.cluster.run("scontrol", "update", f"JobId={held.job}", "TimeLimit=60")


def reach_time_limit(held: Held) -> None:
    # The controller refuses an end that has passed by the time it reads the request.
    update = ("scontrol", "update", f"JobId={held.job}", "EndTime=now+2")
    until("an earlier end", lambda: held.cluster.attempt(*update).returncode == 0)
    held.wait_for_signal(signal.SIGTERM)


def preempt(held: Held) -> None:
    held.cluster.submit("--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
    held.wait_for_signal(signal.SIGTERM)


def suspend(held: Held) -> None:
    held.cluster.run("scontrol", "suspend", held.job)
    status = Path(f"/proc/{held.process}/status")
    until("the suspension", lambda: "T (stopped)" in status.read_text())
    time.sleep(TIMEOUT_S + 1)  # the event itself: a suspension that outlasts the ranks' timeout
    held.cluster.run("scontrol", "resume", held.job)
    until("the resumption", lambda: "T (stopped)" not in status.read_text())


def kill_rank(held: Held) -> None:
    victim = held.last_rank()
    os.kill(victim, signal.SIGKILL)
    until("the rank's end", lambda: not Path(f"/proc/{victim}").exists())


@dataclass(frozen=True)
class Event:
    happen: Callable[[Held], None]
    options: tuple[str, ...] = ()  # of sbatch
    arguments: tuple[str, ...] = ()  # of passl_train
    # A run that is held in its training continues from this step. It is None if the run goes on.
    resumed_step: int | None = 2 * SAVED_STEP + 1
    requeues: bool = True


# The slowest come first. Slurm looks at time limits every 30 s.
EVENTS = {
    "time_limit": Event(near_time_limit),
    "unheeded_time_limit": Event(reach_time_limit, ("--signal=CONT@300",)),
    "suspension": Event(
        suspend,
        arguments=("-o", f"parallel.timeout_s={TIMEOUT_S}"),
        resumed_step=None,
        requeues=False,
    ),
    "preemption": Event(preempt),
    "preemption_with_grace": Event(preempt, ("--partition=grace",)),
    "cancel": Event(cancel, requeues=False),
    "killed_rank": Event(kill_rank, resumed_step=SAVED_STEP, requeues=False),
}
