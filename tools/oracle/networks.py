"""torchvision's ResNets at any width and with either stem, and MoCo's head and loss."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet

DEPTHS = {
    "resnet18": (BasicBlock, [2, 2, 2, 2]),
    "resnet34": (BasicBlock, [3, 4, 6, 3]),
    "resnet50": (Bottleneck, [3, 4, 6, 3]),
    "resnet101": (Bottleneck, [3, 4, 23, 3]),
    "resnet152": (Bottleneck, [3, 8, 36, 3]),
}


def backbone(name: str, width: int = 64, stem: str = "imagenet") -> nn.Module:
    """A ResNet without its classifier. At width 64 it is torchvision's, untouched."""
    block, depths = DEPTHS[name]
    net: nn.Module = ResNet(block, depths)
    net.fc = nn.Identity()
    if width != 64:
        net.conv1 = nn.Conv2d(3, width, 7, 2, 3, bias=False)
        net.bn1 = nn.BatchNorm2d(width)
        net.inplanes = width
        for stage, depth in enumerate(depths):
            layer = ResNet._make_layer(net, block, width << stage, depth, 2 if stage else 1)
            setattr(net, f"layer{stage + 1}", layer)
    if stem == "small":
        net.conv1 = nn.Conv2d(3, width, 3, 1, 1, bias=False)
        net.maxpool = nn.Identity()
    return net


def feature_count(name: str, width: int) -> int:
    return 8 * width * int(DEPTHS[name][0].expansion)


def projector(features: int, hidden: int, dim: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, dim))


def info_nce(query: Tensor, key: Tensor, queue: Tensor, temperature: float) -> Tensor:
    """MoCo's loss as the paper writes it: cross-entropy with the positive in column 0."""
    logits = torch.cat([(query * key).sum(1, keepdim=True), query @ queue.T], dim=1)
    target = torch.zeros(len(query), dtype=torch.long, device=query.device)
    return nn.functional.cross_entropy(logits / temperature, target)
