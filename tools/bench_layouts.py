"""Measures what each way to divide a run costs, each against the plain run beside it.

Run it on a quiet machine. Contenders are fresh processes that take turns.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from bench_step import TOOLS, measure

SMALL = ["backbone={name: resnet18, stem: small}", "data.image_size=32", "device=cpu"]


def train(
    args: argparse.Namespace, words: list[str], threads: int = 0
) -> tuple[list[float], float]:
    """Returns each step's images/s, and the peak resident memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(args.bin.resolve() / "passl_train"), "--data", "synthetic"]
        command += ["--output", folder, "-o", "log_every=1", *SMALL, *words]
        _, peak = measure(command, {"OMP_NUM_THREADS": str(threads)} if threads else {})
        lines = (Path(folder) / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line)["images_per_s"] for line in lines], peak


def speeds(args: argparse.Namespace, contenders: list[list[str]]) -> list[float]:
    rates: list[list[float]] = [[] for _ in contenders]
    for _ in range(args.rounds):
        for words, seen in zip(contenders, rates, strict=True):
            seen += train(args, [f"max_steps={args.steps + 1}", *words])[0][1:]
    return [statistics.median(seen) for seen in rates]


def memory(args: argparse.Namespace) -> None:
    words = ["max_steps=1", "batch_size=4096", "memory_limit_gb=3", "--config", "simclr.yaml"]
    rates, peak = train(args, words)
    print(f"SimCLR, batch 4096, memory_limit_gb 3: {peak:.2f} GB at {rates[0]:.3g} images/s")


def accumulation(args: argparse.Namespace) -> None:
    for method in ("moco_v2", "simclr"):
        common = ["--config", f"{method}.yaml", "-o", f"batch_size={4 * args.micro_batch}"]
        sizes = (4 * args.micro_batch, args.micro_batch)
        whole, split = speeds(args, [[*common, f"micro_batch_size={size}"] for size in sizes])
        print(
            f"{method}, batch {sizes[0]}: {whole:.3g} images/s in one pass and {split:.3g} in four "
            f"micro-batches, which is {whole / split:.2f}x the time",
            flush=True,
        )


def two_ranks(args: argparse.Namespace, method: str) -> float:
    """Two runs that share nothing but the machine show the most that a second core can give."""
    common = ["--config", f"{method}.yaml", "-o", f"max_steps={args.steps + 1}", "precision=fp32"]
    whole, half = [*common, "batch_size=256"], [*common, "batch_size=128"]
    ratios, ceilings = [], []
    for _ in range(args.rounds):
        one = statistics.median(train(args, whole, 1)[0][1:])
        ratios.append(statistics.median(train(args, [*whole, "--nproc", "2"], 1)[0][1:]) / one)
        with ThreadPoolExecutor() as pool:
            apart = [pool.submit(train, args, half, 1) for _ in range(2)]
        ceilings.append(sum(statistics.median(run.result()[0][1:]) for run in apart) / one)
    print(
        f"{method}, batch 256, a core each: two ranks give {statistics.median(ratios):.2f}x "
        f"one ({min(ratios):.2f} to {max(ratios):.2f}); two separate runs give "
        f"{statistics.median(ceilings):.2f}x",
        flush=True,
    )
    return statistics.median(ratios)


def scaling(args: argparse.Namespace) -> None:
    for method in ("moco_v2", "simclr"):
        two_ranks(args, method)


def pipeline(args: argparse.Namespace) -> None:
    common = ["backbone={name: resnet50, stem: imagenet}", "data.image_size=224", "precision=fp32"]
    common += ["batch_size=64", "bn_group_size=4", "micro_batch_size=4", "method.queue_size=4096"]
    common += [f"max_steps={args.steps + 1}", "--config", "moco.yaml"]
    staged = [*common, "--nproc", "2", "-o", "parallel.pipeline_stages=2"]
    for _ in range(args.rounds):
        one, two = (statistics.median(train(args, words, 1)[0][1:]) for words in (common, staged))
        print(
            f"MoCo v2, ResNet-50, 16 micro-batches: {one:.3g} images/s on one core, and {two:.3g} "
            f"in two stages, which is {two / one:.2f}x",
            flush=True,
        )


def second_rank(ancestor: int) -> int | None:
    """Looks among the descendants of a process."""
    with suppress(OSError):
        if b"OMPI_COMM_WORLD_RANK=1" in Path(f"/proc/{ancestor}/environ").read_bytes().split(b"\0"):
            return ancestor
        for children in Path(f"/proc/{ancestor}/task").glob("*/children"):
            for child in children.read_text().split():
                if found := second_rank(int(child)):
                    return found
    return None


def served_speed(args: argparse.Namespace, asynchronous: bool, paused_share: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(args.bin.resolve() / "passl_train"), "--data", "synthetic", "--json"]
        command += ["--config", "cifar10/moco_v2_small.yaml", "--output", folder, "--nproc", "2"]
        command += ["-o", "max_steps=30", "parallel.strategy=parameter_server"]
        command += [f"parallel.asynchronous={asynchronous}", "device=cpu"]
        job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        pauses = 0
        while paused_share > 0 and job.poll() is None:
            time.sleep(0.03 * (1 - paused_share))
            if rank := second_rank(job.pid):
                with suppress(ProcessLookupError):
                    os.kill(rank, signal.SIGSTOP)
                    time.sleep(0.03 * paused_share)
                    os.kill(rank, signal.SIGCONT)
                    pauses += 1
        result = json.loads(job.communicate()[0])
    if paused_share > 0 and pauses == 0:
        raise SystemExit("The second rank was not found, so nothing was slowed down.")
    return float(result["images_per_s"])


def straggler(args: argparse.Namespace) -> None:
    for share in (0, 2 / 3):
        waiting, free = (served_speed(args, mode, share) for mode in (False, True))
        print(
            f"two trainers, one paused {share:.0%} of the time: {waiting:.0f} images/s synchronous "
            f"and {free:.0f} asynchronous, which is {free / waiting:.2f}x",
            flush=True,
        )


def main() -> None:
    parts: dict[str, Callable[[argparse.Namespace], None]] = {
        part.__name__: part for part in (memory, accumulation, scaling, pipeline, straggler)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=TOOLS.parent / "build" / "bin")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--micro-batch", type=int, default=128)
    parser.add_argument("--steps", type=int, default=1, help="timed steps in each turn")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender")
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args)


if __name__ == "__main__":
    main()
