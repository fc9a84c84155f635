"""Distillation and careful continuation in PyTorch, with timm's ViT as the teacher."""

from __future__ import annotations

import functools

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as nnf

from oracle import moco
from oracle.harness import DECAY, FEATURES, Step, Trunk, Update
from oracle.patterns import starting_value

# The teacher is that of `tiny_teacher` in tests/support/recipes.h.
TEACHER_SIZE, TEACHER_WIDTH = 12, 8
TEACHER_MEAN, TEACHER_STD = [0.3, 0.5, 0.4], [0.2, 0.4, 0.3]
DENSE_WEIGHT, SPLIT = 0.4, 2
ANCHOR, LR_SCALE, LAYER_DECAY = 3.0, 0.5, 0.8

DISTILL = {"method": {"name": "distill", "dense_weight": DENSE_WEIGHT}}
CONTINUATION = {
    "enabled": True,
    "wait_epochs": 1,
    "lr_scale": LR_SCALE,
    "layer_decay": LAYER_DECAY,
    "fixed_statistics": True,
    "anchor": ANCHOR,
}


def fill(tensors: dict[str, Tensor], prefix: str) -> None:
    for name, tensor in tensors.items():
        if tensor.is_floating_point():
            tensor.data = torch.tensor(starting_value(prefix + name, tuple(tensor.shape)))


@functools.cache
def teacher() -> nn.Module:
    vit: nn.Module = VisionTransformer(
        TEACHER_SIZE, 4, num_classes=0, embed_dim=TEACHER_WIDTH, depth=2, num_heads=2
    )
    fill(dict(vit.named_parameters()), "frozen_teacher.backbone.")
    return vit.requires_grad_(False).eval()


def resized(x: Tensor, side: int) -> Tensor:
    return nnf.interpolate(x, side, mode="bicubic", antialias=True)


def by_channel(values: object) -> Tensor:
    return torch.tensor(values).reshape(-1, 1, 1)


def distillation_heads() -> dict[str, nn.Module]:
    return {
        "pooled_head": nn.Linear(FEATURES, TEACHER_WIDTH),
        "dense_head": nn.Conv2d(FEATURES, SPLIT**2 * TEACHER_WIDTH, 1),
    }


def centered_error(s: Step, name: str, prediction: Tensor, target: Tensor) -> Tensor:
    """Channels come last."""
    center = s.state.setdefault(f"centers.{name}.mean", torch.zeros(TEACHER_WIDTH))
    s.seen[center] = [0.9 * center + 0.1 * target.flatten(0, -2).mean(0)]
    weight = s.state.setdefault(f"centers.{name}.weight", torch.zeros(1))
    s.seen[weight] = [0.9 * weight + 0.1]
    if s.index > 0:
        target = target - center / (1 - 0.9**s.index)
    return 2 - 2 * nnf.cosine_similarity(prediction, target, dim=-1, eps=1e-12).mean()


def distill(s: Step) -> Tensor:
    pixels = resized(s.view(0) * by_channel(moco.STD) + by_channel(moco.MEAN), TEACHER_SIZE)
    tokens = teacher().forward_features(
        (pixels - by_channel(TEACHER_MEAN)) / by_channel(TEACHER_STD)
    )
    patches = tokens[:, 1:].unflatten(1, (3, 3)).permute(0, 3, 1, 2)

    features = s.map(s.student, 0)
    pooled = s.student["pooled_head"](features.mean((2, 3)))
    # The head's outputs are ordered by part and then by channel; pixel_shuffle wants the reverse.
    parts = s.student["dense_head"](features).unflatten(1, (SPLIT**2, -1)).transpose(1, 2)
    dense = nnf.pixel_shuffle(parts.flatten(1, 2), SPLIT)
    target = resized(patches, dense.shape[-1])
    dense_error = centered_error(s, "dense", dense.movedim(1, -1), target.movedim(1, -1))
    pooled_error = centered_error(s, "pooled", pooled, tokens[:, 0])
    return (1 - DENSE_WEIGHT) * pooled_error + DENSE_WEIGHT * dense_error


def fix_statistics(s: Step) -> None:
    """Student and teacher keep to the same running statistics, of which the state has one copy."""
    for net in (s.student, s.teacher):
        fill(dict(net["backbone"].eval().named_buffers()), "backbone.")
    s.unsaved = {name for name, _ in s.teacher.named_buffers(prefix="teacher")}


def drift_from_start(s: Step) -> Tensor:
    start = Trunk().eval().requires_grad_(False)
    fill(start.state_dict(keep_vars=True), "start.backbone.")
    s.state |= start.state_dict(prefix="start.backbone.")
    anchor = start(s.view(0)).mean((2, 3))
    drift = s.student["backbone"](s.view(0)).mean((2, 3)) - anchor
    return ANCHOR * (drift.square().sum(1) / (anchor.square().sum(1) + 1e-6)).mean()


def waiting_sgd(student: nn.Module) -> Update:
    """The backbone waits for one step, and its nine blocks learn at rising rates."""
    blocks = [f"backbone.layer{stage}.{index}." for stage in (1, 2, 3, 4) for index in (0, 1)]
    groups = []
    for name, weight in student.named_parameters():
        block = next((i + 1 for i, prefix in enumerate(blocks) if name.startswith(prefix)), 0)
        scale = LR_SCALE * LAYER_DECAY ** (8 - block) if name.startswith("backbone.") else None
        groups.append({"params": [weight], "scale": scale})
    optimizer = torch.optim.SGD(groups, 0, 0.9, weight_decay=DECAY)

    def update(index: int, rate: float) -> None:
        for group in optimizer.param_groups:
            group["lr"] = rate if group["scale"] is None else rate * group["scale"] * (index > 0)
        optimizer.step()

    return update
