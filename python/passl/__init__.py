"""Self-supervised training of image backbones, through the same library as the commands."""

import os
import sys

from passl import _loading, _native  # noqa: F401
from passl._classifier import Classifier
from passl._encoder import Encoder
from passl._errors import InputError, RunError, ServerStopped
from passl._jobs import probe, train
from passl._native import describe_build
from passl._server import Client, ParameterServer, Receipt

# The library also looks for CUDA's libraries in the packages that pip installs from NVIDIA.
_native.set_python_path([os.fsencode(folder) for folder in sys.path])

__version__: str = _native.version()
__all__ = [
    "Classifier",
    "Client",
    "Encoder",
    "InputError",
    "ParameterServer",
    "Receipt",
    "RunError",
    "ServerStopped",
    "describe_build",
    "probe",
    "train",
]
