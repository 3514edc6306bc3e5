"""The one place that chooses between the CPU and a GPU."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sepgpu.errors import InputError

if TYPE_CHECKING:
    from sepgpu.kernels.backend import Backend

CHOICES = ("auto", "cpu", "cuda")
WORTH_A_GPU = 500_000  # entries; smaller data is solved before CUDA would have started


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose(choice: str, entries: int = WORTH_A_GPU) -> Backend:
    """The back end for the LP search, on data of `entries` numbers."""
    _validate(choice)
    from sepgpu.kernels.backend import Cpu, Cuda

    if choice == "cpu":
        return Cpu()
    if choice == "auto" and entries < WORTH_A_GPU:
        return Cpu("the data is small")
    try:
        gpu = Cuda.start()
    except Exception as error:  # a CUDA set-up can fail at import, in the driver or in any library
        cause = describe_failure(error)
        if choice == "cuda":
            raise _no_gpu(cause) from error
        return Cpu(f"no GPU: {cause}")
    if 4 * entries < 0.8 * gpu.free_memory():
        return gpu
    if choice == "cuda":
        raise InputError("the data does not fit in the GPU's free memory: use --device cpu")
    return Cpu("the data does not fit on the GPU")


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
    _validate(choice)
    # Left alone, JAX takes 75% of the GPU's memory, and CuPy gets too little.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if choice != "cpu":
        try:
            return jax.devices("cuda")[0]
        except RuntimeError as error:
            if choice == "cuda":
                raise _no_gpu("JAX finds none") from error
    return jax.devices("cpu")[0]


def _validate(choice: str) -> None:
    if choice not in CHOICES:
        raise InputError(f"unknown device {choice!r}: choose from {', '.join(CHOICES)}")


def _no_gpu(cause: str) -> InputError:
    return InputError(f"no GPU works: {cause}. Use --device cpu, or run `sepgpu doctor`")
