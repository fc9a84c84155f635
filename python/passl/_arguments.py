"""Converts Python's arguments to the forms that the compiled module takes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable

from passl._errors import InputError

Path = str | os.PathLike[str]
Data = Path | Iterable[Path]


def path_bytes(path: Path | None) -> bytes:
    return b"" if path is None else os.fsencode(path)


def data_bytes(data: Data | None) -> bytes:
    """Joins the paths of one dataset with newlines, as the library expects."""
    if data is None or isinstance(data, str | os.PathLike):
        return path_bytes(data)
    return b"\n".join(map(path_bytes, data))


def range_text(ends: tuple[float, float] | None) -> str:
    return "" if ends is None else ",".join(str(float(end)) for end in ends)


def count_or_zero(name: str, count: int | None) -> int:
    """Returns a positive argument, or the 0 that the library takes for one that is left out."""
    if count is not None and count <= 0:
        raise InputError(f"{name} is {count}, but it must be above 0.")
    return count or 0


def as_yaml(value: object) -> str:
    """Writes a recipe value as JSON, which is also valid YAML."""

    def plain(other: object) -> object:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if hasattr(other, "tolist"):  # NumPy's numbers and arrays
            return other.tolist()
        raise TypeError(f"a recipe cannot hold {other!r}")

    return json.dumps(value, default=plain, ensure_ascii=False)
