"""Takes three float64 steps of any method in PyTorch, and boils each tensor down to one number."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from oracle import moco, networks
from oracle.patterns import pattern, starting_value

BATCH, GROUPS, SIZE, LOCAL_SIZE, LOCAL_VIEWS, CLASSES, QUEUE = 8, 2, 10, 9, 2, 3, 12
WIDTH, FEATURES, HIDDEN, DIM, PROTOTYPES = 2, 16, 12, 8, 9
MOMENTUM, RATE, DECAY = 0.9, 0.02, 0.01
ORDER = torch.arange(BATCH)


class Trunk(nn.Module):
    """A ResNet up to its last feature map."""

    def __init__(self) -> None:
        super().__init__()
        for name, part in networks.backbone("resnet18", WIDTH, "small").named_children():
            if name not in ("avgpool", "fc"):
                self.add_module(name, part)

    def forward(self, x: Tensor) -> Tensor:
        for part in self.children():
            x = part(x)
        return x


class Step:
    """What a method's loss may use."""

    def __init__(self, heads: dict[str, nn.Module], taught: tuple[str, ...]) -> None:
        self.student = nn.ModuleDict({"backbone": Trunk()} | heads)
        self.teacher = nn.ModuleDict({name: copy.deepcopy(self.student[name]) for name in taught})
        for prefix, net in (("", self.student), ("teacher.", self.teacher)):
            for name, weight in net.named_parameters():
                weight.data = torch.tensor(starting_value(prefix + name, tuple(weight.shape)))
        self.teacher.requires_grad_(False)
        self.state: dict[str, Tensor] = {}  # queues and centres
        self.positions: dict[str, int] = {}
        self.index = 0
        self.seen: dict[Tensor, list[Tensor]] = {}  # by running statistic
        self.unsaved: set[str] = set()  # tensors of the networks that are no part of the state

    def view(self, view: int) -> Tensor:
        size = SIZE if view < 2 else LOCAL_SIZE
        run = moco.Run("resnet18", "small", size, BATCH, GROUPS, 0)
        return moco.view(run, 4 * self.index + view)

    def boxes(self, view: int) -> Tensor:
        """Left, top, right, bottom; every third is flipped."""
        jitter = torch.tensor(pattern(f"boxes{self.index}{view}", 4 * BATCH)).reshape(BATCH, 4)
        boxes = (jitter * 0.2 + torch.tensor([0.2, 0.2, 0.8, 0.8])).float().double()
        boxes[view::3] = boxes[view::3][:, [2, 1, 0, 3]]
        return boxes

    def labels(self) -> Tensor:
        return (ORDER + self.index) % CLASSES

    def run(self, net: nn.Module, x: Tensor, counts: bool = True) -> Tensor:
        """A forward pass that moves its own copy of the running statistics."""
        buffers = {name: b.clone() for name, b in net.named_buffers()}
        y = torch.func.functional_call(net, buffers, x)
        for name, buffer in net.named_buffers():
            if counts and buffer.is_floating_point():
                self.seen.setdefault(buffer, []).append(buffers[name])
        return y

    def map(self, net: nn.ModuleDict, view: int, shuffled: bool = False) -> Tensor:
        groups = [ORDER[g::GROUPS] for g in range(GROUPS)] if shuffled else ORDER.chunk(GROUPS)
        parts = [self.run(net["backbone"], self.view(view)[rows], view < 2) for rows in groups]
        return torch.cat(parts)[torch.cat(groups).argsort()]

    def project(self, net: nn.ModuleDict, view: int, shuffled: bool = False) -> Tensor:
        return self.run(net["projector"], self.map(net, view, shuffled).mean((2, 3)))

    def predict(self, x: Tensor) -> Tensor:
        return self.run(self.student["predictor"], x)

    def queue(self, name: str) -> Tensor:
        start = torch.tensor(starting_value(name, (QUEUE, DIM)))
        return self.state.setdefault(name, start).clone()

    def enqueue(self, name: str, rows: Tensor) -> None:
        self.queue(name)
        first = self.positions.get(name, 0)
        self.state[name][(ORDER + first) % QUEUE] = nn.functional.normalize(rows.detach())
        self.positions[name] = first + BATCH


Update = Callable[[int, float], None]  # takes the step's index and rate


def sgd(student: nn.Module) -> Update:
    return through(torch.optim.SGD(student.parameters(), 0, 0.9, weight_decay=DECAY))


def through(optimizer: torch.optim.Optimizer) -> Update:
    """A group's `rate` and `decay` are functions of the step's."""

    def update(index: int, rate: float) -> None:
        for group in optimizer.param_groups:
            group["lr"] = group["rate"](rate) if "rate" in group else rate
            if "decay" in group:
                group["weight_decay"] = group["decay"](index)
        optimizer.step()

    return update


@dataclass(frozen=True)
class Case:
    recipe: dict[str, Any]  # its `method`, and whatever else differs
    heads: Callable[[], dict[str, nn.Module]]
    loss: Callable[[Step], Tensor]
    taught: tuple[str, ...] = ()
    momentum_rises: bool = True
    optimizer: Callable[[nn.Module], Update] = sgd
    after: Callable[[Step], None] = field(default=lambda _: None)

    def whole_recipe(self) -> dict[str, Any]:
        optimizer = {"name": "sgd", "lr": RATE, "weight_decay": DECAY, "exempt": [], "groups": []}
        recipe = moco.Run("resnet18", "small", SIZE, BATCH, GROUPS, 0).recipe()
        recipe["schedule"] = {"name": "cosine", "warmup_epochs": 0, "final": 0}
        recipe["optimizer"] = optimizer
        recipe["method"] = {}
        merged: dict[str, Any] = dict(recipe)
        for key, value in self.recipe.items():
            merged[key] = merged[key] | value if key in merged else value
        return merged


def digest(name: str, tensor: Tensor) -> float:
    values = tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor
    return float(values.flatten() @ torch.tensor(pattern("digest" + name, tensor.numel())))


def record(case: Case) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's loss; and sorted by name, digests of gradients and the last state."""
    step = Step(case.heads(), case.taught)
    update = case.optimizer(step.student)
    losses, gradients = [], []
    for step.index in range(moco.STEPS):
        step.student.zero_grad()
        loss = case.loss(step).sum()
        loss.backward()
        losses.append(loss.detach())
        weights = {name: w for name, w in step.student.named_parameters() if w.requires_grad}
        gradients += [digest(name, weights[name].grad) for name in sorted(weights)]
        cosine = (1 + math.cos(math.pi * step.index / moco.EPOCHS)) / 2
        with torch.no_grad():
            update(step.index, RATE * cosine)
            for statistic, copies in step.seen.items():
                statistic.copy_(torch.stack(copies).mean(0))
            step.seen.clear()
            share = (1 - MOMENTUM) * (cosine if case.momentum_rises else 1)
            for name, old in step.teacher.named_parameters():
                old.lerp_(weights[name], share)
            case.after(step)

    state = step.state | step.student.state_dict() | step.teacher.state_dict(prefix="teacher.")
    names = [name for name in sorted(state.keys() - step.unsaved) if "num_batches" not in name]
    ending = [digest(name, state[name]) for name in names]
    return torch.stack(losses), torch.tensor(gradients), torch.tensor(ending)
