"""Numbers that tests/support/patterns.cpp works out too, so that no fixture stores them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def pattern(name: str, count: int) -> NDArray[np.float64]:
    """From -1 to 1."""
    seed = sum(code * (place + 1) for place, code in enumerate(name.encode()))
    index = np.arange(count) + seed
    return (index * index % 65_521 * 31 + index * 7919) % 2003 / 1001.5 - 1


def starting_value(name: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """A likely value for a tensor in PyTorch's layout."""
    values = pattern(name, int(np.prod(shape)))
    if len(shape) == 1:
        return values * 0.3 + (1 if name.endswith(("weight", "running_var")) else 0)
    rows = values.reshape(shape[0], -1)
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    if len(shape) < 4:
        return rows.reshape(shape)
    return rows.reshape(shape[0], shape[2], shape[3], shape[1]).transpose(0, 3, 1, 2)
