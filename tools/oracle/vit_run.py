"""The short CIFAR-10 recipes for a ViT in PyTorch, from images to a backbone's weights."""

from __future__ import annotations

import argparse
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from safetensors.torch import save_file
from torch import Tensor
from torchvision import datasets, transforms

from oracle import transformers as papers

BATCH, WARMUP_EPOCHS = 128, 0.3


@dataclass(frozen=True)
class Recipe:
    epochs: int
    rate: float
    weight_decay: float
    momentum: float = 0


RECIPES = {
    "mae_small": Recipe(epochs=8, rate=0.003, weight_decay=0.05),
    "moco_v3_vit": Recipe(epochs=4, rate=0.002, weight_decay=0.1, momentum=0.95),
    "dino_vit": Recipe(epochs=4, rate=0.001, weight_decay=0.04, momentum=0.99),
}


class Views:
    def __init__(self, count: int) -> None:
        self.count = count
        jitter = transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8)
        self.augment = transforms.Compose(
            [
                transforms.RandomResizedCrop(32, (0.6 if count == 1 else 0.3, 1)),
                *([] if count == 1 else [jitter, transforms.RandomGrayscale(0.2)]),
                transforms.RandomHorizontalFlip(),
                transforms.PILToTensor(),
            ]
        )

    def __call__(self, image: Image) -> list[Tensor]:
        return [self.augment(image) for _ in range(self.count)]


def build(name: str) -> tuple[Any, torch.optim.AdamW]:
    backbone = papers.vit(32, patch=8, width=64, depth=4, heads=2)
    decay = RECIPES[name].weight_decay
    model: Any
    if name == "mae_small":
        model = papers.Mae(backbone, width=64, depth=1, heads=2)
        return model, papers.adamw(model, betas=(0.9, 0.95), weight_decay=decay, fused=True)
    if name == "moco_v3_vit":
        model = papers.MocoV3(backbone, hidden=256, dim=64)
        return model, papers.adamw(model, spares_vectors=False, weight_decay=decay, fused=True)
    model = papers.Dino(backbone, hidden=256, dim=64, prototypes=512)
    return model, papers.adamw(model, weight_decay=decay, fused=True)


def cosine(done: float) -> float:
    return (1 + math.cos(math.pi * done)) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=list(RECIPES))
    for name in ("data", "output"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    recipe = RECIPES[args.recipe]
    images = datasets.ImageFolder(args.data, Views(1 if args.recipe == "mae_small" else 2))
    loader = torch.utils.data.DataLoader(images, BATCH, shuffle=True, drop_last=True)
    model, optimizer = build(args.recipe)
    mean = torch.tensor([0.491, 0.482, 0.447]).view(3, 1, 1)
    std = torch.tensor([0.247, 0.243, 0.262]).view(3, 1, 1)

    warmup, total = round(WARMUP_EPOCHS * len(loader)), recipe.epochs * len(loader)
    for step, (views, _) in enumerate(batch for _ in range(recipe.epochs) for batch in loader):
        share = (step + 1) / warmup if step < warmup else cosine((step - warmup) / (total - warmup))
        for group in optimizer.param_groups:
            group["lr"] = recipe.rate * share
        optimizer.zero_grad()
        model([(view / 255 - mean) / std for view in views]).backward()
        if args.recipe == "dino_vit":
            torch.nn.utils.clip_grad_norm_(model.parameters(), 3)
        optimizer.step()
        if recipe.momentum:
            model.move_teacher(1 - (1 - recipe.momentum) * cosine(step / total))
    save_file(model.backbone.state_dict(), args.output)


if __name__ == "__main__":
    main()
