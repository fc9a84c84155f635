"""Trains briefly, loads backbone.safetensors strictly into torchvision, and compares features.

The images go through torchvision's own transforms, set up from the file's metadata alone. Run
`python -m oracle.check_export --bin ../build/bin --images FOLDER` in tools/.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from PIL import Image, ImageOps
from safetensors import safe_open
from safetensors.torch import load_file
from torchvision import transforms

# Both absolute and relative, as in torch.allclose. A barely trained ResNet-50 has features above
# 50, where torchvision's own fp32 result is more than 1e-4 from its fp64 one.
TOLERANCE = 1e-4


def some_photos(images: Path, folder: Path, count: int) -> Path:
    """Writes a list of `count` files from all over the folder `images`, and returns its path."""
    files = sorted(path for path in images.rglob("*") if path.suffix.lower() in {".jpg", ".jpeg"})
    listing = folder / "photos.txt"
    chosen = files[:: max(1, len(files) // count)][:count]
    listing.write_text("".join(f"{path.resolve()}\n" for path in chosen))
    return listing


def metadata(weights: Path, key: str) -> Any:  # noqa: ANN401
    with safe_open(weights, "pt") as file:
        return json.loads(file.metadata()[key])


def prepared(weights: Path, images: list[str]) -> torch.Tensor:
    settings = metadata(weights, "preprocessing")
    prepare = transforms.Compose(
        [
            transforms.Resize(settings["preprocess"][0]["size"]),
            transforms.CenterCrop(settings["image_size"]),
            transforms.ToTensor(),
            transforms.Normalize(settings["mean"], settings["std"]),
        ]
    )
    return torch.stack(
        [prepare(ImageOps.exif_transpose(Image.open(path)).convert("RGB")) for path in images]
    )


def torchvision_features(weights: Path, images: list[str]) -> torch.Tensor:
    model = torchvision.models.get_model(metadata(weights, "architecture")["name"])
    model.fc = torch.nn.Identity()
    model.load_state_dict(load_file(weights), strict=True)
    with torch.no_grad():
        return torch.cat([model.eval()(part) for part in prepared(weights, images).split(16)])


def check(programs: Path, images: Path, backbone: str, folder: Path) -> bool:
    # Enough steps for the running statistics to settle, so that features have their usual size.
    settings = [f"backbone={backbone}", "data.image_size=72", "batch_size=4", "max_steps=25"]
    settings += ["precision=fp32", "checkpoint_every=1000", "data.std=[0.3, 0.25, 0.2]"]
    settings += ["method.hidden_dim=32", "optimizer.lr=0.001", "report=false"]
    weights, array = folder / "backbone.safetensors", folder / "features.npy"
    commands: list[list[str | Path]] = [
        [programs / "passl_train", "-c", "moco.yaml", "--output", folder, "-o", *settings],
        [programs / "passl_embed", "--checkpoint", weights, "--output", array],
    ]
    for command in commands:
        subprocess.run([*command, "--data", images], check=True, capture_output=True)

    theirs = torchvision_features(weights, array.with_suffix(".txt").read_text().splitlines())
    gaps = (torch.from_numpy(np.load(array)) - theirs).abs()
    error = float((gaps / (1 + theirs.abs())).max())
    print(f"{backbone}: features up to {theirs.max():.1f} differ by at most {gaps.max():.1e},")
    print(f"  which is {error:.1e} of 1 + the feature")
    return error <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the programs")
    parser.add_argument("--images", type=Path, required=True, help="a folder of photographs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        photos = some_photos(args.images, Path(scratch), 24)
        passed = [
            check(args.bin, photos, name, Path(scratch) / name) for name in ("resnet18", "resnet50")
        ]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
