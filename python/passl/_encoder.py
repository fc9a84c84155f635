"""Computes features with a trained backbone."""

from __future__ import annotations

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from passl import _native
from passl._arguments import Data, Path, count_or_zero, data_bytes, path_bytes, range_text
from passl._errors import InputError


class Encoder:
    """A model's backbone, with the preprocessing that it was trained for.

    `checkpoint` is a run, a timm or transformers folder, a file of weights, or "hf:OWNER/NAME".
    `image_size` replaces the model's size and keeps its crop ratio. `channels` is the number of
    bands that a public RGB model is to take, for images that are neither grey nor RGB.

    `device` is auto, cpu, cuda or cuda:N. The caller's current CUDA device is left unchanged.
    `value_range`, `max_unreadable` and `with_masks` are `passl_embed`'s `--range`,
    `--max-unreadable` and `--with-masks`.
    """

    def __init__(
        self,
        checkpoint: Path,
        *,
        device: str = "auto",
        precision: str = "fp32",
        value_range: tuple[float, float] | None = None,
        max_unreadable: float | None = None,
        with_masks: bool = False,
        image_size: int | None = None,
        channels: int | None = None,
    ) -> None:
        self._native = _native.Encoder(
            path_bytes(checkpoint),
            device,
            precision,
            range_text(value_range),
            max_unreadable,
            with_masks,
            count_or_zero("image_size", image_size),
            count_or_zero("channels", channels),
        )

    @property
    def feature_count(self) -> int:
        return self._native.feature_count()

    def embed(self, images: Path | Iterable[Path | ArrayLike]) -> NDArray[np.float32]:
        """Returns features [images, feature_count], with a row for each image in the given order.

        Each image is a file's path, or an array of any size with the shape [height, width,
        channels] or [height, width]. An array [images, height, width, channels] is a batch of
        them. Pixels are uint8, uint16 or floats, and are scaled as a file's would be: floats run
        from 0 to 1, unless the model has a `data.range`. An unreadable image raises InputError.

        If `images` is a single path, it is read as a dataset, as by `embed_dataset`.
        """
        if isinstance(images, str | os.PathLike):
            return self.embed_dataset(images)[0]
        if isinstance(images, np.ndarray) and images.dtype.kind in "uif" and images.ndim != 4:
            raise InputError(
                f"a batch is [images, height, width, channels], and this is {list(images.shape)}. "
                "For one image pass [image], and for grey ones images[..., None]."
            )
        channels = self._native.channels()
        items = [_item(index, image, channels) for index, image in enumerate(images)]
        if not items:
            return np.empty((0, self.feature_count), np.float32)
        return self._native.embed(items)

    def embed_dataset(self, data: Data) -> tuple[NDArray[np.float32], list[str]]:
        """Embeds a folder, list or pack, as `passl_embed` does.

        Returns the features [images, feature_count] and the name of each row's image. Unreadable
        images are named on standard error and left out. Too many of them raise InputError.
        """
        features, names = self._native.embed_dataset(data_bytes(data))
        return features, [os.fsdecode(name) for name in names]


def _item(index: int, image: Path | ArrayLike, channels: int) -> bytes | NDArray[np.generic]:
    if isinstance(image, str | os.PathLike):
        return path_bytes(image)
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.size == 0:
        raise InputError(f"image {index} is {list(pixels.shape)}, not [height, width, channels].")
    if pixels.shape[0] in (1, 3) and pixels.shape[2] > 4 and pixels.shape[2] != channels:
        raise InputError(f"image {index} is {list(pixels.shape)}. Move its channels to the end.")
    if pixels.dtype.kind == "f":
        return np.ascontiguousarray(pixels, np.float32)
    if pixels.dtype.kind != "u" or pixels.itemsize > 2:
        raise InputError(f"image {index} is {pixels.dtype}. Give uint8, uint16 or floats.")
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
