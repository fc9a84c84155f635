"""A narrow ResNet-18 in each of the ways that people save one with PyTorch."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

from oracle import networks
from oracle.patterns import starting_value


class Trap:
    """An unpickler that ran it would make a folder."""

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return os.mkdir, ("executed",)


def resnet(seed: str = "backbone.") -> nn.Module:
    net = networks.backbone("resnet18", 1)
    for name, value in net.state_dict().items():
        if value.is_floating_point():
            value.copy_(torch.tensor(starting_value(seed + name, tuple(value.shape))))
    return net


def write(folder: Path) -> None:
    strided = resnet().to(memory_format=torch.channels_last)
    both = resnet("key").state_dict(prefix="module.encoder_k.")
    both |= strided.state_dict(prefix="module.encoder_q.")
    extras = {"epoch": 2**40, "args": argparse.Namespace(lr=0.1), "hook": Trap()}
    torch.save(extras | {"state_dict": both}, folder / "moco.pth")
    torch.save(resnet().state_dict(), folder / "old.pth", _use_new_zipfile_serialization=False)
    numbered = nn.Sequential(*list(resnet().children())[:-1])
    torch.save(nn.ModuleDict({"backbone": numbered}), folder / "module.pth", pickle_protocol=4)
    save_file(resnet().half().state_dict(prefix="encoder."), folder / "half.safetensors")
    write_unusual(folder)


def write_unusual(folder: Path) -> None:
    teacher = resnet("key").half().state_dict(prefix="moco_encoder.trunk._feature_blocks.")
    trunk = {"trunk": resnet().state_dict(prefix="_feature_blocks.")}
    vissl = {"loss": teacher, "classy_state_dict": {"base_model": {"model": trunk}}}
    torch.save(vissl, folder / "vissl.pth", _use_new_zipfile_serialization=False)

    weights = resnet().state_dict()
    vars(weights["conv1.weight"])["note"] = 1  # which makes it _rebuild_from_type_v2
    torch.serialization.set_crc32_options(False)
    torch.save({"models": [weights]}, folder / "unusual.pth")
    torch.serialization.set_crc32_options(True)

    kinds = (torch.bool, torch.int8, torch.int32, torch.float8_e4m3fn)
    unused = {f"unused_{i}": torch.zeros(3, dtype=kind) for i, kind in enumerate(kinds)}
    tensors = resnet().half().state_dict() | unused
    save_file(tensors, folder / "unusual.safetensors", {"checksum": "crc32:00000000"})
