"""From image files, passl_embed must give the features that a model's publisher computes.

The exports of each model must give them too. Real weights come from the Hugging Face hub, and every
family is also checked with a tiny model of random weights. Set PASSL_TEST_LARGE_MODELS=1 to add the
real models that are too large for CI.
"""

import os
import subprocess
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from programs import BIN, picture, run
from publishers import FAMILIES, run_timm, run_transformers, save_timm

TOLERANCE = 1e-4
LARGE = pytest.mark.skipif(
    not os.environ.get("PASSL_TEST_LARGE_MODELS"),
    reason="set PASSL_TEST_LARGE_MODELS=1 to download and check the large public models",
)
# In each oblong shape, a crop's offset ends in a half for some of the models.
SHAPES = [(301, 240), (97, 131), (240, 333), (150, 203), (260, 260)]
OTHER_SIZE = 48
# timm's config.json cannot ask for the epsilon of 1e-12 that these families' norms have.
OTHER_EPSILON_IN_TIMM = {"vit", "vit-sharded", "mae"}
TOO_NARROW_FOR_TIMM = "resnet-bottleneck"


def write_images(folder, shapes, mode="RGB"):
    random = np.random.default_rng(0)
    for index, shape in enumerate(shapes):
        ending = "png" if index % 2 else "jpg"
        Image.fromarray(picture(random, *shape)).convert(mode).save(folder / f"{index}.{ending}")
    return folder


def assert_same(what, found, wanted):
    assert found.shape == wanted.shape, f"{what}: the shape is {found.shape}, not {wanted.shape}"
    assert np.std(wanted, axis=0).max() > 100 * TOLERANCE, f"{what}: all images look alike"
    errors = np.abs(found - wanted).reshape(len(found), -1).max(axis=1)
    print(f"{what}: the largest error is {errors.max():.2e}")
    assert errors.max() <= TOLERANCE, f"{what}: the largest error in each image is {errors}"


def size_flags(size):
    return [] if size is None else ["--image-size", size]


def our_features(model, images, scratch, *flags):
    """Returns passl_embed's features, in the order of the files' names."""
    array = scratch / "features.npy"
    run("passl_embed", "--checkpoint", model, "--data", images, "--output", array, *flags)
    return np.load(array)[np.argsort(array.with_suffix(".txt").read_text().splitlines())]


def published(name, model, run_theirs, images, size):
    paths = sorted(images.iterdir())
    pixels, features = run_theirs(str(model), paths, size)
    return SimpleNamespace(
        name=f"{name} at {pixels.shape[-1]} px",
        model=model,
        flags=size_flags(size),
        images=images,
        paths=paths,
        pixels=pixels,
        features=features,
    )


def check_embed(case, scratch):
    ours = our_features(case.model, case.images, scratch, *case.flags)
    assert_same(case.name, ours, case.features)


def export(case, output, *flags):
    run("passl_export", "--checkpoint", case.model, "--output", output, *case.flags, *flags)
    return output


def onnx_function(path):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    takes_floats = session.get_inputs()[0].type == "tensor(float)"

    def features_of(images):
        if takes_floats and images.dtype == np.uint8:
            images = images / np.float32(255)
        return session.run(["features"], {"images": images})[0]

    return features_of


def check_onnx(case, scratch):
    features_of = onnx_function(export(case, scratch / "plain.onnx"))
    assert_same(f"ONNX of {case.name}", features_of(case.pixels), case.features)


def check_onnx_with_preprocessing(case, scratch):
    features_of = onnx_function(export(case, scratch / "whole.onnx", "--preprocess"))
    mode = "RGB" if case.pixels.shape[1] == 3 else "L"
    decoded = [np.atleast_3d(Image.open(path).convert(mode)) for path in case.paths]
    features = np.concatenate([features_of(pixels[None]) for pixels in decoded])
    assert_same(f"ONNX with --preprocess of {case.name}", features, case.features)


def check_timm_export(case, scratch, epsilon=None):
    folder = export(case, scratch / "timm" / "model.safetensors").parent
    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    for layer in network.modules():
        if epsilon is not None and isinstance(layer, torch.nn.LayerNorm):
            layer.eps = epsilon
    with torch.no_grad():
        features = network(torch.from_numpy(case.pixels)).numpy()
    assert_same(f"timm's export of {case.name}", features, case.features)

    # timm and transformers round a crop's offset differently, so only the square image is compared.
    # timm also rounds resized pixels to bytes, which transformers does not do for DINOv3.
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    image = Image.open(case.paths[-1]).convert("RGB" if case.pixels.shape[1] == 3 else "L")
    rounding = 0.03 if case.name.startswith("dinov3") else 1e-5
    np.testing.assert_allclose(prepare(image), case.pixels[-1], rtol=0, atol=rounding)

    ours = our_features(folder, case.images, scratch)
    assert_same(f"our reading of the export of {case.name}", ours, case.features)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("photos"), SHAPES)


