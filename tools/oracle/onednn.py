"""Sends PyTorch's linear layers to oneDNN. In fp32 they go to MKL, which is slow on AMD's cores."""

from __future__ import annotations

from torch import Tensor, nn


def linear_as_convolution(layer: nn.Linear, tokens: Tensor) -> Tensor:
    """Each token is a channels-last pixel, so nothing is copied."""
    pixels = tokens.reshape(len(tokens), -1, 1, layer.in_features).permute(0, 3, 1, 2)
    result = nn.functional.conv2d(pixels, layer.weight[:, :, None, None], layer.bias)
    return result.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], layer.out_features)


def take_over_linear_layers() -> None:
    nn.Linear.forward = linear_as_convolution
