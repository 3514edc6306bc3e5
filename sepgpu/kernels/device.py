"""The cores and the GPU that this process may use."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from math import ceil
from typing import Any

from sepgpu.data.limits import most_threads
from sepgpu.errors import InputError

CHOICES = ("auto", "cpu", "cuda")


def cores() -> int:
    """The cores that this process may use, within its container's quota and its memory limit."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(allowed or 1, ceil(min(most_threads(), 1 << 20))))


def describe_failure(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed"
    return " ".join(str(error).replace("=", "").split())[:200] or type(error).__name__


def keep_jax_on_cpu(choice: str) -> None:
    """For a process of our own: JAX's CUDA plugin prints a traceback where there is no driver."""
    if choice != "cpu":
        with suppress(OSError):
            ctypes.CDLL("libcuda.so.1")
            return
    os.environ.setdefault("JAX_PLATFORMS", "cpu")


def choose_jax(choice: str) -> Any:
    """The JAX device for the parts analysis."""
    validate(choice)
    # Left alone, JAX takes 75% of the GPU's memory, and CuPy gets too little.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if choice != "cpu":
        try:
            return jax.devices("cuda")[0]
        except RuntimeError as error:
            if choice == "cuda":
                raise no_gpu("JAX finds none") from error
    return jax.devices("cpu")[0]


def validate(choice: str) -> None:
    if choice not in CHOICES:
        raise InputError(f"unknown device {choice!r}: choose from {', '.join(CHOICES)}")


def no_gpu(cause: str) -> InputError:
    return InputError(f"no GPU works: {cause}. Use --device cpu, or run `sepgpu doctor`")
