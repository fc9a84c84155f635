"""Writes tests/fixtures/rand_augment.safetensors: a picture after each of timm's operations.

Run `python -m oracle.rand_augment` in tools/, with a Python that has timm.
"""

from __future__ import annotations

from pathlib import Path
from unittest import mock

import numpy as np
import PIL
import timm
from PIL import Image
from safetensors.numpy import save_file
from timm.data.auto_augment import rand_augment_transform

FILE = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "rand_augment.safetensors"
FILL = (124, 116, 104)
# A signed magnitude and an interpolation.
CASES = ((9, Image.Resampling.BICUBIC), (-4, Image.Resampling.BILINEAR))


def picture() -> Image.Image:
    """Noise, a ramp and a flat patch. It has enough pixels to equalise, and no black or white."""
    pixels = np.random.default_rng(0).integers((20, 60, 5), (240, 180, 130), (21, 26, 3))
    pixels[:6] = np.arange(26)[:, None] * (7, 3, 4) + 30
    pixels[6:12, :8] = 128
    return Image.fromarray(pixels.astype(np.uint8))


def main() -> None:
    results = {"image": np.asarray(picture())}
    for level, interpolation in CASES:
        settings = {"img_mean": FILL, "interpolation": interpolation}
        operations = rand_augment_transform(f"rand-m{abs(level)}-inc1", settings).ops
        for index, operation in enumerate(operations):
            operation.prob = 1
            # The only draw that is left is that of the sign.
            with mock.patch("random.random", return_value=float(level < 0)):
                results[f"{index}.{level}"] = np.asarray(operation(picture()))
    save_file(results, FILE, {"timm": timm.__version__, "pillow": PIL.__version__})


if __name__ == "__main__":
    main()
