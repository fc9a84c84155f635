"""Trains the short CIFAR-10 recipes for a ViT, here and in PyTorch, and probes both results.

SET has the folders train and test. Run it with a Python that has PyTorch and timm. Runs that are in
--output already are kept.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from oracle.vit_run import RECIPES

TOOLS = Path(__file__).resolve().parent


def call(args: argparse.Namespace, name: str, *words: object) -> dict[str, Any]:
    command = [str(args.bin / f"passl_{name}"), *map(str, words), "--json"]
    result: dict[str, Any] = json.loads(subprocess.check_output(command))
    return result


def compare(args: argparse.Namespace, recipe: str, seed: int) -> None:
    start, ours, theirs = (args.output / f"{recipe}-{seed}-{x}" for x in ("start", "ours", "torch"))
    train = ["-c", f"cifar10/{recipe}.yaml", "--data", args.set / "train", "--resume"]
    settings = ["-o", f"seed={seed}", "precision=fp32", "report=false"]
    call(args, "train", *train, "--output", start, *settings, "max_steps=0")
    call(args, "train", *train, "--output", ours, *settings)

    # PyTorch's weights go into an export of ours, whose config.json describes the model.
    weights = theirs / "model.safetensors"
    if not (theirs / "done").exists():
        weights.unlink(missing_ok=True)
        call(args, "export", "--checkpoint", start, "--format", "safetensors", "--output", weights)
        rival = [sys.executable, "-B", "-m", "oracle.vit_run", recipe, f"--seed={seed}"]
        rival += [f"--data={args.set / 'train'}", f"--output={weights}"]
        subprocess.run(rival, cwd=TOOLS, check=True)
        (theirs / "done").touch()

    sides = ["--train", args.set / "train", "--val", args.set / "test"]
    scores = call(args, "probe", "--checkpoint", start, ours, theirs, *sides)["checkpoints"]
    for probe in ("knn_top1", "linear_top1"):
        figures = "untrained {:.1f}, ours {:.1f}, PyTorch {:.1f}"
        print(f"{recipe}, seed {seed}, {probe}:", figures.format(*(s[probe] for s in scores)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    absolute = lambda text: Path(text).resolve()  # noqa: E731
    parser.add_argument("set", type=absolute)
    parser.add_argument("--output", type=absolute, required=True)
    parser.add_argument("--recipes", nargs="+", choices=list(RECIPES), default=list(RECIPES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--bin", type=Path, default=TOOLS.parent / "build" / "bin")
    args = parser.parse_args()
    for seed in args.seeds:
        for recipe in args.recipes:
            compare(args, recipe, seed)


if __name__ == "__main__":
    main()
