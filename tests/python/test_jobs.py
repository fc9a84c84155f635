import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import passl

EXAMPLES = Path(__file__).resolve().parents[2] / "python" / "examples"


def command(name, *words):
    program = Path(os.environ["PASSL_BIN"]) / name
    return json.loads(subprocess.check_output([program, "--json", *map(str, words)]))


def words_of(overrides):
    return [f"{key}={value}" for key, value in overrides.items()]


def test_training_is_the_commands_bit_for_bit(pictures, tiny, trained, tmp_path):
    settings = ["-o", "max_steps=6", *words_of(tiny)]
    command(
        "passl_train", "-c", "moco.yaml", "--data", pictures[0], "--output", tmp_path, *settings
    )
    for name in ("last.safetensors", "backbone.safetensors"):
        assert (tmp_path / name).read_bytes() == (trained / name).read_bytes()


def test_a_run_saves_when_on_step_says_stop_or_raises(pictures, tiny, trained, tmp_path):
    seen = []

    def on_step(step):
        seen.append(step)
        if step["step"] == 4:
            raise KeyError("mine")
        return step["step"] != 2

    def train():
        overrides = tiny | {"max_steps": np.int64(6)}
        return passl.train(
            "moco.yaml", overrides, on_step, data=pictures[0], output=tmp_path, resume=True
        )

    first = train()
    assert (first["steps"], first["stopped"]) == (2, True)
    with pytest.raises(KeyError, match="mine"):
        train()
    assert not train()["stopped"]
    logged = [json.loads(line) for line in (trained / "metrics.jsonl").read_text().splitlines()]
    assert [(s["step"], s["loss"]) for s in seen] == [(s["step"], s["loss"]) for s in logged]


def test_other_threads_run_and_ctrl_c_saves(pictures, tiny, tmp_path):
    def interrupt():
        while not (tmp_path / "last.safetensors").exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        passl.train("moco.yaml", tiny | {"epochs": 10**6}, data=pictures[0], output=tmp_path)
    taken = len((tmp_path / "metrics.jsonl").read_text().splitlines())
    assert passl.train(overrides={"max_steps": 1}, resume=tmp_path)["steps"] == taken


def test_bad_input_is_an_ordinary_exception(pictures, trained, tmp_path):
    with pytest.raises(ValueError, match="nearest known key is 'epochs'"):
        passl.train("moco.yaml", {"epocs": 1}, data=pictures[0], output=tmp_path / "run")
    with pytest.raises(passl.InputError, match="nowhere"):
        passl.Encoder(tmp_path / os.fsdecode(b"nowhere\xff"))
    encoder = passl.Encoder(trained)
    for images, words in [
        ([tmp_path / "gone.jpg"], "gone.jpg"),
        ([np.zeros((9, 9, 3), np.int64)], "int64"),
        ([np.zeros((9, 9, 7), np.uint8)], "image 0"),
        (np.zeros((9, 9, 3), np.uint8), "For one image"),
    ]:
        with pytest.raises(passl.InputError, match=words):
            encoder.embed(images)


def test_features_and_scores_are_the_commands(pictures, trained, tmp_path):
    root, pixels = pictures
    command("passl_embed", "--checkpoint", trained, "--data", root, "--output", tmp_path / "x.npy")
    want = np.load(tmp_path / "x.npy")
    encoder = passl.Encoder(trained)
    features, names = encoder.embed_dataset(root)
    assert names == (tmp_path / "x.txt").read_text().splitlines()
    batch = np.stack([pixels[Path(name)] for name in names])
    for got in (features, encoder.embed(root), encoder.embed(names), encoder.embed(batch)):
        np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(encoder.embed(batch[::-2] / 255), want[::-2])
    assert encoder.embed([]).shape == (0, encoder.feature_count)
    scores = command("passl_probe", "--checkpoint", trained, "--train", root)
    assert passl.probe(trained, root) == scores


def test_another_image_size_is_the_commands(pictures, trained, tmp_path):
    words = ["--checkpoint", trained, "--data", pictures[0], "--output", tmp_path / "x.npy"]
    command("passl_embed", *words, "--image-size", 44)
    larger = passl.Encoder(trained, image_size=44).embed(pictures[0])
    np.testing.assert_array_equal(larger, np.load(tmp_path / "x.npy"))
    assert not np.allclose(larger, passl.Encoder(trained).embed(pictures[0]))
    with pytest.raises(passl.InputError, match="image_size is 0"):
        passl.Encoder(trained, image_size=0)
    with pytest.raises(passl.InputError, match="only a public RGB model"):
        passl.Encoder(trained, channels=5)


def test_an_array_may_have_alpha_but_not_channels_first(pictures, trained):
    pixels = next(iter(pictures[1].values()))
    opaque = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    plain, with_alpha = passl.Encoder(trained).embed([pixels, opaque])
    np.testing.assert_allclose(with_alpha, plain, atol=1e-6)
    with pytest.raises(passl.InputError, match="channels to the end"):
        passl.Encoder(trained).embed([pixels.transpose(2, 0, 1)])


def test_the_sweep_example(pictures, tiny, tmp_path):
    words = [EXAMPLES / "sweep.py", pictures[0], tmp_path, "epochs=1", *words_of(tiny)]
    lines = subprocess.check_output([sys.executable, "-B", *words], text=True).splitlines()
    assert [line.endswith("after 6 steps") for line in lines] == [True, True, True, False]
    assert lines[-1].startswith("best: lr 0.")


def test_a_classifier_answers_as_the_command_does(pictures, trained, tmp_path):
    root, pixels = pictures
    saved = tmp_path / "classifier.safetensors"
    passl.probe(trained, root, save=saved)
    command(
        "passl_predict", "--checkpoint", saved, "--data", root, "--output", tmp_path / "labels.csv"
    )
    paths, wanted, confidences = np.loadtxt(
        tmp_path / "labels.csv", str, delimiter=",", skiprows=1
    ).T
    classifier = passl.Classifier(saved)
    assert classifier.classes == ["b", "g", "r"]
    assert classifier.predict_dataset(root)[::2] == (list(wanted), list(paths))
    labels, own = classifier.predict([pixels[Path(path)] for path in paths])
    assert labels == list(wanted) == [Path(path).parent.name for path in paths]
    np.testing.assert_allclose(own, confidences.astype(float), atol=1e-5)
    assert classifier.probabilities([]).shape == (0, 3)
    with pytest.raises(passl.InputError, match="without a classifier"):
        passl.Classifier(trained)
