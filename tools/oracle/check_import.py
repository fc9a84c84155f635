"""Imports timm's pretrained ResNets, as safetensors and as .pth, and compares features with timm's.

Run `python -m oracle.check_import --bin ../build/bin --images FOLDER` in tools/. It downloads them.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download

from oracle.check_export import TOLERANCE, prepared, some_photos


def check(programs: Path, images: Path, backbone: str, folder: Path) -> bool:
    model = timm.create_model(f"{backbone}.a1_in1k", pretrained=True, num_classes=0).eval()
    pickled = folder / f"{backbone}.pth"
    torch.save(model.state_dict(), pickled)
    features = []
    for weights in (
        Path(hf_hub_download(f"timm/{backbone}.a1_in1k", "model.safetensors")),
        pickled,
    ):
        run = folder / (backbone + weights.suffix + ".run")
        settings = [f"backbone={backbone}", "data.image_size=224", "batch_size=8", "max_steps=0"]
        settings += ["method.hidden_dim=32", "report=false"]
        commands: list[list[str | Path]] = [
            [
                programs / "passl_train",
                "-c",
                "moco.yaml",
                "--pretrained",
                weights,
                "--output",
                run,
                "-o",
                *settings,
            ],
            [programs / "passl_embed", "--checkpoint", run, "--output", run / "features.npy"],
        ]
        for command in commands:
            subprocess.run([*command, "--data", images], check=True, capture_output=True)
        features.append(torch.from_numpy(np.load(run / "features.npy")))

    batch = prepared(run / "backbone.safetensors", (run / "features.txt").read_text().splitlines())
    with torch.no_grad():
        theirs = torch.cat([model(part) for part in batch.split(16)])
    gap = float((torch.stack(features) - theirs).abs().max())
    print(f"{backbone}: features up to {theirs.max():.1f} differ by at most {gap:.1e}")
    return gap <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the programs")
    parser.add_argument("--images", type=Path, required=True, help="a folder of photographs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        photos = some_photos(args.images, Path(scratch), 8)
        passed = [check(args.bin, photos, name, Path(scratch)) for name in ("resnet18", "resnet50")]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
