"""Holds the ResNet-50 step that `passl_gpu_check record` wrote to PyTorch's, from the same state.

PyTorch takes the step twice: in fp32 without TF32, which counts as exact, and in our precision
under autocast. Our errors in the loss and in each weight's gradient must be within a small
multiple of autocast's. The exit status is 1 if they are not.
"""

from __future__ import annotations

import argparse
import sys
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from oracle import networks
from oracle.moco import in_groups
from oracle.timed_step import add_work_arguments, autocast

TEMPERATURE, LOSS_SCALE = 0.2, 256
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FACTOR = 2
# In fp32 there is no autocast error to go by. In a batch of 8, one ReLU of the projector that
# rounds the other way already moves every gradient before it by 0.02.
GRADIENT_FLOOR, LOSS_FLOOR = 0.05, 2e-3


def encoder(state: dict[str, Tensor], prefix: str) -> nn.Module:
    parts = OrderedDict(
        backbone=networks.backbone("resnet50"), projector=networks.projector(2048, 2048, 128)
    )
    net = nn.Sequential(parts)
    with torch.no_grad():
        for name, weight in net.named_parameters():
            weight.copy_(state[prefix + name])
    return net.to(state["queue"].device, memory_format=torch.channels_last)


def take_step(
    state: dict[str, Tensor], views: list[Tensor], groups: int, precision: str
) -> tuple[float, dict[str, Tensor]]:
    """Returns the loss, and each weight's gradient in the trainer's layout."""
    student, teacher = encoder(state, ""), encoder(state, "teacher.").requires_grad_(False)
    order = torch.arange(len(views[0]), device=views[0].device)
    with autocast(views[0].device.type, precision):
        key = in_groups(teacher, views[1], [order[group::groups] for group in range(groups)])
        query = in_groups(student, views[0], list(order.tensor_split(groups)))
    query, key = (nn.functional.normalize(each.float()) for each in (query, key))
    loss = networks.info_nce(query, key, state["queue"], TEMPERATURE)
    (loss * LOSS_SCALE).backward()
    return loss.item(), {
        name: (w.grad.permute(0, 2, 3, 1) if w.dim() == 4 else w.grad) / LOSS_SCALE
        for name, w in student.named_parameters()
    }


def relative_error(got: Tensor, exact: Tensor) -> float:
    return float((got - exact).norm() / exact.norm())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_arguments(parser)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False

    state = load_file(args.folder / "start.safetensors", args.device)
    ours = load_file(args.folder / "step.safetensors", args.device)
    with safe_open(args.folder / "step.safetensors", "pt") as file:
        our_loss, groups = float(file.metadata()["loss"]), int(file.metadata()["groups"])
    mean, std = torch.tensor([MEAN, STD], device=args.device)
    views = [((ours[f"view.{i}"] / 255 - mean) / std).permute(0, 3, 1, 2) for i in range(2)]
    exact_loss, exact = take_step(state, views, groups, "fp32")
    their_loss, theirs = take_step(state, views, groups, args.precision)

    print(f"loss: ours {our_loss:.5f}, autocast's {their_loss:.5f}, exact {exact_loss:.5f}")
    faults = int(
        not abs(our_loss - exact_loss) <= FACTOR * abs(their_loss - exact_loss) + LOSS_FLOOR
    )
    print("relative error of each gradient: ours, and autocast's")
    for name, gradient in exact.items():
        error = relative_error(ours[f"gradient.{name}"], gradient)
        their_error = relative_error(theirs[name], gradient)
        is_sound = error <= FACTOR * their_error + GRADIENT_FLOOR
        faults += not is_sound
        print(f"{'ok:' if is_sound else 'FAULT:'} {error:.1e} {their_error:.1e} {name}")
    print(f"{faults} faults")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
