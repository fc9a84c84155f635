"""Times a timm model's features of a folder of JPEG files, and prints the result as JSON.

Batch-norm is folded into the convolutions, a ViT's positions are resized beforehand, and tensors
are channels-last. The time leaves out Python's start, the loading and compiling of the model, and a
first batch.
"""

from __future__ import annotations

import argparse
import json
import time

import timm
import torch
from torch.fx.experimental.optimization import fuse
from torchvision.datasets import ImageFolder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data", "precision"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("batch", "workers"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    model = timm.create_model(f"local-dir:{args.model}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    if hasattr(model, "set_input_size"):
        model.set_input_size(img_size=config["input_size"][1:])
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):
        model = fuse(model)
    dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
    form = {"dtype": dtype, "memory_format": torch.channels_last}
    model = model.to(**form)
    if args.compile:
        model = torch.compile(model, dynamic=False, options={"freezing": True})

    with torch.inference_mode():
        model(torch.zeros(args.batch, *config["input_size"]).to(**form))
        start = time.perf_counter()
        images = ImageFolder(args.data, timm.data.create_transform(**config))
        loader = torch.utils.data.DataLoader(images, args.batch, num_workers=args.workers)
        rows = [model(batch.to(**form)) for batch, _ in loader]
    print(json.dumps({"images": len(torch.cat(rows)), "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
