"""Runs the cases side by side, each on a cluster of its own. tests/slurm/run starts this."""

import os
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import launching
import sweeps
import training
from cluster import Cluster, started
from events import EVENTS
from inputs import BIN, Inputs

Case = Callable[[Cluster, Inputs], None]

# The two nodes are one host with few cores, on which many ranks run at once.
VARIABLES = {
    "PATH": f"{BIN}:{os.environ['PATH']}:/usr/sbin",
    "CUDA_VISIBLE_DEVICES": "-1",
    "OMP_NUM_THREADS": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}

UNUSUAL_CLUSTERS = {
    "launching.a_rank_for_each_gpu": {"gpus": 4},
    "training.killed_rank": {"kill_wait_s": 10},  # the survivor waits until Slurm kills it
}


def all_cases() -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for name, event in EVENTS.items():
        cases[f"training.{name}"] = partial(training.survives, event)
        for phase in sweeps.PHASES:
            cases[f"sweeps.{name}_in_{phase}"] = partial(sweeps.survives, event, phase)
    for phase in sweeps.PHASES:
        cases[f"sweeps.submitted_twice_in_{phase}"] = partial(sweeps.submitted_twice, phase)
    for case in (*training.CASES, *sweeps.CASES, *launching.CASES):
        cases[f"{case.__module__}.{case.__name__}"] = case
    return cases


def passes(name: str, case: Case, folder: Path, inputs: Inputs) -> bool:
    start = time.monotonic()
    try:
        with started(folder, **UNUSUAL_CLUSTERS.get(name, {})) as cluster:
            case(cluster, inputs)
    except Exception:
        log = Cluster(folder).log()[-3000:]
        print(
            f"FAILED {name}, in {folder}\n{traceback.format_exc()}The jobs ended with:\n{log}\n",
            end="",
        )
        return False
    print(f"passed {name} in {time.monotonic() - start:.0f} s\n", end="")
    return True


def main(wanted: list[str]) -> int:
    cases = {
        name: case
        for name, case in all_cases().items()
        if any(part in name for part in wanted or [""])
    }
    assert cases, f"no case is named like {wanted}"
    for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH", "SQUEUE"))]:
        del os.environ[name]
    scratch = Path(tempfile.mkdtemp(prefix="passl-slurm-"))
    os.environ.update(VARIABLES, XDG_CACHE_HOME=str(scratch / "cache"))
    inputs = Inputs(scratch / "inputs")
    with ThreadPoolExecutor(len(cases)) as pool:
        results = [
            pool.submit(passes, name, case, scratch / str(number), inputs)
            for number, (name, case) in enumerate(cases.items())
        ]
    failed = [name for name, result in zip(cases, results, strict=True) if not result.result()]
    print(
        f"{len(cases) - len(failed)} of {len(cases)} Slurm tests passed", *failed, sep="\nfailed: "
    )
    if not failed:
        shutil.rmtree(scratch)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
