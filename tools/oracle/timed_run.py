"""Times MoCo v2 on ResNet-50 in PyTorch from JPEG files, and prints the result as JSON.

The step is that of timed_step.py. torchvision makes the views in a worker for each core, once on
Pillow's images and once on tensors, and the faster way counts.
"""

from __future__ import annotations

import argparse
import json
import os
import time
from pathlib import Path

import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.io import ImageReadMode, decode_image

from oracle.timed_step import add_work_arguments, make_step
from oracle.timed_views import jpeg_files, torchvision_augment

MOST_WORKERS = 16  # as for our own loader


class Views:
    """Goes round the files as often as `length` takes."""

    def __init__(self, files: list[Path], length: int, size: int, on_tensors: bool) -> None:
        self.files, self.length, self.on_tensors = files, length, on_tensors
        self.augment = torchvision_augment(size, on_tensors)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[object, object]:
        file = self.files[index % len(self.files)]
        image = (
            decode_image(str(file), ImageReadMode.RGB)
            if self.on_tensors
            else Image.open(file).convert("RGB")
        )
        return self.augment(image), self.augment(image)


def images_per_second(args: argparse.Namespace, on_tensors: bool) -> float:
    workers = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
    # The workers deliver in bursts of one batch each, and start two bursts ahead.
    warm_up, timed = 3 * workers, 4 * workers
    length = (warm_up + timed + 2 * workers) * args.batch
    views = Views(jpeg_files(args.folder), length, args.size, on_tensors)
    batches = iter(
        DataLoader(views, args.batch, num_workers=workers, pin_memory=args.device == "cuda")
    )
    step = make_step(args)

    def seconds_for(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            sent = [view.to(args.device, non_blocking=True) for view in next(batches)]
            loss = step([(v.to(memory_format=torch.channels_last) - 114.0) / 58 for v in sent])
        loss.item()  # waits for the GPU
        return time.perf_counter() - start

    seconds_for(warm_up)
    return float(timed * args.batch / seconds_for(timed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_arguments(parser)
    parser.add_argument("folder", type=Path)
    parser.set_defaults(backbone="resnet50", stem="imagenet", queue=65536, compile=False)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    rates = {"pillow": images_per_second(args, False), "tensors": images_per_second(args, True)}
    print(json.dumps({"images_per_s": rates, "best": max(rates.values())}))


if __name__ == "__main__":
    main()
