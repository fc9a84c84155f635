"""Measures `passl_data explore` (docs/exploring.md). SET has the folders train and val.

faults SET FOREIGN  plants near-duplicates, images from FOREIGN and flipped labels in SET/train,
                    and gives the precision and recall for each
select SET          compares labelling the images of --select with labelling as many at random
scale               times 100,000 and 1,000,000 rows of made-up features, in turn
"""

from __future__ import annotations

import argparse
import csv
import os
import shutil
import subprocess
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

COPIES, FOREIGN, FLIPPED = 50, 30, 70  # of each kind
OUTLIER_THRESHOLD = 3.5
SELECTED, DRAWS, SHARE_IN_POOL = 70, 20, 0.8


def command(args: argparse.Namespace, name: str, *words: object) -> list[str]:
    return [str(args.bin / f"passl_{name}"), *map(str, words)]


def embed(args: argparse.Namespace, data: Path, name: str) -> Path:
    array: Path = args.output / f"{name}.npy"
    if not array.exists():
        model = ["--checkpoint", args.checkpoint, "--image-size", args.image_size]
        subprocess.check_output(command(args, "embed", *model, "--data", data, "--output", array))
    return array


def explore(args: argparse.Namespace, *words: object) -> Path:
    folder: Path = args.output / "found"
    subprocess.run(
        command(args, "data", "explore", *words, "--output", folder),
        check=True,
        capture_output=True,
    )
    return folder


def save_copy(kind: str, source: Path, target: Path, random: np.random.Generator) -> None:
    image = Image.open(source).convert("RGB")
    width, height = image.size
    if kind == "resized":
        scale = random.choice([0.5, 0.75, 1.5])
        image = image.resize(
            (round(scale * width), round(scale * height)), Image.Resampling.BICUBIC
        )
    if kind == "cropped":
        left, top, right, bottom = random.uniform(0, 0.08, 4)
        image = image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
    image.save(target, quality=int(random.integers(30, 70)) if kind == "resaved" else 85)


def plant(
    args: argparse.Namespace, folder: Path
) -> tuple[dict[str, set[frozenset[str]]], set[str], set[str]]:
    """Returns the planted pairs of each kind, the foreign images and the mislabelled ones."""
    random = np.random.default_rng(args.seed)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(args.set / "train", folder)
    classes = sorted(folder.iterdir())
    images = sorted(folder.glob("*/*"))
    chosen = (images[index] for index in random.permutation(len(images)))
    pairs = defaultdict(set)
    for kind in ["resaved", "resized", "cropped"] * COPIES:
        source = next(chosen)
        target = source.with_name(f"{kind}_{source.stem}.jpg")
        save_copy(kind, source, target, random)
        pairs[kind].add(frozenset([str(source), str(target)]))
    flipped = set()
    for _ in range(FLIPPED):
        source = next(chosen)
        others = [each for each in classes if each != source.parent]
        target = others[random.integers(len(others))] / f"{source.parent.name}_{source.name}"
        flipped.add(str(source.rename(target)))
    foreign = set()
    strangers = sorted(path for path in args.foreign.rglob("*") if path.is_file())
    for index in random.permutation(len(strangers))[:FOREIGN]:
        target = classes[random.integers(len(classes))] / f"foreign_{index}.jpg"
        Image.open(strangers[index]).convert("RGB").resize(Image.open(next(chosen)).size).save(
            target, quality=90
        )
        foreign.add(str(target))
    return pairs, foreign, flipped


def report(name: str, found: set[object], planted: set[object]) -> None:
    hits = len(found & planted)
    print(
        f"{name}: precision {100 * hits / max(1, len(found)):.1f}% of {len(found)} found, "
        f"recall {100 * hits / len(planted):.1f}% of {len(planted)} planted"
    )


