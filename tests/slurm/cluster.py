"""A Slurm cluster of two nodes on the loopback interface, with no system service or cgroup."""

import itertools
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Only a case that has gone wrong waits this long.
PATIENCE_S = 240
NODES = ("n1", "n2")
FIRST_PORTS = itertools.count(16000, 1 + len(NODES))

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmUser=root
AuthType=auth/munge
# A requeued job waits for its old credential to expire.
AuthInfo=socket={home}/munge.socket,cred_expire=20
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/%n
TmpFS={home}/%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/%n.log
SlurmdDebug=verbose
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MailProg=/bin/true
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
ReturnToService=2
# These leave room for a busy machine.
MessageTimeout=60
BatchStartTimeout=120
KillWait={kill_wait_s}
MinJobAge=3600
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=DEFAULT CPUs=48 RealMemory=8000 {gres}
{nodes}
PartitionName=usual Nodes=ALL Default=YES
PartitionName=grace Nodes=ALL GraceTime=200
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""


def until(what: str, condition: Callable[[], T | None]) -> T:
    """Returns the first result of `condition` that is true. Long waits poll less often."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < PATIENCE_S, f"gave up waiting for {what}"
        time.sleep(min(0.1 + waited / 8, 1))
    return result


class Cluster:
    """Runs Slurm's commands in `folder`, where the jobs' logs go too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "cluster"
        self.environment = dict(
            os.environ, SLURM_CONF=str(self.home / "slurm.conf"), TMPDIR=str(self.home)
        )

    def attempt(self, *words: object) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [str(word) for word in words],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    def run(self, *words: object) -> str:
        done = self.attempt(*words)
        assert done.returncode == 0, f"{words} gave {done.returncode}: {done.stderr}"
        return done.stdout

    def submit(self, *words: object) -> str:
        return self.run("sbatch", "--parsable", *words).strip()

    def field(self, job: str, name: str) -> str:
        """Returns what `scontrol show job` says of a job, such as its JobState."""
        found = re.search(rf"\s{name}=(\S*)", self.run("scontrol", "show", "job", job))
        assert found, f"job {job} has no {name}"
        return found[1]

    def drain(self) -> None:
        """Waits until no job is pending, running or completing."""
        until("an empty queue", lambda: not self.run("squeue", "--noheader"))

    def log(self) -> str:
        """Returns the output of all jobs."""
        logs = [*self.folder.glob("slurm-*.out"), *self.folder.glob("sweep/slurm-*.out")]
        return "".join(log.read_text() for log in sorted(logs))


def write_config(home: Path, gpus: int, kill_wait_s: int) -> None:
    port = next(FIRST_PORTS)
    for name in ("state", *NODES):
        (home / name).mkdir(parents=True)
    nodes = "\n".join(
        f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port + i}"
        for i, node in enumerate(NODES, 1)
    )
    config = CONFIG.format(
        home=home,
        kill_wait_s=kill_wait_s,
        port=port,
        nodes=nodes,
        gres=f"Gres=gpu:{gpus}" * (gpus > 0),
    )
    if gpus:
        for gpu in range(gpus):
            (home / f"gpu{gpu}").touch()
        (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-{gpus - 1}]\n")
    else:
        config = config.replace("GresTypes=gpu\n", "")
    (home / "slurm.conf").write_text(config)
    (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (home / "munge.key").touch(mode=0o600)
    (home / "munge.key").write_bytes(os.urandom(128))


@contextmanager
def started(folder: Path, gpus: int = 0, kill_wait_s: int = 200) -> Iterator[Cluster]:
    """Starts a cluster whose nodes each claim `gpus` GPUs, and ends its daemons afterwards."""
    cluster = Cluster(folder)
    home = cluster.home
    write_config(home, gpus, kill_wait_s)
    daemons: list[subprocess.Popen[bytes]] = []

    def start(*words: str) -> None:
        with (home / "daemons.log").open("a") as log:
            daemons.append(subprocess.Popen(words, env=cluster.environment, stdout=log, stderr=log))

    def is_ready() -> bool:
        assert all(daemon.poll() is None for daemon in daemons), f"a daemon ended: see {home}"
        idle = cluster.attempt("sinfo", "-h", "-p", "usual", "-t", "idle", "-o", "%D %t")
        return idle.stdout.strip() == f"{len(NODES)} idle"

    try:
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        until("munged", (home / "munge.pid").exists)
        start("slurmctld", "-D", "-c")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        until("idle nodes", is_ready)
        yield cluster
    finally:
        for daemon in daemons:
            daemon.send_signal(signal.SIGKILL)
            daemon.wait()
