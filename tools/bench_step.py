"""Times a MoCo v2 step, and measures its peak memory, beside PyTorch at its best.

Run it on a quiet machine, with a Python that has PyTorch and timm. Every contender is a
fresh process, and they take turns, so that a change in the machine's speed falls on all alike.
Speed is held against PyTorch's fastest set-up, and memory against its leanest.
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
from dataclasses import asdict, dataclass, field, replace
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
    rates: list[float] = field(default_factory=list)
    peak_gb: float = 0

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


def compare(args: argparse.Namespace, work: Workload, precision: str) -> None:
    records = {name: Record() for name in [OURS, *args.setups]}
    steps = args.warmup + args.steps
    for _ in range(args.rounds):
        for name, record in records.items():
            if name == OURS:
                turn = run_ours(args.bin, work, precision, steps)
            else:
                turn = run_pytorch(name, work, precision, steps)
            record.rates += turn.rates[args.warmup :]
            record.peak_gb = max(record.peak_gb, turn.peak_gb)

    print(f"{work.backbone}, {work.size} px, batch {work.batch}, {precision}")
    most = rate_at_peak(args.bin, work, precision)
    for name, record in records.items():
        spread = f"({min(record.rates):.3g} to {max(record.rates):.3g})"
        print(
            f"  {name:12} {record.speed:7.3g} images/s {spread:18} {record.peak_gb:5.2f} GB "
            f"{record.speed / most:5.0%} of peak"
        )
    ours = records.pop(OURS)
    speed = ours.speed / max(record.speed for record in records.values())
    memory = ours.peak_gb / min(record.peak_gb for record in records.values())
    print(f"  {speed:.2f}x PyTorch's speed, in {memory:.2f}x its memory", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=TOOLS.parent / "build" / "bin")
    choices = {"workloads": WORKLOADS, "precisions": ("fp32", "bf16"), "setups": SETUPS}
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(values), default=list(values))
    parser.set_defaults(precisions=PRECISIONS)
    parser.add_argument("--warmup", type=int, default=2, help="untimed steps in each turn")
    parser.add_argument("--steps", type=int, default=4, help="timed steps in each turn")
    parser.add_argument("--rounds", type=int, default=2, help="turns for each contender")
    args = parser.parse_args()
    for name in args.workloads:
        for precision in args.precisions:
            compare(args, WORKLOADS[name], precision)


if __name__ == "__main__":
    main()
