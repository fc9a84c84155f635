"""Classifies images with a trained classifier."""

from __future__ import annotations

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from passl._arguments import Data, Path
from passl._encoder import Encoder


class Classifier(Encoder):
    """A backbone with its classifier, as `passl_predict` runs it.

    `checkpoint` is a supervised run, or a file from `probe(save=...)` or `passl_probe --save`. The
    options are those of `Encoder`, and `images` are whatever its `embed` takes.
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
    ) -> None:
        super().__init__(
            checkpoint,
            device=device,
            precision=precision,
            value_range=value_range,
            max_unreadable=max_unreadable,
            with_masks=with_masks,
        )
        weights, biases, names = self._native.classifier()
        self._weights = weights.astype(np.float64)
        self._biases = np.array(biases)
        #: The classes' names, in the order of the columns of `probabilities`.
        self.classes: list[str] = [os.fsdecode(name) for name in names]

    def probabilities(self, images: Path | Iterable[Path | ArrayLike]) -> NDArray[np.float64]:
        """Returns [images, classes], in which each row sums to 1."""
        return self._softmax(self.embed(images))

    def predict(
        self, images: Path | Iterable[Path | ArrayLike]
    ) -> tuple[list[str], NDArray[np.float64]]:
        """Returns each image's label, and the confidence in it."""
        return self._answers(self.probabilities(images))

    def predict_dataset(self, data: Data) -> tuple[list[str], NDArray[np.float64], list[str]]:
        """Returns the labels, the confidences and the names of a dataset's readable images."""
        features, names = self.embed_dataset(data)
        return (*self._answers(self._softmax(features)), names)

    def _softmax(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        logits = features @ self._weights.T + self._biases
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _answers(self, probabilities: NDArray[np.float64]) -> tuple[list[str], NDArray[np.float64]]:
        labels = [self.classes[best] for best in probabilities.argmax(axis=1)]
        return labels, probabilities.max(axis=1)
