"""Every method in PyTorch: with lightly's loss where it has one, and otherwise from the paper."""

from __future__ import annotations

import math
from typing import Any

import torch
from lightly import loss as lightly
from lightly.models.modules import NNMemoryBankModule
from lightly.models.utils import select_most_similar
from torch import Tensor, nn
from torch.nn import functional as nnf

from oracle import optimizers, pretrained
from oracle.harness import (
    BATCH,
    CLASSES,
    DIM,
    FEATURES,
    HIDDEN,
    LOCAL_SIZE,
    LOCAL_VIEWS,
    MOMENTUM,
    PROTOTYPES,
    QUEUE,
    Case,
    Step,
)

T = 0.3
BOTH_WAYS = ((0, 1), (1, 0))
cosine_loss = lightly.NegativeCosineSimilarity(eps=1e-12)


def head(layers: str, inputs: int = FEATURES) -> nn.Sequential:
    """L: linear; C: 1x1 convolution; N: batch-norm; R: ReLU; G: GELU. Small: no bias or affine."""
    parts: list[nn.Module] = []
    for place, letter in enumerate(layers):
        outputs = HIDDEN if set(layers[place + 1 :]) & set("LlC") else DIM
        if letter in "LlC":
            linear = nn.Linear(inputs, outputs, bias=letter == "L")
            parts.append(nn.Conv2d(inputs, outputs, 1) if letter == "C" else linear)
            inputs = outputs
        elif letter in "Nn":
            norm = nn.BatchNorm2d if "C" in layers else nn.BatchNorm1d
            parts.append(norm(inputs, affine=letter == "N"))
        else:
            parts.append(nn.ReLU() if letter == "R" else nn.GELU())
    return nn.Sequential(*parts)


def against_queue(query: Tensor, key: Tensor, queue: Tensor) -> Tensor:
    criterion = lightly.NTXentLoss(T, (QUEUE, DIM))
    criterion.memory_bank.bank = queue.clone()
    return criterion(query, key)


def as_cells(grid: Tensor) -> Tensor:
    return grid.flatten(2).transpose(1, 2)


def moco(s: Step) -> Tensor:
    queue, key = s.queue("queue"), s.project(s.teacher, 1, shuffled=True)
    s.enqueue("queue", key)
    return against_queue(s.project(s.student, 0), key, queue)


def moco_on_running_statistics(s: Step) -> Tensor:
    s.teacher.eval()
    return moco(s)


def moco_continued(s: Step) -> Tensor:
    pretrained.fix_statistics(s)
    return moco(s) + pretrained.drift_from_start(s)


def average_statistics(s: Step) -> None:
    for name, old in s.teacher.named_buffers():
        if old.is_floating_point():
            old.lerp_(s.student.get_buffer(name), 1 - MOMENTUM)


def moco_v3(s: Step) -> Tensor:
    temperature = 0.5 + (T - 0.5) * (1 - math.cos(math.pi * min(1, s.index / 2))) / 2
    total = torch.zeros(())
    for a, b in BOTH_WAYS:
        query, key = s.predict(s.project(s.student, a)), s.project(s.teacher, b)
        logits = nnf.normalize(query) @ nnf.normalize(key).T / temperature
        total = total + 2 * temperature * nnf.cross_entropy(logits, torch.arange(BATCH))
    return total


def simclr(s: Step) -> Tensor:
    return lightly.NTXentLoss(T)(s.project(s.student, 0), s.project(s.student, 1))


def simclr_with_consistency(s: Step) -> Tensor:
    a, b = (nnf.normalize(s.project(s.student, view)) for view in (0, 1))
    others = ~torch.eye(BATCH, dtype=torch.bool).repeat(1, 2)
    p, q = ((z @ torch.cat([a, b]).T / 0.7)[others].view(BATCH, -1).log_softmax(1) for z in (a, b))
    divergences = [
        nnf.kl_div(x, y.detach(), reduction="batchmean", log_target=True)
        for x, y in ((p, q), (q, p))
    ]
    return 2 * lightly.NTXentLoss(0.7)(a, b) + 3 * sum(divergences)


