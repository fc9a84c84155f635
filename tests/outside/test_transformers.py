"""Training Vision Transformers and ConvNeXts, against PyTorch with timm's models."""

import math
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from timm.models.convnext import ConvNeXt
from torch import nn

from programs import BIN, ROOT, embed, run, write_classes

sys.path.insert(0, str(ROOT / "tools"))
from oracle import transformers as papers

VIT = "backbone={name: vit_tiny, width: 16, depth: 3, heads: 2, patch_size: 4}"
SIZE, BATCH, EPOCHS = 16, 6, 5


@pytest.fixture(autouse=True)
def in_float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


class GivenDropPath(nn.Module):
    """Takes our factors, one for each use, in the place of timm's random ones."""

    def __init__(self):
        super().__init__()
        self.factors = []

    def forward(self, x):
        return x * self.factors.pop(0).view(-1, *[1] * (x.ndim - 1))


def drop_paths(branches, factors):
    """`branches` has each block with the name of a DropPath in it."""
    for (block, name), column in zip(branches, factors[:, :, 0].T, strict=True):
        if not isinstance(getattr(block, name), GivenDropPath):
            setattr(block, name, GivenDropPath())
        getattr(block, name).factors.append(column)


def branches_of(vit):
    return [(block, name) for block in vit.blocks for name in ("drop_path1", "drop_path2")]


def cosine_between(start, end, step):
    return end + (start - end) * (1 + math.cos(math.pi * step / EPOCHS)) / 2


class Steps:
    """Our three steps, with every setting at its default unless it is given."""

    def __init__(self, folder, recipe, *settings, size=SIZE):
        common = [f"data.image_size={size}", f"batch_size={BATCH}", f"epochs={EPOCHS}"]
        common += ["optimizer.lr=0.01", "optimizer.epsilon=1e-5", "schedule.warmup_epochs=0"]
        subprocess.run([BIN / "passl_record_steps", folder, recipe, *common, *settings], check=True)
        self.start, self.record, self.end = (
            load_file(folder / f"{name}.safetensors") for name in ("start", "steps", "end")
        )

    def inputs(self, step, kind):
        count = sum(name.startswith(f"{step}.{kind}.") for name in self.record)
        return [self.record[f"{step}.{kind}.{index}"] for index in range(count)]

    def follow(self, model, optimizer, loss_of, after=lambda _step: None, clip=math.inf):
        """Takes the same steps. `loss_of` gets the views, our draws and the step's number."""
        fixed = {name for name, weight in model.named_parameters() if not weight.requires_grad}
        for name, value in model.state_dict().items():
            ours = self.start.get(name, self.start.get(name.removeprefix("teacher.")))
            if name in fixed and name.endswith("pos_embed") and value[0, 0].abs().max() == 0:
                assert (value - ours).abs().max() < 1e-7  # tables are rounded to fp32
            if ours is not None:
                value.copy_(ours)

        mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
        for step in range(3):
            views = [
                ((x / 255 - mean) / std).permute(0, 3, 1, 2) for x in self.inputs(step, "view")
            ]
            for group in optimizer.param_groups:
                group["lr"] = cosine_between(0.01, 0, step)
            optimizer.zero_grad()
            loss = loss_of(views, self.inputs(step, "drawn"), step)
            loss.backward()
            norm = nn.utils.clip_grad_norm_(model.parameters(), clip)
            optimizer.step()
            after(step)
            ours = self.record[f"{step}.results"].tolist()
            theirs = [loss.item(), norm.item(), optimizer.param_groups[0]["lr"]]
            assert ours == pytest.approx(theirs, rel=1e-9), step

        theirs = model.state_dict()
        names = [name for name in self.end if not name.startswith(("velocity", "second_moment"))]
        for name in names:
            assert (self.end[name] - theirs[name]).abs().max() < 1e-9, name
        assert sum(not torch.equal(self.end[name], self.start[name]) for name in names) > 30


def small_vit(**more):
    return papers.vit(SIZE, 4, 16, 3, 2, **more)


def test_mae_takes_pytorchs_steps(tmp_path):
    steps = Steps(tmp_path, "mae.yaml", VIT, "method={decoder_width: 8, decoder_heads: 2}")
    model = papers.Mae(small_vit(), width=8, depth=2, heads=2)
    optimizer = papers.adamw(model, betas=(0.9, 0.95), eps=1e-5, weight_decay=0.05)

    def loss_of(views, drawn, _step):
        kept, hidden = drawn
        assert kept.shape == (BATCH, 1 + 4)
        assert (torch.cat([kept, hidden], 1).sort().values == torch.arange(17)).all()
        return model(views, kept[:, 1:].long() - 1)

    steps.follow(model, optimizer, loss_of)


def test_moco_v3_takes_pytorchs_steps(tmp_path):
    steps = Steps(tmp_path, "moco_v3.yaml", VIT, "method={hidden_dim: 24, dim: 8, momentum: 0.9}")
    model = papers.MocoV3(small_vit(), hidden=24, dim=8)
    optimizer = papers.adamw(model, spares_vectors=False, eps=1e-5, weight_decay=0.1)
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm1d)]

    # Our running statistics move once a step, towards the average over both views.
    def loss_of(views, _drawn, _step):
        before.clear()
        for norm in norms:
            before.extend((value, value.clone()) for value in (norm.running_mean, norm.running_var))
            norm.momentum = None
            norm.reset_running_stats()
        return model(views)

    def after(step):
        for value, old in before:
            value.lerp_(old, 0.9)
        model.move_teacher(cosine_between(0.9, 1, step))

    before = []
    steps.follow(model, optimizer, loss_of, after)


