"""Writes tests/fixtures: what PyTorch and torchvision compute, so that the tests need neither.

Run `python -m oracle.make_fixtures` in tools/. With `--methods`, it writes only their fixture.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import lightly
import torch
import torchvision
from safetensors.torch import save_file

from oracle import augmentations, files, harness, methods, moco, torch_files, two_views

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "fixtures"

RUNS = {
    "moco_basic": moco.Run("resnet18", "small", size=10, batch=6, groups=2, queue=10),
    # Uneven groups, a queue shorter than the batch, warm-up and clipping.
    "moco_bottleneck": moco.Run(
        "resnet50", "imagenet", size=45, batch=11, groups=3, queue=7, warmup=2, clip=0.5
    ),
}
TWO_VIEW_RUNS = {
    "simclr": moco.Run("resnet18", "small", size=10, batch=7, groups=2, queue=0, clip=1),
    "byol": moco.Run("resnet18", "small", size=10, batch=8, groups=3, queue=0, warmup=2),
}


def write_others(versions: dict[str, str]) -> None:
    for name, run in RUNS.items():
        metadata = versions | {"recipe": json.dumps(run.recipe())}
        save_file(moco.record(run), FOLDER / f"{name}.safetensors", metadata)
    for name, run in TWO_VIEW_RUNS.items():
        metadata = versions | {"recipe": json.dumps(two_views.recipe(run, name))}
        save_file(two_views.record(run, name), FOLDER / f"{name}.safetensors", metadata)
    save_file(augmentations.record(), FOLDER / "augmentations.safetensors", versions)
    save_file(files.record(), FOLDER / "files.safetensors", versions)
    torch_files.write(FOLDER / "weights")


def write_methods(versions: dict[str, str]) -> None:
    torch.set_default_dtype(torch.float64)  # lightly makes tensors of its own
    results, metadata = {}, versions | {"lightly": lightly.__version__}
    for name, case in methods.CASES.items():
        metadata[f"{name}.recipe"] = json.dumps(case.whole_recipe())
        for part, values in zip(("loss", "gradients", "state"), harness.record(case), strict=True):
            results[f"{name}.{part}"] = values
    save_file(results, FOLDER / "methods.safetensors", metadata)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", action="store_true")
    versions = {"torch": str(torch.__version__), "torchvision": torchvision.__version__}
    if not parser.parse_args().methods:
        write_others(versions)
    write_methods(versions)


if __name__ == "__main__":
    main()