def byol(s: Step) -> Tensor:
    features = [s.map(s.student, view).mean((2, 3)) for view in (0, 1)]
    guesses = [s.predict(s.run(s.student["projector"], x)) for x in features]
    loss = sum(2 + 2 * cosine_loss(guesses[a], s.project(s.teacher, b)) for a, b in BOTH_WAYS)
    if "classifier" not in s.student:
        return loss
    return loss + nnf.cross_entropy(s.student["classifier"](features[0].detach()), s.labels())


def simsiam(s: Step) -> Tensor:
    z = [s.project(s.student, view) for view in (0, 1)]
    return sum(cosine_loss(s.predict(z[a]), z[b].detach()) for a, b in BOTH_WAYS) / 2


def moco_byol(s: Step) -> Tensor:
    queue, total = s.queue("queue"), torch.zeros(())
    for a, b in BOTH_WAYS:
        query, key = s.project(s.student, a), s.project(s.teacher, b)
        total = total + 1 + cosine_loss(s.predict(query), key)
        total = total + 0.03 * against_queue(query, key, queue)
        s.enqueue("queue", key)
    return total


def nnclr(s: Step) -> Tensor:
    nearest = NNMemoryBankModule((QUEUE, DIM))
    nearest.bank = s.queue("queue")
    z = [s.project(s.student, view) for view in (0, 1)]
    s.enqueue("queue", z[0])
    criterion = lightly.NTXentLoss(T)
    return sum(criterion(nearest(z[a].detach()), s.predict(z[b])) for a, b in BOTH_WAYS) / 2


def barlow_twins(s: Step) -> Tensor:
    projector = s.student["projector"]
    z = [s.run(projector[:-1], s.map(s.student, view).mean((2, 3))) for view in (0, 1)]
    for x in z:  # lightly's loss standardises by itself
        s.run(projector[-1], x)
    return lightly.BarlowTwinsLoss(0.0051)(*z)


def vicreg(s: Step) -> Tensor:
    return lightly.VICRegLoss()(s.project(s.student, 0), s.project(s.student, 1))


def prototypes(s: Step) -> Tensor:
    """Frozen for the first step."""
    weight = s.student["prototypes"].weight
    return weight if s.index > 0 else weight.detach() + 0 * weight


def swav(s: Step, with_queue: bool = False) -> Tensor:
    z = [nnf.normalize(s.project(s.student, view)) for view in range(2 + LOCAL_VIEWS)]
    scores = [x @ prototypes(s).T for x in z]
    queued = None
    if with_queue:
        queued = [s.queue(f"queue{view}") @ prototypes(s).T for view in (0, 1)]
        for view in (0, 1):
            s.enqueue(f"queue{view}", z[view])
    is_full = s.index * BATCH >= QUEUE
    return lightly.SwaVLoss(T)(scores[:2], scores[2:], queued if is_full else None)


def normalize_prototypes(s: Step) -> None:
    weight = s.student["prototypes"].weight
    weight.copy_(nnf.normalize(weight))


def dino(s: Step) -> Tensor:
    def scores(net: nn.ModuleDict, weight: Tensor, views: int) -> list[Tensor]:
        return [nnf.normalize(s.project(net, v)) @ nnf.normalize(weight).T for v in range(views)]

    criterion = lightly.DINOLoss(PROTOTYPES, 0.04, 0.07, 3, T)
    criterion.center = s.state.get("teacher.center", criterion.center)
    theirs = scores(s.teacher, s.teacher["prototypes"].weight, 2)
    loss = criterion(theirs, scores(s.student, prototypes(s), 2 + LOCAL_VIEWS), epoch=s.index)
    s.state["teacher.center"] = criterion.center
    return loss


def densecl(s: Step) -> Tensor:
    ours, theirs = s.map(s.student, 0), s.map(s.teacher, 1, shuffled=True)
    query = s.student["projector"](ours.mean((2, 3)))
    key = s.teacher["projector"](theirs.mean((2, 3)))
    grid, key_grid = as_cells(s.student["grid"](ours)), as_cells(s.teacher["grid"](theirs))
    matched = select_most_similar(as_cells(ours), as_cells(theirs), key_grid)
    dense = against_queue(grid.flatten(0, 1), matched.flatten(0, 1), s.queue("grid_queue"))
    whole = against_queue(query, key, s.queue("queue"))
    s.enqueue("queue", key)
    s.enqueue("grid_queue", key_grid.mean(1))
    return 0.6 * whole + 0.4 * dense


