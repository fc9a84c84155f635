"""Times a MoCo v2 step, and measures its peak memory, beside PyTorch at its best.

Run it on a quiet machine, with a Python that has PyTorch and timm. PyTorch first tries each of its
set-ups. The fastest then takes turns with us, so that a change in the machine's speed falls on both
alike. Memory is held against the leanest set-up.
ONEDNN_MAX_CPU_ISA=AVX2 with ATEN_CPU_CAPABILITY=avx2 and MKL_ENABLE_INSTRUCTIONS=AVX2 limits both.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
OURS = "passl_train"
# Without this, glibc hands every large tensor back to the kernel and faults it in again.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
SETUPS: dict[str, tuple[dict[str, str], list[str]]] = {
    "eager": ({}, []),
    "eager-kept": (KEEP_MEMORY, []),
    "eager-huge": (KEEP_MEMORY | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}, []),
    "jemalloc": (
        {
            "LD_PRELOAD": "libjemalloc.so.2",
            "MALLOC_CONF": "thp:always,oversize_threshold:0,dirty_decay_ms:-1,muzzy_decay_ms:-1",
        },
        [],
    ),
    "tcmalloc": ({"LD_PRELOAD": "libtcmalloc_minimal.so.4"}, []),
    "onednn": ({"LD_PRELOAD": "libtcmalloc_minimal.so.4"}, ["--onednn"]),
    "compiled": (KEEP_MEMORY | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}, ["--compile"]),
}
# Without instructions for bf16, PyTorch is over 20 times slower in it, and a ratio says nothing.
PRECISIONS = ["fp32", "bf16"] if "_bf16" in Path("/proc/cpuinfo").read_text() else ["fp32"]


@dataclass(frozen=True)
class Workload:
    backbone: str
    stem: str
    size: int
    batch: int
    queue: int


WORKLOADS = {
    "resnet18": Workload("resnet18", "small", size=32, batch=128, queue=4096),
    "resnet50": Workload("resnet50", "imagenet", size=224, batch=32, queue=65536),
    "vit_small": Workload("vit_small", "auto", size=224, batch=16, queue=4096),
}


@dataclass
class Record:
    rates: list[float]
    peak_gb: float

    @property
    def speed(self) -> float:
        return statistics.median(self.rates)


def measure(command: list[str], environment: dict[str, str]) -> tuple[str, float]:
    """Returns the standard output and the peak resident memory in GB."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(
            command, stdout=out, stderr=err, env=os.environ | environment, cwd=TOOLS
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        errors = err.read()
        if process.returncode != 0 or "cannot be preloaded" in errors:
            sys.exit(f"{' '.join(command)} failed:\n{errors}")
        return out.read(), usage.ru_maxrss * 1024 / 1e9


def run_ours(bin_dir: Path, work: Workload, precision: str, steps: int) -> Record:
    settings = [f"backbone={{name: {work.backbone}, stem: {work.stem}}}", f"max_steps={steps}"]
    settings += [f"data.image_size={work.size}", f"batch_size={work.batch}", "log_every=1"]
    settings += [f"method.queue_size={work.queue}", f"precision={precision}", "device=cpu"]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(bin_dir.resolve() / OURS), "--config", "moco.yaml", "--data", "synthetic"]
        _, peak = measure([*command, "--output", folder, "-o", *settings], {})
        lines = (Path(folder) / "metrics.jsonl").read_text().splitlines()
    return Record([json.loads(line)["images_per_s"] for line in lines], peak)


def step_command(work: Workload, precision: str, steps: int) -> list[str]:
    options = asdict(work) | {"precision": precision, "steps": steps}
    command = [sys.executable, "-B", "-m", "oracle.timed_step", "--timm"]
    return command + [f"--{key}={value}" for key, value in options.items()]


def run_pytorch(setup: str, work: Workload, precision: str, steps: int) -> Record:
    environment, flags = SETUPS[setup]
    output, peak = measure(step_command(work, precision, steps) + flags, environment)
    return Record(json.loads(output)["images_per_s"], peak)


def rate_at_peak(bin_dir: Path, work: Workload, precision: str) -> float:
    """In images/s, if direct convolutions were all the work. Winograd's algorithm can beat it."""
    peak = json.loads(measure([str(bin_dir.resolve() / "passl_bench_peak")], {})[0])[precision]
    counting = [*step_command(replace(work, batch=2), "fp32", 1), "--count"]
    each = json.loads(measure(counting, {})[0])["gflop_per_image"]
    print(f"  an image takes {each:.3g} GFLOP, and the machine's peak is {peak} GFLOP/s")
    return float(peak / each)


def compare(args: argparse.Namespace, work: Workload, precision: str) -> tuple[float, float]:
    """Returns our speed and our memory, as ratios to PyTorch's."""
    print(f"{work.backbone}, {work.size} px, batch {work.batch}, {precision}", flush=True)
    most = rate_at_peak(args.bin, work, precision)

    def turn(name: str) -> Record:
        if name == OURS:
            record = run_ours(args.bin, work, precision, args.warmup + args.steps)
        else:
            record = run_pytorch(name, work, precision, args.warmup + args.steps)
        del record.rates[: args.warmup]
        print(
            f"  {name:12} {record.speed:7.3g} images/s {record.peak_gb:5.2f} GB "
            f"{record.speed / most:5.0%} of peak",
            flush=True,
        )
        return record

    trials = {name: turn(name) for name in args.setups}
    best = max(trials, key=lambda name: trials[name].speed)
    rounds = [(turn(OURS), turn(best)) for _ in range(args.rounds)]
    speed = statistics.median(ours.speed / theirs.speed for ours, theirs in rounds)
    memory = max(ours.peak_gb for ours, _ in rounds) / min(t.peak_gb for t in trials.values())
    print(f"  {speed:.2f}x PyTorch's speed, in {memory:.2f}x its memory", flush=True)
    return speed, memory


def add_step_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bin", type=Path, default=TOOLS.parent / "build" / "bin")
    parser.add_argument("--setups", nargs="+", choices=list(SETUPS), default=list(SETUPS))
    parser.add_argument("--warmup", type=int, default=1, help="untimed steps in each turn")
    parser.add_argument("--steps", type=int, default=2, help="timed steps in each turn")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_step_arguments(parser)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--precisions", nargs="+", choices=["fp32", "bf16"], default=PRECISIONS)
    args = parser.parse_args()
    for name in args.workloads:
        for precision in args.precisions:
            compare(args, WORKLOADS[name], precision)


if __name__ == "__main__":
    main()
