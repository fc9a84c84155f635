"""Scores a download on a labelled set, and what training makes of it with default settings.

SET has the folders train and val. Each RUN is RECIPE:EPOCHS[:SEED], as in distill:20 or moco:2:1,
and starts from ImageNet's ResNet-18. The recipe `scratch` is MoCo v2 from random weights. Training
uses no labels, and each run's last backbone is scored. Runs that are in --output already are kept.
"""

from __future__ import annotations

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

DOWNLOAD, TEACHER = "hf:timm/resnet18.a1_in1k", "hf:facebook/dinov2-small"
SIZE, FEW_LABELS, DRAWS = 112, 10, 40


def call(args: argparse.Namespace, name: str, *words: object) -> dict[str, Any]:
    command = [str(args.bin / f"passl_{name}"), *map(str, words), "--json"]
    result: dict[str, Any] = json.loads(subprocess.check_output(command))
    return result


def train(args: argparse.Namespace, run: str, *overrides: str) -> Path:
    recipe, epochs, seed = [*run.split(":"), "0"][:3]
    words = ["-c", "moco.yaml"] if recipe == "scratch" else ["-c", f"{recipe}.yaml"]
    words += [] if recipe == "scratch" else ["--pretrained", DOWNLOAD]
    folder: Path = args.output / "-".join([recipe, epochs, seed, *overrides])
    words += ["--data", str(args.unlabelled or args.set / "train"), "--output", str(folder)]
    settings = [f"data.image_size={SIZE}", f"epochs={epochs}", f"seed={seed}", *overrides]
    call(args, "train", *words, "--resume", "-o", *settings, "report=false", "keep_checkpoints=1")
    return folder


def described(scores: dict[str, Any]) -> str:
    low, high = scores["linear_top1_interval"]
    few = scores["fractions"][0]["linear_top1"]
    text = f"{scores['linear_top1']:.1f} ({low:.1f} to {high:.1f}), with few labels {few:.1f}"
    if gain := scores.get("versus_first"):
        low, high = gain["interval"]
        text += f"; {gain['difference']:+.1f} ({low:+.1f} to {high:+.1f}) on the download"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="or `teacher`, for DINOv2-S itself")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--unlabelled", type=Path, help="the images to train on, if not SET/train")
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build" / "bin")
    args = parser.parse_args()

    # A run of no steps has the download's weights, with the preprocessing of the other runs.
    models: list[object] = [train(args, "moco:1", "max_steps=0")]
    models += [TEACHER if run == "teacher" else train(args, run) for run in args.runs]
    images = [path for path in (args.set / "train").rglob("*") if path.is_file()]
    fraction = FEW_LABELS * len({path.parent for path in images}) / len(images)
    sides = ["--train", args.set / "train", "--val", args.set / "val", "--fractions", fraction]
    sides += ["--repeats", DRAWS]
    probed = call(args, "probe", "--checkpoint", *models, *sides, "--image-size", SIZE)
    for name, scores in zip(["download", *args.runs], probed["checkpoints"], strict=True):
        print(f"{args.set.name} {name}: {described(scores)}")


if __name__ == "__main__":
    main()