def cell_centres(boxes: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """And each image's cells' diagonal."""
    size = (boxes[:, 2:] - boxes[:, :2]) / side
    places = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1) + 0.5
    return boxes[:, None, :2] + places * size[:, None], size.norm(dim=1)


def pixpro(s: Step) -> Tensor:
    total = torch.zeros(())
    for a, b in BOTH_WAYS:
        ours, theirs = s.map(s.student, a), s.map(s.teacher, b)
        x = s.run(s.student["projector"], ours)
        values = nnf.normalize(as_cells(s.student["propagation"](x)), dim=2)
        likeness = nnf.cosine_similarity(as_cells(x)[:, :, None], as_cells(x)[:, None], dim=3)
        y = likeness.clamp(min=0) ** 2 @ values
        target = as_cells(s.run(s.teacher["projector"], theirs))
        cosines = nnf.cosine_similarity(y[:, :, None], target[:, None], dim=3)
        (p, p_size), (q, q_size) = (cell_centres(s.boxes(v), x.shape[2]) for v in (a, b))
        close = torch.cdist(p, q) / torch.maximum(p_size, q_size)[:, None, None] < 0.7
        assert 0.1 < close.double().mean() < 0.9
        total = total - 2 * ((cosines * close).sum((1, 2)) / (close.sum((1, 2)) + 1e-6)).mean()
        if "instance" in s.student:
            guess = s.predict(s.run(s.student["instance"], ours)).mean((2, 3))
            total = total + cosine_loss(guess, s.run(s.teacher["instance"], theirs).mean((2, 3)))
    return total


def supervised(s: Step) -> Tensor:
    logits = s.student["classifier"](s.map(s.student, 0).mean((2, 3)))
    return nnf.cross_entropy(logits, s.labels(), label_smoothing=0.1)


def with_frozen_stages(s: Step) -> Tensor:
    for name in ("conv1", "bn1", "layer1", "layer2"):
        s.student["backbone"].get_submodule(name).requires_grad_(False).eval()
    return supervised(s)


def method(name: str, **keys: object) -> dict[str, Any]:
    return {"method": {"name": name, "hidden_dim": HIDDEN, "dim": DIM} | keys}


TEACHER = ("backbone", "projector")
QUEUED: dict[str, Any] = {"temperature": T, "momentum": MOMENTUM, "queue_size": QUEUE}
CLUSTERED: dict[str, Any] = {"temperature": T, "prototypes": PROTOTYPES, "freeze_epochs": 1}
MULTI_CROP = {"data": {"local_crops": {"count": LOCAL_VIEWS, "size": LOCAL_SIZE}}}
SUPERVISED = {"method": {"name": "supervised", "classes": CLASSES, "label_smoothing": 0.1}}


def projector(layers: str, predictor: str = "") -> dict[str, nn.Module]:
    return {"projector": head(layers)} | ({"predictor": head(predictor, DIM)} if predictor else {})


def clustering(layers: str) -> dict[str, nn.Module]:
    return projector(layers) | {"prototypes": nn.Linear(DIM, PROTOTYPES, bias=False)}


def classifier() -> dict[str, nn.Module]:
    return {"classifier": nn.Linear(FEATURES, CLASSES)}


def propagating(predictor: str = "") -> dict[str, nn.Module]:
    return projector("CNRC", predictor) | {"propagation": nn.Conv2d(DIM, DIM, 1)}


