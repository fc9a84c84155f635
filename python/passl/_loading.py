"""Loads the compiled module. The package imports this first."""

import importlib
import os

# Shorten the spinning of idle OpenMP threads, unless the user has chosen a policy. libgomp reads
# the variable once, when it is loaded. jobs/launch/process.h explains why the commands do the same.
_is_chosen = "OMP_WAIT_POLICY" in os.environ or "GOMP_SPINCOUNT" in os.environ
if not _is_chosen:
    os.environ["GOMP_SPINCOUNT"] = "10000"
try:
    importlib.import_module("passl._native")
finally:
    if not _is_chosen:
        del os.environ["GOMP_SPINCOUNT"]
