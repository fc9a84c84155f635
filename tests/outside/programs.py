"""Running our programs on pictures made for the purpose."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PASSL_BIN", ROOT / "build" / "bin"))
# A child's peak memory starts from its parent's, so a small parent measures it.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
open(sys.argv[1], "w").write(str(usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status) % 256)
"""


def run(program, *arguments, status=0):
    command = [BIN / program, *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def attempt(program, *arguments):
    """Runs under a cap of 1 GB of memory. Returns the status, all the text and the peak in MB."""
    command = ["prlimit", f"--data={1 << 30}", BIN / program, *map(str, arguments)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as text,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        measured = [sys.executable, "-S", "-c", MEASURE, peak.name, *command]
        status = subprocess.run(measured, stdout=text, stderr=text, check=False).returncode
        text.seek(0)
        return status, text.read(), int(peak.read()) / 1000


def rows_of(table):
    with Path(table).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def tiles_of(data, output, *flags, size=8192):
    """Each row of tiles.csv, with the tile's `pixels`. By default, those are whole images."""
    run("passl_data", "tile", "--data", data, "--output", output, "--size", size, *flags)
    rows = rows_of(output / "tiles.csv")
    for row in rows:
        path = output / row["path"]
        row["pixels"] = (
            tifffile.imread(path) if path.suffix == ".tif" else np.asarray(Image.open(path))
        )
    return rows


def train(data, output, *overrides):
    settings = ["batch_size=8", "precision=fp32", "log_every=1", *overrides]
    run(
        "passl_train",
        "-c",
        "moco.yaml",
        "--data",
        data,
        "--output",
        output,
        "--resume",
        "-o",
        *settings,
    )
    return output


def embed(checkpoint, data):
    """The features, and the path of each row."""
    array = Path(checkpoint).parent / "features.npy"
    run("passl_embed", "--checkpoint", checkpoint, "--data", data, "--output", array)
    return np.load(array), array.with_suffix(".txt").read_text().splitlines()


def picture(random, height, width, tint=(0, 0, 0)):
    """Smooth blotches under a little noise."""
    coarse = Image.fromarray(random.integers(40, 215, (4, 4, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.BICUBIC), dtype=float)
    return (smooth + tint + random.normal(0, 8, smooth.shape)).clip(0, 255).astype(np.uint8)


def write_classes(folder, names, each, sides=(12, 13), contrast=40, seed=0):
    """A folder for each class, whose pictures share a tint."""
    random = np.random.default_rng(seed)
    for index, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        tint = contrast * np.cos(2 * np.pi * (index / len(names) + np.arange(3) / 3))
        for i in range(each):
            pixels = picture(random, *random.integers(*sides, 2), tint)
            Image.fromarray(pixels).save(folder / name / f"{i}.png", compress_level=0)
    return folder
