"""Settings for the whole process, which only a command of our own may change."""

import ctypes
import gc
import math
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import ModuleType

from sepgpu.data import limits
from sepgpu.engine.runtime import forks

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's numbers for `mallopt`
_UNUSED = {"f2py", "testing"}  # of NumPy's subpackages


def tune() -> None:
    forks.allow()
    # Importing the solvers makes many objects and no garbage, so collecting often only costs time.
    gc.set_threshold(200_000)
    # A worker that returns from BLAS should not wait long for one that is running Python.
    sys.setswitchinterval(0.0005)
    # Each step of a search frees arrays of megabytes, and would fault as many pages in again.
    options = {_TRIM_THRESHOLD: 128 << 20, _MMAP_THRESHOLD: 32 << 20}
    if limits.address_limit() < math.inf:  # each library's threads would reserve much of it
        options[_ARENA_MAX] = 1
        for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "ARROW_IO_THREADS"):
            os.environ.setdefault(name, "1")
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            for option, value in options.items():
                ctypes.CDLL(None).mallopt(option, value)


def defer_unused_imports() -> None:
    """SciPy touches every name in NumPy, which would spend a tenth of a second importing these."""
    import numpy

    for name in _UNUSED.difference(vars(numpy)):
        placeholder = ModuleType(f"numpy.{name}")
        vars(placeholder)["__getattr__"] = partial(_imported, placeholder.__name__)
        setattr(numpy, name, placeholder)


def _imported(module: str, name: str) -> object:
    return getattr(import_module(module), name)
