"""Times one MoCo v2 step in PyTorch on ready-made views, and prints the result as JSON.

PyTorch gets every advantage: channels-last, a fused optimiser, a multi-tensor teacher update, and
plain batch-norm over the whole batch with no shuffle. On a GPU the views stay on the GPU, cuDNN
times its algorithms, and nothing waits between steps.
"""

from __future__ import annotations

import argparse
import copy
import importlib
import json
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models import VisionTransformer

from oracle import networks, onednn


def autocast(device: str, precision: str) -> AbstractContextManager[object]:
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    context: AbstractContextManager[object] = torch.autocast(device, dtype, precision != "fp32")
    return context


def add_work_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that the GPU check gives each of its scripts."""
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], required=True)
    for name in ("size", "batch"):
        parser.add_argument(f"--{name}", type=int, required=True)


def resnet_of(args: argparse.Namespace) -> tuple[nn.Module, int]:
    features = networks.feature_count(args.backbone, 64)
    return networks.backbone(args.backbone, stem=args.stem), features


def vit_of(args: argparse.Namespace) -> tuple[nn.Module, int]:
    width = {"vit_tiny": 192, "vit_small": 384, "vit_base": 768}[args.backbone]
    if args.timm:  # which the machine of the GPU check may lack
        timm = importlib.import_module("timm")
        name = f"{args.backbone}_patch16_224"
        return timm.create_model(name, img_size=args.size, num_classes=0), width
    model = VisionTransformer(args.size, 16, 12, width // 64, width, 4 * width)
    model.heads = nn.Identity()
    return model, width


def make_step(args: argparse.Namespace) -> Callable[[Sequence[Tensor]], Tensor]:
    """The step takes the query's view and the key's, and returns the loss."""
    is_vit = args.backbone.startswith("vit_")
    backbone, features = vit_of(args) if is_vit else resnet_of(args)
    parts = OrderedDict(backbone=backbone, projector=networks.projector(features, features, 128))
    student = nn.Sequential(parts).to(args.device, memory_format=torch.channels_last)
    teacher = copy.deepcopy(student).requires_grad_(False)
    optimizer = (
        torch.optim.AdamW(student.parameters(), lr=1e-4, weight_decay=0.05, fused=True)
        if is_vit
        else torch.optim.SGD(student.parameters(), 0.004, 0.9, weight_decay=1e-4, fused=True)
    )
    queue = nn.functional.normalize(torch.randn(args.queue, 128, device=args.device))
    scaler = torch.amp.GradScaler(args.device, enabled=args.precision == "fp16")
    encode_query = torch.compile(student) if args.compile else student
    encode_key = torch.compile(teacher) if args.compile else teacher
    position = 0

    def embed(encoder: Callable[[Tensor], Tensor], view: Tensor) -> Tensor:
        with autocast(args.device, args.precision):
            return nn.functional.normalize(encoder(view).float())

    def step(views: Sequence[Tensor]) -> Tensor:
        nonlocal position
        with torch.no_grad():
            key = embed(encode_key, views[1])
        loss = networks.info_nce(embed(encode_query, views[0]), key, queue, 0.2)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        with torch.no_grad():
            torch._foreach_lerp_(list(teacher.parameters()), list(student.parameters()), 0.001)
            queue[position : position + args.batch] = key
        position = (position + args.batch) % args.queue
        return loss.detach()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_arguments(parser)
    parser.add_argument("--backbone", required=True)
    parser.add_argument("--stem", default="imagenet", help="of a ResNet")
    parser.add_argument("--timm", action="store_true", help="take a ViT from timm")
    for name in ("queue", "steps"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--onednn", action="store_true", help="for the linear layers")
    parser.add_argument("--count", action="store_true", help="count the arithmetic instead")
    parser.add_argument("--together", type=int, default=1, help="steps in each timing")
    args = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    if args.onednn:
        onednn.take_over_linear_layers()
    step = make_step(args)
    views = [
        torch.randn(args.batch, 3, args.size, args.size).to(
            args.device, memory_format=torch.channels_last
        )
        for _ in range(2)
    ]
    if args.count:
        with FlopCounterMode(display=False) as counter:
            step(views)
        print(json.dumps({"gflop_per_image": counter.get_total_flops() / args.batch / 1e9}))
        return
    rates = []
    for _ in range(args.steps):
        start = time.perf_counter()
        losses = [step(views) for _ in range(args.together)]
        torch.stack(losses).tolist()  # waits for the GPU
        rates.append(args.together * args.batch / (time.perf_counter() - start))
    print(json.dumps({"images_per_s": rates, "best": max(rates), "version": torch.__version__}))


if __name__ == "__main__":
    main()
