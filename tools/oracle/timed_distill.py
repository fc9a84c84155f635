"""Times the steps of distill.yaml in PyTorch from image files, and prints the result as JSON.

Tensors are channels-last, AdamW is fused, and the teacher's positions are resized beforehand. The
time leaves out Python's start, the loading and compiling of the models, and two first steps.
"""

from __future__ import annotations

import argparse
import json
import time

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as nnf
from torchvision import transforms
from torchvision.datasets import ImageFolder

BATCH, WARM_UP, TEACHER_WIDTH, SPLIT = 32, 2, 384, 2


class Distillation(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        name = "vit_small_patch14_dinov2.lvd142m"
        self.teacher = timm.create_model(name, pretrained=True, img_size=size)
        self.teacher.requires_grad_(False).eval()
        self.student = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
        self.student.eval()  # the recipe keeps batch-norm's statistics
        self.pooled_head = nn.Linear(512, TEACHER_WIDTH)
        self.dense_head = nn.Conv2d(512, SPLIT**2 * TEACHER_WIDTH, 1)
        self.grid = size // 14

    def forward(self, images: Tensor, centers: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the loss, and the means of the two kinds of target."""
        with torch.no_grad():
            tokens = self.teacher.forward_features(images)
        features = self.student.forward_features(images)
        dense = nnf.pixel_shuffle(self.dense_head(features), SPLIT)
        patches = tokens[:, 1:].unflatten(1, (self.grid, self.grid)).movedim(-1, 1)
        if patches.shape != dense.shape:
            patches = nnf.interpolate(patches, dense.shape[2:], mode="bicubic", antialias=True)
        pooled = self.pooled_head(features.mean((2, 3)))
        cosines = nnf.cosine_similarity(pooled, tokens[:, 0] - centers[0]).mean()
        cosines += nnf.cosine_similarity(dense, patches - centers[1, :, None, None]).mean()
        return 2 - cosines, torch.stack([tokens[:, 0].mean(0), patches.mean((0, 2, 3))]).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--precision", required=True)
    for name in ("size", "steps", "workers"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    augment = [
        transforms.RandomResizedCrop(args.size, (0.3, 1)),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
    ]
    images = ImageFolder(args.folder, transforms.Compose(augment))
    sampler = torch.utils.data.RandomSampler(images, num_samples=(WARM_UP + args.steps) * BATCH)
    loader = torch.utils.data.DataLoader(images, BATCH, sampler=sampler, num_workers=args.workers)
    model = Distillation(args.size).to(memory_format=torch.channels_last)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, 3e-4, weight_decay=1e-4, fused=True)
    if args.compile:
        model = torch.compile(model, dynamic=False)

    centers, start = torch.zeros(2, TEACHER_WIDTH), 0.0
    for step, (batch, _) in enumerate(loader):
        if step == WARM_UP:
            start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=args.precision == "bf16"):
            loss, means = model(batch.to(memory_format=torch.channels_last), centers)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        centers.lerp_(means.detach(), 0.1)
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
