"""Times MoCo v2's two 224 px views of JPEG files on one core, and prints the result as JSON."""

from __future__ import annotations

import argparse
import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Loader = Iterator[int]  # makes views for ever, and yields how many images it has just done


def jpeg_files(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))


def torchvision_augment(size: int, on_tensors: bool) -> Callable[[object], object]:
    """Like ours, the views stay bytes: normalising them is left to the device."""
    from torchvision.transforms import v2

    augment: Callable[[object], object] = v2.Compose(
        [
            v2.RandomResizedCrop(size, scale=(0.2, 1)),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(9) if on_tensors else pillow_blur], p=0.5),
            v2.RandomHorizontalFlip(),
            v2.ToImage(),
        ]
    )
    return augment


def torchvision_views(files: list[Path], on_tensors: bool) -> Loader:
    import torch
    from PIL import Image
    from torchvision.io import ImageReadMode, decode_image

    torch.set_num_threads(1)
    augment = torchvision_augment(224, on_tensors)
    for file in itertools.cycle(files):
        image = (
            decode_image(str(file), ImageReadMode.RGB)
            if on_tensors
            else Image.open(file).convert("RGB")
        )
        augment(image)
        augment(image)
        yield 1


def pillow_blur(image: object) -> object:
    """As MoCo's own code blurs, which is faster than torchvision's transform."""
    import random

    from PIL import Image, ImageFilter

    return Image.Image.filter(image, ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def albumentations_views(files: list[Path]) -> Loader:
    import albumentations as a
    import cv2

    cv2.setNumThreads(0)
    augment = a.Compose(
        [
            a.RandomResizedCrop((224, 224), scale=(0.2, 1)),
            a.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8),
            a.ToGray(p=0.2),
            a.GaussianBlur(sigma_limit=(0.1, 2), p=0.5),
            a.HorizontalFlip(),
        ]
    )
    for file in itertools.cycle(files):
        image = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
        augment(image=image)
        augment(image=image)
        yield 1


def dali_views(files: list[Path]) -> Loader:
    from nvidia.dali import fn, pipeline_def, types

    def view(image: object) -> object:
        image = fn.random_resized_crop(image, size=(224, 224), random_area=(0.2, 1))
        if fn.random.coin_flip(probability=0.8):
            factors = [fn.random.uniform(range=(0.6, 1.4)) for _ in range(3)]
            hue = fn.random.uniform(range=(-36, 36))
            image = fn.color_twist(
                image, brightness=factors[0], contrast=factors[1], saturation=factors[2], hue=hue
            )
        if fn.random.coin_flip(probability=0.2):
            image = fn.saturation(image, saturation=0)
        if fn.random.coin_flip(probability=0.5):
            image = fn.gaussian_blur(image, sigma=fn.random.uniform(range=(0.1, 2)))
        return fn.flip(image, horizontal=fn.random.coin_flip())

    def both_views() -> tuple[object, object]:
        encoded, _ = fn.readers.file(files=[str(file) for file in files])
        image = fn.decoders.image(encoded, device="cpu", output_type=types.RGB)
        return view(image), view(image)

    pipeline = pipeline_def(enable_conditionals=True)(both_views)(
        batch_size=16, num_threads=1, device_id=None, exec_async=False, exec_pipelined=False
    )
    pipeline.build()
    while True:
        pipeline.run()
        yield 16


LOADERS: dict[str, Callable[[list[Path]], Loader]] = {
    "torchvision-pillow": lambda files: torchvision_views(files, on_tensors=False),
    "torchvision-tensors": lambda files: torchvision_views(files, on_tensors=True),
    "albumentations": albumentations_views,
    "dali": dali_views,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loader", choices=list(LOADERS))
    parser.add_argument("folder", type=Path)
    parser.add_argument("seconds", type=float)
    args = parser.parse_args()
    loader = LOADERS[args.loader](jpeg_files(args.folder))
    try:
        next(loader)
    except ModuleNotFoundError:
        print("{}")
        return
    images, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < args.seconds:
        images += next(loader)
    print(json.dumps({"images_per_s": images / elapsed}))


if __name__ == "__main__":
    main()
