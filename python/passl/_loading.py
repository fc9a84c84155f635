"""Loads the compiled module. The package imports this first."""

import importlib
import os

# libgomp reads this as it is loaded. jobs/launch/process.h has the reason.
_is_chosen = "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ
if not _is_chosen:
    os.environ["GOMP_SPINCOUNT"] = "10000"
try:
    importlib.import_module("passl._native")
finally:
    if not _is_chosen:
        del os.environ["GOMP_SPINCOUNT"]
