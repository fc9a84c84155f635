"""timm, ONNX Runtime and Paddle must give passl_embed's features from the exports."""

import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import tifffile
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file

from programs import embed, run, train, write_classes

TOLERANCE = 1e-4


def assert_same(theirs, ours):
    assert np.std(ours, axis=0).max() > 100 * TOLERANCE, "the features must tell the images apart"
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=TOLERANCE)


def trained(data, folder, *overrides):
    # Enough steps for the running statistics to differ from their start, and from one another.
    settings = ["max_steps=6", "optimizer.lr=0.001", "report=false", "checkpoint_every=6"]
    train(data, folder / "run", *settings, "method.hidden_dim=32", *overrides)
    features, paths = embed(folder / "run", data)
    return SimpleNamespace(run=folder / "run", features=features, paths=paths, folder=folder)


def export(model, name, *flags):
    run("passl_export", "--checkpoint", model.run, "--output", model.folder / name, *flags)
    return model.folder / name


def session(path):
    onnx.checker.check_model(path, full_check=True)
    runtime = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda images: runtime.run(["features"], {"images": images})[0]


def one_by_one(model, read):
    features_of = session(export(model, "whole.onnx", "--preprocess"))
    return np.concatenate([features_of(read(path)[None]) for path in model.paths])


def read_rgb(path):
    return np.asarray(Image.open(path).convert("RGB"))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("photos"), "abc", 4, sides=(60, 300))


@pytest.fixture(scope="module", params=["resnet18", "resnet50"])
def model(request, photos, tmp_path_factory):
    settings = [f"backbone={request.param}", "data.image_size=72", "data.std=[0.3, 0.25, 0.2]"]
    model = trained(photos, tmp_path_factory.mktemp(request.param), *settings)
    model.name = request.param
    folder = export(model, "timm/model.safetensors", "--format", "safetensors").parent
    model.timm = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model.timm))
    model.inputs = torch.stack([prepare(Image.open(path)) for path in model.paths])
    return model


def test_timm_needs_nothing_but_the_folder(model):
    with torch.no_grad():
        assert_same(model.timm(model.inputs).numpy(), model.features)


def test_onnx_takes_any_batch(model):
    features_of = session(export(model, "plain.onnx", "--format", "onnx"))
    assert_same(features_of(model.inputs.numpy()), model.features)
    assert features_of(model.inputs[:1, :, :40].numpy()).shape == (1, model.features.shape[1])


def test_onnx_can_do_the_preprocessing(model):
    assert_same(one_by_one(model, read_rgb), model.features)


@pytest.mark.parametrize(
    "overrides",
    [
        ["data.image_size=[24, 40]"],
        ["data.image_size=81", "data.preprocess=[center_crop]", "backbone.stem=unpooled"],
        [
            "data.image_size=32",
            "data.preprocess=[{name: resize, size: 37, interpolation: bicubic}, center_crop]",
        ],
    ],
    ids=["rectangular", "padded", "bicubic"],
)
def test_onnx_preprocessing_of_other_recipes(photos, tmp_path, overrides):
    model = trained(photos, tmp_path, "backbone.width=8", *overrides)
    assert_same(one_by_one(model, read_rgb), model.features)


def test_exports_of_five_deep_bands(tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "bands").mkdir()
    for i in range(8):
        pixels = random.integers(100, 1000 + 400 * i, (40 + 3 * i, 50, 5), dtype=np.uint16)
        tifffile.imwrite(
            tmp_path / "bands" / f"{i}.tif", pixels, photometric="minisblack", planarconfig="contig"
        )
    model = trained(tmp_path / "bands", tmp_path, "data.image_size=32", "backbone.stem=imagenet")
    assert_same(
        one_by_one(model, lambda path: tifffile.imread(path).astype(np.float32)), model.features
    )
    weights = export(model, "timm/model.safetensors")
    loaded = timm.create_model(f"local-dir:{weights.parent}", pretrained=True)
    np.testing.assert_array_equal(loaded.conv1.weight.detach(), load_file(weights)["conv1.weight"])


PADDLE = """
import sys, numpy, paddle
name, weights, inputs, output = sys.argv[1:]
net = getattr(paddle.vision.models, name)(num_classes=0)
assert net.set_state_dict(paddle.load(weights)) == ([], [])
net.eval()
numpy.save(output, net(paddle.to_tensor(numpy.load(inputs))).flatten(1).numpy())
"""


def test_paddle(model):
    inputs, output = model.folder / "inputs.npy", model.folder / "paddle.npy"
    np.save(inputs, model.inputs.numpy())
    weights = export(model, "backbone.pdparams", "--format", "paddle")
    # Paddle and PyTorch do not share a process well.
    subprocess.run([sys.executable, "-c", PADDLE, model.name, weights, inputs, output], check=True)
    assert_same(np.load(output), model.features)


def test_detectron2s_names(model):
    saved = pickle.loads(export(model, "backbone.pkl", "--format", "detectron2").read_bytes())
    assert saved["matching_heuristics"] is True
    assert saved["__author__"] != "Caffe2"
    theirs = model.timm.state_dict()
    assert len(saved["model"]) == sum(value.ndim > 0 for value in theirs.values())
    for name, in_timm in {
        "stem.conv1.weight": "conv1.weight",
        "stem.conv1.norm.running_var": "bn1.running_var",
        "res2.1.conv2.norm.bias": "layer1.1.bn2.bias",
        "res3.0.shortcut.weight": "layer2.0.downsample.0.weight",
        "res5.0.shortcut.norm.running_mean": "layer4.0.downsample.1.running_mean",
    }.items():
        assert saved["model"][name].flags.writeable
        np.testing.assert_array_equal(saved["model"][name], theirs[in_timm])
