"""Classifiers, dense features and the maps of stages, in ONNX Runtime and timm."""

import json

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from scipy.special import softmax

from programs import rows_of, run, train, write_classes

NAMES = ["=1+1", "crâcked", 'so"und,']


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifiers")
    write_classes(folder / "labelled", NAMES, 15, sides=(70, 80))
    write_classes(folder / "new", NAMES, 4, sides=(70, 80), seed=1)
    Image.open(folder / "new" / NAMES[0] / "0.png").convert("L").save(folder / "new" / "grey.png")
    small = ["data.image_size=64", "backbone.stem=imagenet", "max_steps=2", "report=false"]
    train(folder / "labelled", folder / "moco", *small)
    run(
        "passl_probe",
        "--checkpoint",
        folder / "moco",
        "--train",
        folder / "labelled",
        "--save",
        folder / "probe.safetensors",
    )
    run(
        "passl_train",
        "-c",
        "supervised.yaml",
        "--data",
        folder / "labelled",
        "--output",
        folder / "tuned",
        "--pretrained",
        folder / "moco",
        "-o",
        *small,
        "precision=fp32",
    )
    return folder


def predictions(work, model):
    """The paths, and the probabilities [images, classes]."""
    run(
        "passl_predict",
        "--checkpoint",
        work / model,
        "--data",
        work / "new",
        "--output",
        work / "labels.csv",
        "--probabilities",
    )
    rows = rows_of(work / "labels.csv")
    (work / "labels.csv").unlink()
    probabilities = np.array([[float(row[f"p_{name}"]) for name in NAMES] for row in rows])
    assert [row["label"].removeprefix("'") for row in rows] == [
        NAMES[best] for best in probabilities.argmax(1)
    ]
    assert not any(row["label"].startswith("=") for row in rows)
    assert [float(row["confidence"]) for row in rows] == list(probabilities.max(1))
    return [row["path"] for row in rows], probabilities


def in_timm(work, model, **options):
    folder = (work / model).with_suffix(".timm")
    run("passl_export", "--checkpoint", work / model, "--output", folder / "model.safetensors")
    network = timm.create_model(f"local-dir:{folder}", pretrained=True, **options).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return network, lambda paths: torch.stack(
        [transform(Image.open(path).convert("RGB")) for path in paths]
    )


@pytest.mark.parametrize("model", ["probe.safetensors", "tuned"])
def test_exports_give_the_confidences_of_predict(work, model):
    paths, wanted = predictions(work, model)
    run(
        "passl_export",
        "--checkpoint",
        work / model,
        "--output",
        work / "model.onnx",
        "--preprocess",
    )
    session = onnxruntime.InferenceSession(work / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == NAMES
    images = [np.atleast_3d(Image.open(path))[None] for path in paths]
    assert {image.shape[3] for image in images} == {1, 3}
    logits = np.concatenate([session.run(["logits"], {"images": image})[0] for image in images])
    np.testing.assert_allclose(softmax(logits, 1), wanted, atol=2e-3)

    network, load = in_timm(work, model)
    assert network.pretrained_cfg["label_names"] == NAMES
    with torch.no_grad():
        np.testing.assert_allclose(network(load(paths)).softmax(1), wanted, atol=2e-3)


def test_dense_features_and_stages_are_timms(work):
    summary = run(
        "passl_embed",
        "--checkpoint",
        work / "moco",
        "--data",
        work / "new",
        "--output",
        work / "dense.npy",
        "--dense",
    )
    assert summary["shape"] == [13, 2, 2, 512]
    network, load = in_timm(work, "moco")
    images = load((work / "dense.txt").read_text().splitlines())
    with torch.no_grad():
        wanted = network.forward_intermediates(
            images, indices=[1, 2, 3, 4], intermediates_only=True
        )
    np.testing.assert_allclose(
        np.load(work / "dense.npy"), wanted[-1].permute(0, 2, 3, 1), atol=1e-4
    )
    run("passl_export", "--checkpoint", work / "moco", "--output", work / "stages.onnx", "--stages")
    stages = onnxruntime.InferenceSession(work / "stages.onnx").run(
        [f"stage{i}" for i in (1, 2, 3, 4)], {"images": images.numpy()}
    )
    for ours, theirs in zip(stages, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "arguments", "stages"),
    [
        ("vit_tiny_patch16_224", {"img_size": 64, "depth": 8, "embed_dim": 48}, [1, 3, 5, 7]),
        ("convnext_atto", {"depths": [1, 1, 2, 1]}, [0, 1, 2, 3]),
    ],
)
def test_other_architectures_give_stages_and_classifiers_too(
    work, tmp_path, name, arguments, stages
):
    torch.manual_seed(0)
    source = timm.create_model(name, **arguments).eval()
    source.pretrained_cfg["input_size"] = (3, 64, 64)
    timm.models.save_for_hf(
        source, tmp_path / "source", model_args=arguments, safe_serialization=True
    )
    saved = tmp_path / "probe.safetensors"
    run(
        "passl_probe",
        "--checkpoint",
        tmp_path / "source",
        "--train",
        work / "labelled",
        "--save",
        saved,
    )
    paths, wanted = predictions(work, saved)
    network, load = in_timm(work, saved)
    images = load(paths)
    run("passl_export", "--checkpoint", saved, "--output", tmp_path / "stages.onnx", "--stages")
    ours = onnxruntime.InferenceSession(tmp_path / "stages.onnx").run(
        None, {"images": images.numpy()}
    )
    run(
        "passl_embed",
        "--checkpoint",
        saved,
        "--data",
        work / "new",
        "--output",
        tmp_path / "dense.npy",
        "--dense",
    )
    with torch.no_grad():
        np.testing.assert_allclose(network(images).softmax(1), wanted, atol=5e-3)
        maps = source.forward_intermediates(images, indices=stages, intermediates_only=True)
        (last,) = source.forward_intermediates(
            images, indices=1, norm=True, intermediates_only=True
        )
    np.testing.assert_allclose(softmax(ours[1], 1), wanted, atol=5e-3)
    for own, theirs in zip(ours[2:], maps, strict=True):
        np.testing.assert_allclose(own, theirs, atol=1e-4)
    np.testing.assert_allclose(np.load(tmp_path / "dense.npy"), last.permute(0, 2, 3, 1), atol=1e-4)
