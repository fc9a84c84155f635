"""Times a timm model's features of a folder of JPEG files in fp32, and prints the result as JSON.

Batch-norm is folded into the convolutions, and a ViT's positions are resized beforehand. The time
leaves out Python's start, the loading and compiling of the model, and a first batch. With one
stream, the model has all cores and a process decodes beside it. With more, each stream decodes and
runs its own batches on its share of the cores.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torchvision.datasets import ImageFolder

from oracle import onednn

Run = Callable[[Tensor], object]


def threads_each(args: argparse.Namespace) -> int:
    return len(os.sched_getaffinity(0)) // int(args.streams)


def as_onnx(args: argparse.Namespace, model: nn.Module, example: Tensor) -> Path:
    """PyTorch's own export has the patterns that the runtimes know how to fuse."""
    path = Path(args.model) / f"batch-{args.batch}.onnx"
    if not path.exists():
        torch.onnx.export(model, (example,), path, input_names=["images"], dynamo=False)
    return path


def pytorch(args: argparse.Namespace, model: nn.Module, _: Tensor) -> Run:
    torch.set_num_threads(threads_each(args))
    model = model.to(memory_format=torch.channels_last)
    if args.runtime == "PyTorch on oneDNN":
        onednn.take_over_linear_layers()
    if args.runtime == "torch.compile":
        model = torch.compile(model, dynamic=False, options={"freezing": True})

    def run(batch: Tensor) -> object:
        with torch.inference_mode():
            return model(batch.to(memory_format=torch.channels_last))

    return run


def onnxruntime(args: argparse.Namespace, model: nn.Module, example: Tensor) -> Run:
    library = importlib.import_module("onnxruntime")
    options = library.SessionOptions()
    options.intra_op_num_threads = threads_each(args)
    session = library.InferenceSession(as_onnx(args, model, example), options)
    return lambda batch: session.run(None, {"images": batch.numpy()})[0]


def openvino(args: argparse.Namespace, model: nn.Module, example: Tensor) -> Run:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": str(args.streams)}
    core = importlib.import_module("openvino").Core()
    compiled = core.compile_model(as_onnx(args, model, example), "CPU", settings)

    def run(batch: Tensor) -> object:
        request = compiled.create_infer_request()
        request.start_async(batch.numpy(), share_inputs=True)
        request.wait()
        return request.get_output_tensor().data.copy()

    return run


RUNTIMES = {
    "PyTorch": pytorch,
    "PyTorch on oneDNN": pytorch,
    "torch.compile": pytorch,
    "ONNX Runtime": onnxruntime,
    "OpenVINO": openvino,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "data"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("batch", "streams", "images"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--runtime", choices=list(RUNTIMES), required=True)
    args = parser.parse_args()

    model = timm.create_model(f"local-dir:{args.model}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    if hasattr(model, "set_input_size"):
        model.set_input_size(img_size=config["input_size"][1:])
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()):
        model = fuse(model)
    example = torch.zeros(args.batch, *config["input_size"])
    run = RUNTIMES[args.runtime](args, model, example)
    run(example)
    if args.runtime in ("ONNX Runtime", "OpenVINO"):
        torch.set_num_threads(1)  # or its idle threads would spin beside the runtime's

    start = time.perf_counter()
    images = ImageFolder(args.data, timm.data.create_transform(**config))
    batches = [range(first, first + args.batch) for first in range(0, args.images, args.batch)]
    if args.streams == 1:
        loader = torch.utils.data.DataLoader(images, batch_sampler=batches, num_workers=1)
        rows = [run(batch) for batch, _ in loader]
    else:
        with ThreadPoolExecutor(args.streams) as pool:
            rows = list(pool.map(lambda b: run(torch.stack([images[i][0] for i in b])), batches))
    print(json.dumps({"images_per_s": len(rows) * args.batch / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main()
