"""Times whole commands beside lightly.

Run it on a quiet machine, with a Python that has it. The rival first tries its set-ups on a
short piece of the work, and then gets the fastest.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from bench_step import PRECISIONS, SETUPS, TOOLS, measure

RIVALS_MEMORY = SETUPS["eager-huge"][0]
SHORT_RUN = ["--config", "cifar10/moco_v2_small.yaml"]


def timed(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    output, _ = measure(command, RIVALS_MEMORY if command[0] == sys.executable else {})
    return time.perf_counter() - start, output


def ours(args: argparse.Namespace, name: str, *words: object) -> list[str]:
    return [str(args.bin.resolve() / f"passl_{name}"), *map(str, words)]


def rival(module: str, *words: object) -> list[str]:
    return [sys.executable, "-B", "-m", f"oracle.{module}", *map(str, words)]


def cifar(args: argparse.Namespace, scratch: Path) -> None:
    train, test, weights = args.data / "train", args.data / "test", scratch / "lightly.pth"
    common = rival("lightly_run", "--data", train, "--output", weights, "--epochs", args.epochs)
    setups = [[f"--precision={p}", f"--workers={n}"] for p in PRECISIONS for n in (0, 2)]
    trials = [timed([*common, *setup, "--max-steps=20"])[0] for setup in setups]
    best = setups[trials.index(min(trials))]
    print(f"lightly's 20 steps take {[round(each, 1) for each in trials]} s: {best}", flush=True)

    training = ours(args, "train", *SHORT_RUN, "--data", train, "-o", f"epochs={args.epochs}")
    # Both start from the rival's weights, whose scale sets how fast a short run learns.
    timed([*common, *best, "--max-steps=0"])
    training += ["continuation.enabled=false", "--pretrained", str(weights)]
    seconds = {"ours": timed([*training, "--output", str(scratch / "ours")])[0]}
    print(f"ours took {seconds['ours']:.0f} s", flush=True)
    seconds["lightly"] = timed(common + best)[0]
    timed([*training, "-o", "max_steps=0", "--output", str(scratch / "lightly")])
    for name, taken in seconds.items():
        probe = ours(args, "probe", "--checkpoint", scratch / name, "--train", train, "--val", test)
        scores = json.loads(timed([*probe, "--json"])[1])
        print(f"{name}: {taken:.0f} s, linear {scores['linear_top1']}, kNN {scores['knn_top1']}")
    print(f"{seconds['lightly'] / seconds['ours']:.2f}x lightly's speed")


def start(args: argparse.Namespace, scratch: Path) -> None:
    """A whole run of one step, which also saves, takes longer than its first step's start."""
    training = ours(args, "train", *SHORT_RUN, "--data", args.data / "train", "-o", "max_steps=1")
    times = [timed([*training, "--output", str(scratch / str(turn))])[0] for turn in range(3)]
    print(f"a run of one step takes {min(times):.2f} to {max(times):.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (cifar, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument(
        "data",
        type=lambda path: Path(path).resolve(),
        help="CIFAR-10's folders train and test",
    )
    parser.add_argument("--bin", type=Path, default=TOOLS.parent / "build" / "bin")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[args.part](args, Path(scratch))


if __name__ == "__main__":
    main()
