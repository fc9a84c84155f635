"""The images and recipes that all cases share, and the results of undisturbed runs on them."""

import json
import os
import random
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("PASSL_BIN", ROOT / "build/bin"))
TRAIN_SBATCH = ROOT / "tools/train.sbatch"

# A run saves in the background at this step. If a gate holds that save, the run waits for it when
# the next one is due.
SAVED_STEP = 3

RECIPE = f"""\
base: moco.yaml
backbone: {{width: 4}}
method: {{queue_size: 20}}
batch_size: 8
epochs: 4
device: cpu
log_every: 1
checkpoint_every: {SAVED_STEP}
"""

SWEEP = """\
base: small.yaml
set: {{data.train: {0}/train, report: false}}
grid: {{optimizer.lr: [0.001, 0.03, 0.3]}}
probe: {{train: {0}/train, val: {0}/val}}
halving: {{factor: 3}}
"""


def write_images(folder: Path) -> None:
    """The noise is strong enough for the trials of a sweep to score differently."""
    draws = random.Random(0)
    for band, name in enumerate(("red", "green", "blue")):
        for i in range(32):
            file = folder / ("train" if i < 16 else "val") / name / f"{i:02}.ppm"
            file.parent.mkdir(parents=True, exist_ok=True)
            pixels = bytes(draws.randrange(220) + 30 * (j % 3 == band) for j in range(12 * 12 * 3))
            file.write_bytes(b"P6 12 12 255\n" + pixels)


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        write_images(folder)
        (folder / "small.yaml").write_text(RECIPE)
        (folder / "sweep.yaml").write_text(SWEEP.format(folder))
        self.training = ["--config", f"{folder}/small.yaml", "--data", f"{folder}/train"]
        self.training += ["-o", f"data.val={folder}/val", "--json"]
        self.sweeping = ["passl_sweep", "--config", f"{folder}/sweep.yaml"]

        self.sweep = folder / "sweep"
        self.winner: str = json.loads(
            self.run(*self.sweeping, "--output", str(self.sweep), "--json")
        )["best"]["trial"]
        for ranks in (1, 2):
            self.run(
                "passl_train", *self.training, f"--output={self.calm(ranks)}", f"--nproc={ranks}"
            )

    def calm(self, ranks: int) -> Path:
        """Returns the folder of the undisturbed run on that many ranks."""
        return self.folder / f"calm{ranks}"

    @staticmethod
    def run(*words: str) -> str:
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


def assert_same_files(ours: Path, calm: Path, *names: str) -> None:
    for name in names:
        assert (ours / name).read_bytes() == (calm / name).read_bytes(), f"{name} differs"