def faults(args: argparse.Namespace) -> None:
    folder = args.output / "planted"
    pairs, foreign, flipped = plant(args, folder)
    found = explore(
        args, "--features", embed(args, folder, f"planted{args.seed}"), "--data", folder
    )
    with (found / "images.csv").open(newline="") as table:
        rows = list(csv.DictReader(table))
    groups = defaultdict(list)
    for row in rows:
        if row["duplicate_group"]:
            groups[row["duplicate_group"]].append(row["path"])
    paired: set[object] = {
        frozenset(pair) for group in groups.values() for pair in combinations(group, 2)
    }
    report("near-duplicate pairs", paired, set().union(*pairs.values()))
    print(
        "  recall by kind:",
        {kind: f"{len(own & paired)}/{len(own)}" for kind, own in pairs.items()},
    )
    outliers: set[object] = {
        row["path"] for row in rows if float(row["outlier_score"]) > OUTLIER_THRESHOLD
    }
    report("foreign images", outliers, set(foreign))
    # A foreign image has no right label, so it counts neither way.
    doubted: set[object] = {row["path"] for row in rows if row["suggested_label"]}
    report("flipped labels", doubted - foreign, set(flipped))


def labelled(array: Path) -> tuple[NDArray[np.float32], NDArray[np.str_]]:
    names = array.with_suffix(".txt").read_text().splitlines()
    return np.load(array), np.array([Path(name).parent.name for name in names])


def select(args: argparse.Namespace) -> None:
    features, labels = labelled(embed(args, args.set / "train", "train"))
    val = labelled(embed(args, args.set / "val", "val"))

    def accuracy(rows: NDArray[np.int64]) -> float:
        probe = make_pipeline(StandardScaler(), LogisticRegression(alpha=20, max_iter=1000))
        return 100 * float(probe.fit(features[rows], labels[rows]).score(*val))

    random = np.random.default_rng(args.seed)
    scores = []
    for _ in range(DRAWS):
        pool = random.permutation(len(labels))[: round(SHARE_IN_POOL * len(labels))]
        np.save(args.output / "pool.npy", features[pool])
        found = explore(args, "--features", args.output / "pool.npy", "--select", SELECTED)
        scores.append(
            (
                accuracy(pool[np.loadtxt(found / "selected.txt", np.int64)]),
                accuracy(pool[:SELECTED]),
            )
        )
    ours, chance = np.array(scores).T
    margin = 2.09 * np.std(ours - chance, ddof=1) / np.sqrt(DRAWS)
    gain = f"{np.mean(ours - chance):+.1f} +- {margin:.1f}"
    print(f"selected {ours.mean():.1f}, random {chance.mean():.1f}: {gain}")


def write_features(path: Path, rows: int) -> None:
    """A thousand overlapping clusters, with a spectrum that falls off as real features' does."""
    random = np.random.default_rng(0)
    spectrum = (1 + np.arange(384, dtype=np.float32)) ** -0.6
    centres = random.standard_normal((1000, 384), np.float32)
    rotation = np.linalg.qr(random.standard_normal((384, 384), np.float32))[0]
    array = np.lib.format.open_memmap(path, "w+", np.float32, (rows, 384))
    for block in np.split(array, rows // 10_000):
        spread = random.standard_normal(block.shape, np.float32)
        block[:] = (
            (centres[random.integers(1000, size=len(block))] + 0.7 * spread) * spectrum
        ) @ rotation
    array.flush()


def scale(args: argparse.Namespace) -> None:
    seconds = defaultdict(list)
    for rows in 100_000, 1_000_000, 100_000:
        array = args.output / f"rows{rows}.npy"
        if not array.exists():
            write_features(array, rows)
        began = time.perf_counter()
        words = command(
            args,
            "data",
            "explore",
            "--features",
            array,
            "--select",
            100,
            "--output",
            args.output / "found",
        )
        _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, words[0], words), 0)
        if status != 0:
            raise SystemExit("explore failed")
        seconds[rows].append(time.perf_counter() - began)
        print(
            f"{rows} rows: {seconds[rows][-1]:.1f} s, peak {usage.ru_maxrss / 1e6:.2f} GB",
            flush=True,
        )
    print(f"ratio {seconds[1_000_000][0] / np.mean(seconds[100_000]):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = {"faults": faults, "select": select, "scale": scale}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("set", type=Path, nargs="?")
    parser.add_argument("foreign", type=Path, nargs="?")
    parser.add_argument(
        "--output", type=Path, required=True, help="a folder for this set and model alone"
    )
    parser.add_argument("--checkpoint", default="hf:facebook/dinov2-small")
    parser.add_argument("--image-size", type=int, default=112)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build" / "bin")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    jobs[args.job](args)


if __name__ == "__main__":
    main()
