"""Runs every block of the two tutorials as it stands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from programs import BIN, ROOT, rows_of, write_classes


def blocks_of(page):
    """The shell blocks, and the one block of Python that ends the page."""
    *shell, (language, script) = re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL
    )
    assert language == "python"
    assert {language for language, _ in shell} == {"sh"}
    return [code for _, code in shell], script


def run_shell(blocks, folder):
    path = os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        ["bash", "-euxc", "".join(blocks)], cwd=folder, env={**os.environ, "PATH": path}, check=True
    )


def test_from_images_to_a_backbone(tmp_path):
    write_classes(tmp_path / "photos", "abcd", 8, sides=(66, 80))
    write_classes(tmp_path / "labelled", ["cracked", "sound"], 10, sides=(66, 80), seed=1)
    shell, script = blocks_of("tutorial.md")
    run_shell(shell, tmp_path)
    script += "\nimport numpy; numpy.save('theirs.npy', features.numpy())"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "theirs.npy"), np.load(tmp_path / "features.npy"), atol=1e-4
    )


def test_from_images_without_labels_to_a_classifier(tmp_path):
    truth = {}
    (tmp_path / "photos").mkdir()
    for index, path in enumerate(
        sorted(
            write_classes(
                tmp_path / "truth", ["cracked", "sound"], 20, sides=(66, 80), contrast=90
            ).glob("*/*")
        )
    ):
        shutil.copy(path, tmp_path / "photos" / f"{index}.png")
        truth[f"photos/{index}.png"] = path.parent.name
    (settings, exploring, *rest), script = blocks_of("tutorial-classifier.md")
    run_shell([settings, exploring], tmp_path)
    selected = (tmp_path / "found" / "selected.txt").read_text().splitlines()
    (tmp_path / "labels.csv").write_text("".join(f"{path},{truth[path]}\n" for path in selected))
    run_shell([settings, *rest], tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    theirs = {
        path: (label, float(confidence))
        for path, label, confidence in map(str.split, printed.splitlines())
    }
    ours = rows_of(tmp_path / "predictions.csv")
    assert len(ours) == len(theirs) == 40
    for row in ours:
        assert row["label"] == theirs[row["path"]][0]
        assert abs(float(row["confidence"]) - theirs[row["path"]][1]) < 0.01
    assert np.mean([row["label"] == truth[row["path"]] for row in ours]) > 0.85
