"""Times whole commands beside lightly and PyTorch.

Run it on a quiet machine, with a Python that has them. The rival first tries its set-ups on a
short piece of the work, and then gets the fastest.
"""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench_step import PRECISIONS, SETUPS, TOOLS, measure

RIVALS_MEMORY = SETUPS["eager-huge"][0]
SHORT_RUN = ["--config", "cifar10/moco_v2_small.yaml"]
UNTRAINED_RESNET = "resnet50"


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


def model_to_embed(args: argparse.Namespace, data: Path, scratch: Path) -> str:
    if args.model != UNTRAINED_RESNET:
        return str(Path(args.model).resolve() if Path(args.model).exists() else args.model)
    run = scratch / "run"
    settings = ["-o", f"backbone={args.model}", "data.image_size=224", "batch_size=32"]
    training = ours(args, "train", "-c", "moco.yaml", "--data", data, "--output", run, *settings)
    timed([*training, "max_steps=0"])
    return str(run)


def embed(args: argparse.Namespace, scratch: Path) -> None:
    """PyTorch runs the model's timm export, so both sides have the same weights and sizes."""
    photos = sorted(file for file in args.data.rglob("*") if file.suffix.lower().startswith(".jp"))
    data, exported, count = scratch / "photos", scratch / "timm", 192
    (data / "all").mkdir(parents=True)
    for index in range(count):
        shutil.copy(photos[index % len(photos)], data / "all" / f"{index}.jpg")
    model = ["--checkpoint", model_to_embed(args, data, scratch), "--image-size", args.image_size]
    timed(ours(args, "export", *model, "--output", exported / "model.safetensors"))

    def seconds(command: list[str]) -> float:
        return float(json.loads(timed(command)[1])["seconds"])

    def trial(command: list[str]) -> tuple[float, list[str]]:
        taken = seconds(command)
        setup = " ".join(word for word in command if "=" in word or word == "--compile")
        print(f"PyTorch with {setup}: {count / taken:.3g} images/s", flush=True)
        return taken, command

    for precision in PRECISIONS:
        common = ["--data", data, "--precision", precision]
        sizes = [(f"--batch={size}", f"--workers={n}") for size, n in ((4, 0), (4, 1), (16, 1))]
        best = min(trial(rival("timed_embed", "--model", exported, *common, *s)) for s in sizes)
        if not args.eager:
            best = min(best, trial([*best[1], "--compile"]))
        output = ["--device", "cpu", "--output", scratch / "x.npy"]
        command = ours(args, "embed", *common, *model, *output)
        turns = [(timed(command)[0], seconds(best[1])) for _ in range(3)]
        own, theirs = (count / statistics.median(side) for side in zip(*turns, strict=True))
        print(f"{precision}: {own:.3g} images/s, PyTorch {theirs:.3g}: {own / theirs:.2f}x")


def distill(args: argparse.Namespace, scratch: Path) -> None:
    """Our time runs from the command to the checkpoint. PyTorch's covers only its steps."""

    def seconds(*words: object) -> float:
        command = rival("timed_distill", args.data, "--size", args.image_size, *words)
        return float(json.loads(timed(command)[1])["seconds"])

    def trial(*setup: str) -> tuple[float, tuple[str, ...]]:
        taken = seconds(*setup, "--steps=8")
        print(f"PyTorch with {' '.join(setup)}: 8 steps take {taken:.1f} s", flush=True)
        return taken, setup

    best = min(trial(f"--precision={p}", f"--workers={n}") for p in PRECISIONS for n in (0, 1))
    if not args.eager:
        best = min(best, trial(*best[1], "--compile"))
    training = ours(args, "train", "-c", "distill.yaml", "--data", args.data, "--json", "-o")
    training += [f"data.image_size={args.image_size}", f"epochs={args.epochs}", "batch_size=32"]
    timed([*training, "--dry-run"])  # downloads the models
    own, output = timed([*training, "device=cpu", "--output", str(scratch / "run")])
    steps = json.loads(output)["steps"]
    theirs = seconds(*best[1], f"--steps={steps}")
    print(f"{steps} steps: ours {own:.0f} s, PyTorch {theirs:.0f} s: {theirs / own:.2f}x")


def main() -> None:
    parts = {part.__name__: part for part in (cifar, start, embed, distill)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument(
        "data",
        type=lambda path: Path(path).resolve(),
        help="any images for embed and distill, or else CIFAR-10's folders train and test",
    )
    parser.add_argument("--bin", type=Path, default=TOOLS.parent / "build" / "bin")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument(
        "--model",
        default="hf:facebook/dinov2-small",
        help=f"for embed: any MODEL, or {UNTRAINED_RESNET} for an untrained one",
    )
    parser.add_argument("--image-size", type=int, default=224, help="for embed and distill")
    parser.add_argument("--eager", action="store_true", help="do not try torch.compile")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[args.part](args, Path(scratch))


if __name__ == "__main__":
    main()
