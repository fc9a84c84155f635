from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

ALIGNMENT: int

def version() -> str: ...
def describe_build() -> str: ...
def set_python_path(folders: list[bytes], /) -> None: ...
def train(
    config: bytes,
    overrides: list[bytes],
    data: bytes,
    output: bytes,
    resume: bytes | None,
    dry_run: bool,
    on_step: Callable[[dict[str, float]], bool] | None,
    /,
) -> str: ...
def probe(
    checkpoint: bytes,
    train: bytes,
    val: bytes,
    untrained: bool,
    device: str,
    fractions: list[float],
    value_range: str,
    max_unreadable: float | None,
    with_masks: bool,
    image_size: int,
    group_column: str,
    cache: bool,
    save: bytes,
    /,
) -> str: ...

class Encoder:
    def __init__(
        self,
        checkpoint: bytes,
        device: str,
        precision: str,
        value_range: str,
        max_unreadable: float | None,
        with_masks: bool,
        image_size: int,
        channels: int,
        /,
    ) -> None: ...
    def feature_count(self) -> int: ...
    def channels(self) -> int: ...
    def classifier(self) -> tuple[NDArray[np.float32], list[float], list[bytes]]: ...
    def embed(self, items: list[bytes | NDArray[np.generic]], /) -> NDArray[np.float32]: ...
    def embed_dataset(self, paths: bytes, /) -> tuple[NDArray[np.float32], list[bytes]]: ...

class Server:
    def __init__(
        self,
        names: list[str],
        sizes: list[int],
        is_double: bool,
        optimizer: str,
        shards: int,
        clients: int,
        is_asynchronous: bool,
        max_staleness: int,
        /,
    ) -> None: ...
    def start(self, weights: NDArray[np.floating], /) -> None: ...
    def wait(self, seconds: float, /) -> bool: ...
    def stop(self) -> None: ...
    def pull(self, client: int, weights: NDArray[np.floating], /) -> int: ...
    def push(
        self, client: int, gradient: NDArray[np.floating], /
    ) -> tuple[int, bool, int | None, float | None]: ...
