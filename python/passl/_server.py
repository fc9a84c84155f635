"""A parameter server for models whose gradients are computed in Python."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from passl import _native
from passl._arguments import as_yaml
from passl._errors import InputError, RunError

Arrays = dict[str, NDArray[np.floating]]


@dataclass(frozen=True)
class Receipt:
    """The server's response to a pushed gradient."""

    clock: int
    """The number of updates that the server has made."""
    applied: bool
    """False if the gradient was too stale or not finite. The weights are then unchanged."""
    staleness: int | None
    """The number of updates since the client's last pull, or None if the gradient was too stale."""
    gradient_norm: float | None


class _Packing:
    """Packs named arrays into the one flat array that the library takes, at aligned offsets."""

    def __init__(self, parameters: Mapping[str, ArrayLike]) -> None:
        arrays = {name: np.asarray(value) for name, value in parameters.items()}
        if not arrays or not all(array.size for array in arrays.values()):
            raise InputError("a server needs one or more parameters, and none may be empty.")
        is_double = any(array.dtype == np.float64 for array in arrays.values())
        self.dtype = np.dtype(np.float64 if is_double else np.float32)
        self.shapes = {name: array.shape for name, array in arrays.items()}
        self._alignment = _native.ALIGNMENT // self.dtype.itemsize

    def _padded_size(self, shape: tuple[int, ...]) -> int:
        return int(math.ceil(math.prod(shape) / self._alignment) * self._alignment)

    def zeros(self) -> tuple[NDArray[np.floating], Arrays]:
        """Returns a flat array of zeros, and each parameter's view of it."""
        flat = np.zeros(sum(map(self._padded_size, self.shapes.values())), self.dtype)
        views, start = {}, 0
        for name, shape in self.shapes.items():
            views[name] = flat[start : start + math.prod(shape)].reshape(shape)
            start += self._padded_size(shape)
        return flat, views

    def flatten(self, arrays: Mapping[str, ArrayLike]) -> NDArray[np.floating]:
        if arrays.keys() != self.shapes.keys():
            raise InputError(f"the server holds {list(self.shapes)}, but got {list(arrays)}.")
        flat, views = self.zeros()
        for name, view in views.items():
            if (shape := np.shape(arrays[name])) != view.shape:
                raise InputError(f"'{name}' is {list(view.shape)}, but got {list(shape)}.")
            view[...] = arrays[name]
        return flat


class ParameterServer:
    """Holds named arrays and their optimiser, in `shards` threads of this process.

    `optimizer` is written like a recipe's `optimizer` section, as in {"name": "adamw", "lr": 1e-3}.
    Its learning rate is constant, and its weight decay is 0 unless given. The server computes in
    float64 if any parameter has that type, and otherwise in float32.

    A synchronous server waits for all its `clients`, and takes one step on the sum of their
    gradients, so each client needs its own thread. An asynchronous server takes a step for each
    gradient as it arrives. It drops the gradient if more than `max_staleness` steps have passed
    since that client pulled; the default is four times the number of clients.

    As a context manager it starts and stops itself.
    """

    def __init__(
        self,
        parameters: Mapping[str, ArrayLike],
        optimizer: Mapping[str, object] | None = None,
        *,
        clients: int = 1,
        shards: int = 1,
        asynchronous: bool = False,
        max_staleness: int | None = None,
    ) -> None:
        staleness = 4 * clients if max_staleness is None else max_staleness
        if clients < 1 or not 1 <= shards <= 256 or staleness < 0:
            raise InputError("clients must be 1 or more, shards 1 to 256, max_staleness 0 or more.")
        self._packing = _Packing(parameters)
        self._initial_weights: NDArray[np.floating] | None = self._packing.flatten(parameters)
        self._starting = threading.Lock()
        self._native = _native.Server(
            list(self._packing.shapes),
            [math.prod(shape) for shape in self._packing.shapes.values()],
            self._packing.dtype == np.float64,
            as_yaml({"weight_decay": 0, **(optimizer or {})}),
            shards,
            clients,
            asynchronous,
            staleness,
        )
        self.clients = tuple(Client(self, number) for number in range(clients))

    def start(self) -> None:
        """Returns once clients can be served."""
        with self._starting:
            if self._initial_weights is not None:
                self._native.start(self._initial_weights)
                self._initial_weights = None

    def wait(self, timeout: float | None = None) -> bool:
        """Waits at most `timeout` seconds for `stop`, and returns whether it was called."""
        return self._native.wait(math.inf if timeout is None else timeout)

    def stop(self) -> None:
        """Stops for good. Every `wait` returns, and each `push` and `pull` raises ServerStopped."""
        self._native.stop()

    def __enter__(self) -> ParameterServer:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _serving(self) -> _native.Server:
        with self._starting:
            if self._initial_weights is not None and not self.wait(0):
                raise RunError("the parameter server has not been started. Call its start().")
        return self._native


class Client:
    """One of a server's `clients`. Use each from one thread at a time."""

    def __init__(self, server: ParameterServer, number: int) -> None:
        self._server = server
        self.number = number
        self.clock = 0
        """The number of updates that the server had made at this client's last pull."""

    def pull(self) -> Arrays:
        """Returns copies of the weights, all from the same update."""
        flat, views = self._server._packing.zeros()
        self.clock = self._server._serving().pull(self.number, flat)
        return views

    def push(self, gradients: Mapping[str, ArrayLike]) -> Receipt:
        """Sends a gradient for every parameter, and waits for the update."""
        flat = self._server._packing.flatten(gradients)
        return Receipt(*self._server._serving().push(self.number, flat))