@pytest.mark.parametrize("masks_patches", [False, True])
def test_dino_takes_pytorchs_steps(tmp_path, masks_patches):
    method = "method={hidden_dim: 24, dim: 8, prototypes: 11, momentum: 0.9, freeze_epochs: 0}"
    more = ["backbone={layer_scale: true, registers: 2}", "method.patch_weight=1"] * masks_patches
    steps = Steps(tmp_path, "dino.yaml", VIT, method, "data.local_crops.count=2", *more)
    # timm resizes a table of positions in fp32, whatever its type is.
    backbone = small_vit(**{"init_values": 1e-5, "reg_tokens": 2} if masks_patches else {})
    model = papers.Dino(backbone, hidden=24, dim=8, prototypes=11)
    optimizer = papers.adamw(model, eps=1e-5)

    def loss_of(views, drawn, step):
        assert [view.shape[2] for view in views] == [16, 16, 8, 8]
        optimizer.param_groups[0]["weight_decay"] = cosine_between(0.04, 0.4, step)
        masks = []
        for view in range(4):
            if masks_patches and view < 2:
                hidden, listed, _weights = (drawn.pop(0) for _ in range(3))
                masks.append((hidden[:, :, 0] == 1, listed.long()))
            drop_paths(branches_of(backbone), drawn.pop(0))
        return model(views, masks)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "float", lambda tensor: tensor)
        move = lambda step: model.move_teacher(cosine_between(0.9, 1, step))  # noqa: E731
        steps.follow(model, optimizer, loss_of, move, clip=3)


@pytest.mark.parametrize("name", ["convnext_atto", "convnextv2_tiny"])
def test_a_supervised_convnext_takes_pytorchs_steps(tmp_path, name):
    shape = (
        f"backbone={{name: {name}, widths: [4, 6, 8, 10], depths: [1, 1, 2, 1], drop_path: 0.4}}"
    )
    method = "method={mixup: 0.8, cutmix: 1, label_smoothing: 0.1}"
    steps = Steps(tmp_path, "supervised.yaml", shape, method, size=64)
    is_v2 = "v2" in name
    backbone = ConvNeXt(
        num_classes=0,
        depths=(1, 1, 2, 1),
        dims=(4, 6, 8, 10),
        conv_mlp=not is_v2,
        use_grn=is_v2,
        ls_init_value=None if is_v2 else 1e-6,
    )
    model = nn.ModuleDict({"backbone": backbone, "classifier": nn.Linear(10, 2)})
    optimizer = papers.adamw(model, eps=1e-5, weight_decay=0.05)
    branches = [(block, "drop_path") for stage in backbone.stages for block in stage.blocks]

    def loss_of(views, drawn, step):
        rows, columns, _shares, factors = drawn
        drop_paths(branches, factors)
        blend, partners = (rows @ columns)[:, None], [0, 2, 4, 1, 3, 5]
        labels = nn.functional.one_hot(steps.record[f"{step}.labels"][:, 0].long(), 2).double()
        targets = labels.lerp(labels[partners], blend.mean((2, 3)))
        logits = model["classifier"](backbone(views[0].lerp(views[0][partners], blend)))
        return nn.functional.cross_entropy(logits, targets, label_smoothing=0.1)

    steps.follow(model, optimizer, loss_of)


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("mae.yaml", [VIT]),
        ("moco_v3.yaml", [VIT, "method.hidden_dim=32"]),
        ("dino.yaml", [VIT, "method={hidden_dim: 32, patch_weight: 1}"]),
        ("simclr.yaml", ["backbone={name: convnext_atto, depths: 1}"]),
    ],
)
def test_a_trained_backbone_loads_strictly_in_timm_and_gives_our_features(
    tmp_path, recipe, settings
):
    data = write_classes(tmp_path / "images", ["a", "b"], 8, sides=(32, 33))
    output, exported = tmp_path / "run", tmp_path / "timm" / "model.safetensors"
    length = ["batch_size=8", "epochs=2", "optimizer.lr=0.01", "precision=fp32", "report=false"]
    run("passl_train", "-c", recipe, "--data", data, "--output", output, "-o", *length, *settings)
    run("passl_export", "--checkpoint", output, "--format", "safetensors", "--output", exported)
    torch.set_default_dtype(torch.float32)
    model = timm.create_model(
        f"local-dir:{exported.parent}", pretrained=False, num_classes=0
    ).eval()
    model.load_state_dict(load_file(output / "backbone.safetensors"), strict=True)

    ours, paths = embed(output / "backbone.safetensors", data)
    config = timm.data.resolve_data_config(model=model)
    prepare = timm.data.create_transform(**config)
    images = torch.stack([prepare(Image.open(path)) for path in paths])
    with torch.no_grad():
        assert np.abs(model(images).numpy() - ours).max() < 1e-4