CASES = {
    "moco_v1": Case(
        method("moco_v1", hidden_dim=0, **QUEUED), lambda: projector("L"), moco, TEACHER, False
    ),
    "moco_v2": Case(method("moco_v2", **QUEUED), lambda: projector("LRL"), moco, TEACHER, False),
    "moco_v2_running": Case(
        method("moco_v2", key_norm="running", **QUEUED),
        lambda: projector("LRL"),
        moco_on_running_statistics,
        TEACHER,
        False,
        after=average_statistics,
    ),
    "moco_v2_continued": Case(
        method("moco_v2", **QUEUED)
        | {"pretrained": "any", "continuation": pretrained.CONTINUATION},
        lambda: projector("LRL"),
        moco_continued,
        TEACHER,
        False,
        optimizer=pretrained.waiting_sgd,
    ),
    "moco_v3": Case(
        method("moco_v3", momentum=MOMENTUM, temperature={"start": 0.5, "end": T, "epochs": 2}),
        lambda: projector("lNRln", "lNRl"),
        moco_v3,
        TEACHER,
    ),
    "simclr": Case(method("simclr", temperature=T), lambda: projector("lNRlN"), simclr),
    "simclr_consistency": Case(
        method(
            "simclr",
            temperature=0.7,
            contrast_weight=2,
            consistency_weight=3,
            head_layers=3,
            head_bias="all",
        )
        | optimizers.ORIGINAL_LARS,
        lambda: projector("LNRLNRLN"),
        simclr_with_consistency,
        optimizer=optimizers.original_lars,
    ),
    "byol": Case(
        method("byol", momentum=MOMENTUM), lambda: projector("lNRl", "lNRl"), byol, TEACHER
    ),
    "byol_probe": Case(
        method("byol", momentum=MOMENTUM, online_probe=True, classes=CLASSES),
        lambda: projector("lNRl", "lNRl") | classifier(),
        byol,
        TEACHER,
    ),
    "simsiam": Case(
        method("simsiam", predictor_dim=HIDDEN) | optimizers.GROUPED_NESTEROV,
        lambda: projector("lNRlNRln", "lNRL"),
        simsiam,
        optimizer=optimizers.grouped_nesterov,
    ),
    "swav": Case(
        method("swav", **CLUSTERED) | MULTI_CROP,
        lambda: clustering("LNRL"),
        swav,
        after=normalize_prototypes,
    ),
    "swav_queue": Case(
        method("swav", queue_size=QUEUE, queue_start_epoch=0, **CLUSTERED) | MULTI_CROP,
        lambda: clustering("LNRL"),
        lambda s: swav(s, with_queue=True),
        after=normalize_prototypes,
    ),
    "densecl": Case(
        method("densecl", dense_weight=0.4, **QUEUED),
        lambda: projector("LRL") | {"grid": head("CRC")},
        densecl,
        (*TEACHER, "grid"),
        False,
    ),
    "pixpro": Case(method("pixpro", momentum=MOMENTUM), propagating, pixpro, TEACHER),
    "pixpro_instance": Case(
        method("pixpro", momentum=MOMENTUM, instance_weight=0.5),
        lambda: propagating("CNRC") | {"instance": head("CNRC")},
        pixpro,
        (*TEACHER, "instance"),
    ),
    "moco_byol": Case(
        method("moco_byol", **QUEUED), lambda: projector("LNRL", "LNRL"), moco_byol, TEACHER
    ),
    "barlow_twins": Case(method("barlow_twins"), lambda: projector("lNRlNRln"), barlow_twins),
    "vicreg": Case(method("vicreg"), lambda: projector("LNRLNRl"), vicreg),
    "dino": Case(
        method(
            "dino",
            momentum=MOMENTUM,
            teacher_temperature={"start": 0.04, "end": 0.07, "epochs": 2, "curve": "linear"},
            **CLUSTERED,
        )
        | MULTI_CROP,
        lambda: clustering("LGLGL"),
        dino,
        (*TEACHER, "prototypes"),
    ),
    "nnclr": Case(
        method("nnclr", temperature=T, queue_size=QUEUE, predictor_dim=HIDDEN),
        lambda: projector("lNRlNRlN", "lNRL"),
        nnclr,
    ),
    "distill": Case(pretrained.DISTILL, pretrained.distillation_heads, pretrained.distill),
    "supervised": Case(
        SUPERVISED | optimizers.ADAMW, classifier, supervised, optimizer=optimizers.adamw
    ),
    "supervised_frozen": Case(
        SUPERVISED | {"backbone": {"frozen_stages": 2}}, classifier, with_frozen_stages
    ),
}