@pytest.fixture(scope="module")
def grey_photos(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("grey"), SHAPES, mode="L")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, photos, grey_photos):
    """Gives a function that returns a family's tiny model, with what its publisher computes."""
    root = tmp_path_factory.mktemp("tiny")
    cases = {}

    def case_of(family, size=None):
        run_theirs, save = FAMILIES[family]
        if not (root / family).exists():
            save(root / family)
        if (family, size) not in cases:
            images = grey_photos if family.endswith("grey") else photos
            cases[family, size] = published(family, root / family, run_theirs, images, size)
        return cases[family, size]

    return case_of


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("facebook/dinov2-small", None),
        ("facebook/dinov2-small", 126),
        ("timm/convnext_atto.d2_in1k", None),
        ("timm/convnext_atto.d2_in1k", 160),
        pytest.param("google/vit-base-patch16-224", None, marks=LARGE),
        pytest.param("google/vit-base-patch16-224", 160, marks=LARGE),
        pytest.param("microsoft/resnet-50", None, marks=LARGE),
        pytest.param("microsoft/resnet-50", 160, marks=LARGE),
        pytest.param("timm/vit_small_patch14_dinov2.lvd142m", None, marks=LARGE),
        pytest.param("timm/vit_small_patch14_dinov2.lvd142m", 224, marks=LARGE),
    ],
)
def test_real_weights(name, size, photos, tmp_path):
    run_theirs = run_timm if name.startswith("timm/") else run_transformers
    check_embed(published(name, f"hf:{name}", run_theirs, photos, size), tmp_path)


@pytest.mark.parametrize(
    "name", ["facebook/dinov2-small", pytest.param("microsoft/resnet-50", marks=LARGE)]
)
def test_exports_of_real_weights(name, photos, tmp_path):
    case = published(name, f"hf:{name}", run_transformers, photos, 112)
    check_onnx_with_preprocessing(case, tmp_path)
    check_timm_export(case, tmp_path)


@pytest.mark.parametrize("size", [None, OTHER_SIZE])
@pytest.mark.parametrize("family", FAMILIES)
def test_features(family, size, tiny, tmp_path):
    check_embed(tiny(family, size), tmp_path)


@pytest.mark.parametrize("family", FAMILIES)
def test_onnx_exports(family, tiny, tmp_path):
    check_onnx(tiny(family, OTHER_SIZE), tmp_path)
    check_onnx_with_preprocessing(tiny(family), tmp_path)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != TOO_NARROW_FOR_TIMM])
def test_timm_exports(family, tiny, tmp_path):
    epsilon = 1e-12 if family in OTHER_EPSILON_IN_TIMM else None
    check_timm_export(tiny(family, OTHER_SIZE), tmp_path, epsilon)


@pytest.mark.parametrize(
    ("family", "flags", "warning", "has_config"),
    [
        ("vit", [], "an epsilon of 1e-06", True),
        ("dinov2", [], "rounding: down", True),
        ("timm-vit", ["--image-size", "36"], "whole patches", False),
        (TOO_NARROW_FOR_TIMM, [], "no config for timm", False),
    ],
)
def test_export_says_what_timm_cannot_do(family, flags, warning, has_config, tiny, tmp_path):
    files = ["--checkpoint", tiny(family).model, "--output", tmp_path / "model.safetensors"]
    command = [BIN / "passl_export", *files, *flags]
    assert warning in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert (tmp_path / "config.json").exists() == has_config


def test_no_export_replaces_its_source(tiny):
    model = tiny("timm-vit").model
    before = {path: path.read_bytes() for path in model.iterdir()}
    run("passl_export", "--checkpoint", model, "--output", model / "model.safetensors", status=2)
    assert before == {path: path.read_bytes() for path in model.iterdir()}


@pytest.mark.parametrize(
    ("family", "is_fixed"), [("timm-vit", True), ("timm-dinov3", True), ("timm-convnext", False)]
)
def test_onnx_fixes_the_image_size_only_where_it_must(family, is_fixed, tiny, tmp_path):
    path = export(tiny(family), tmp_path / "model.onnx")
    shape = [axis.dim_value for axis in onnx.load(path).graph.input[0].type.tensor_type.shape.dim]
    assert shape == ([0, 3, 32, 32] if is_fixed else [0, 3, 0, 0])
    if not is_fixed:
        other = tiny(family, OTHER_SIZE)
        assert_same(other.name, onnx_function(path)(other.pixels), other.features)


@pytest.mark.parametrize("family", ["timm-vit", "dinov2"])
def test_grey_images_in_a_colour_model(family, tiny, grey_photos, tmp_path):
    run_theirs, _ = FAMILIES[family]
    check_embed(published(family, tiny(family).model, run_theirs, grey_photos, None), tmp_path)


@pytest.mark.parametrize(("name", "save"), [("a.safetensors", save_file), ("a.pth", torch.save)])
def test_a_bare_file_gets_the_usual_heads_and_preprocessing(name, save, photos, tmp_path):
    usual = {"crop_pct": 0.875, "mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}
    save_timm(tmp_path / "whole", "vit_tiny_patch16_224", embed_dim=192, preprocessing=usual)
    case = published(f"the bare file {name}", tmp_path / "whole", run_timm, photos, None)
    case.model = tmp_path / name
    save(load_file(tmp_path / "whole" / "model.safetensors"), case.model)
    check_embed(case, tmp_path)


def test_the_sharded_folder_has_several_files(tiny):
    assert len(list(tiny("vit-sharded").model.glob("*.safetensors"))) > 1
