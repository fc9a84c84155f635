"""Times the work that users wait for beside its rivals, and prints one table.

Run it on a quiet machine, with a Python that has PyTorch, timm, ONNX Runtime and OpenVINO. A rival
first tries its set-ups on a short piece of the work. The fastest then takes turns with us, and a
figure is the median of those rounds' ratios. Our times for embedding and distillation run from the
command to its end. The rivals' leave out their start, and the loading and compiling of models.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_jobs import ours, rival, timed
from bench_layouts import two_ranks
from bench_step import PRECISIONS, WORKLOADS, add_step_arguments, compare

Rows = Iterator[tuple[str, str]]
# Images in our turn, which includes our start; in a rival's turn; and in a trial of a set-up.
EMBEDDED, THEIRS, TRIED = 384, 96, 32


def resnet_step(args: argparse.Namespace, _: Path) -> Rows:
    for precision in PRECISIONS:
        speed, memory = compare(args, WORKLOADS["resnet50"], precision)
        yield f"MoCo v2 step, ResNet-50, {precision}, against PyTorch", f"{speed:.2f}x"
        yield f"Its peak memory in {precision}", f"{memory:.2f}x"


def vit_step(args: argparse.Namespace, _: Path) -> Rows:
    speed = compare(args, WORKLOADS["vit_small"], "fp32")[0]
    yield "MoCo v2 step, ViT-S/16, fp32, against PyTorch", f"{speed:.2f}x"


def embedding(args: argparse.Namespace, scratch: Path, name: str, model: str) -> Rows:
    """The rivals run the model's timm export, so all have the same weights and sizes."""
    photos = sorted(f for f in args.photos.rglob("*") if f.suffix.lower().startswith(".jp"))
    data, exported = scratch / "photos", scratch / "timm"
    (data / "all").mkdir(parents=True)
    for index in range(EMBEDDED):
        shutil.copy(photos[index % len(photos)], data / "all" / f"{index:03}.jpg")
    source = ["--checkpoint", model, "--image-size", 224]
    timed(ours(args, "export", *source, "--output", exported / "model.safetensors"))

    def speed(setup: tuple[str, int, int], images: int) -> float:
        runtime, batch, streams = setup
        words = ["--model", exported, "--data", data, "--runtime", runtime, "--images", images]
        output = timed(rival("timed_embed", *words, "--batch", batch, "--streams", streams))[1]
        rate = float(json.loads(output.splitlines()[-1])["images_per_s"])
        print(f"  {runtime}, batch {batch}, {streams} streams: {rate:.3g} images/s", flush=True)
        return rate

    print(f"embedding with {name}", flush=True)
    cores = len(os.sched_getaffinity(0))
    sizes = [(1, cores), (4, cores), (4, 1)]
    best = {}
    for runtime in ("ONNX Runtime", "OpenVINO", "PyTorch"):
        fastest = max((speed(setup := (runtime, *size), TRIED), setup) for size in sizes)
        if runtime == "PyTorch" and "onednn" in args.setups:
            # PyTorch gives a 1x1 convolution to oneDNN only with several threads or 16 images.
            for onednn in (("PyTorch on oneDNN", 4, 1), ("PyTorch on oneDNN", 16, cores)):
                fastest = max(fastest, (speed(onednn, TRIED), onednn))
        if runtime == "PyTorch" and "compiled" in args.setups:
            compiled = ("torch.compile", *fastest[1][1:])
            fastest = max(fastest, (speed(compiled, TRIED), compiled))
        best[runtime] = fastest[1]

    command = ours(args, "embed", *source, "--data", data, "--output", scratch / "x.npy")
    ratios: dict[str, list[float]] = {runtime: [] for runtime in best}
    for _ in range(args.rounds):
        own = EMBEDDED / timed([*command, "--device", "cpu", "--precision", "fp32"])[0]
        print(f"  ours: {own:.3g} images/s", flush=True)
        for runtime, setup in best.items():
            ratios[runtime].append(own / speed(setup, THEIRS))
    for runtime, seen in ratios.items():
        yield f"Embedding with {name}, against {runtime}", f"{statistics.median(seen):.2f}x"


def resnet_embedding(args: argparse.Namespace, scratch: Path) -> Rows:
    return embedding(args, scratch, "ResNet-50", "hf:timm/resnet50.a1_in1k")


def vit_embedding(args: argparse.Namespace, scratch: Path) -> Rows:
    return embedding(args, scratch, "DINOv2-S", "hf:facebook/dinov2-small")


def distillation(args: argparse.Namespace, scratch: Path) -> Rows:
    """Each side has the precision that suits it: ours is what `precision: auto` chooses."""

    def seconds(setup: list[str], steps: int) -> float:
        command = rival("timed_distill", args.images, "--size=112", f"--steps={steps}", *setup)
        taken = float(json.loads(timed(command)[1])["seconds"])
        print(f"  PyTorch with {' '.join(setup)}: {steps} steps take {taken:.1f} s", flush=True)
        return taken

    print("distillation", flush=True)
    setups = [[f"--precision={p}", f"--workers={n}"] for p in PRECISIONS for n in (0, 1)]
    best = min((seconds(setup, 8), setup) for setup in setups)
    if "compiled" in args.setups:
        best = min(best, (seconds(compiled := [*best[1], "--compile"], 8), compiled))
    training = ours(args, "train", "-c", "distill.yaml", "--data", args.images, "--json", "-o")
    training += ["data.image_size=112", f"epochs={args.epochs}", "batch_size=32", "device=cpu"]
    timed([*training, "--dry-run"])  # downloads the models
    ratios = []
    for turn in range(args.rounds):
        own, output = timed([*training, "--output", str(scratch / str(turn))])
        print(f"  ours takes {own:.1f} s", flush=True)
        ratios.append(seconds(best[1], json.loads(output)["steps"]) / own)
    yield "A whole distillation run, against PyTorch", f"{statistics.median(ratios):.2f}x"


def ranks(args: argparse.Namespace, _: Path) -> Rows:
    yield "Two MoCo ranks against one", f"{two_ranks(args, 'moco_v2'):.2f}x"


def large_probe(args: argparse.Namespace, _: Path) -> Rows:
    """Passes are counted, not timed, so one run is enough."""
    fit = json.loads(timed(ours(args, "bench_probe", "--val-rows", 2000, "--json"))[1])
    ending = "converges" if fit["converged"] else "stops unconverged"
    result = f"{ending} in {fit['passes']:.0f} passes and {fit['peak_bytes'] / 1e9:.1f} GB"
    yield "Linear probe, 1.28 million x 2,048, 1,000 classes", result


def main() -> None:
    listed = [
        resnet_step,
        vit_step,
        resnet_embedding,
        vit_embedding,
        distillation,
        ranks,
        large_probe,
    ]
    parts: dict[str, Callable[[argparse.Namespace, Path], Rows]] = {p.__name__: p for p in listed}
    parser = argparse.ArgumentParser(description=__doc__)
    absolute = lambda text: Path(text).resolve()  # noqa: E731
    parser.add_argument("photos", type=absolute, help="JPEG files to embed")
    parser.add_argument("images", type=absolute, help="a folder for each class, to distil on")
    add_step_arguments(parser)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--epochs", type=int, default=2, help="of the distillation")
    args = parser.parse_args()
    table = [("Work", "Result"), ("---", "---")]
    for name in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            table += parts[name](args, Path(scratch))
    print("", *(f"| {work} | {result} |" for work, result in table), sep="\n")


if __name__ == "__main__":
    main()
