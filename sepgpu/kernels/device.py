"""The one place that chooses between the CPU and a GPU."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from sepgpu.errors import InputError

CHOICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Device:
    """Where the LP search runs: `xp` is the array namespace, NumPy or CuPy."""

    kind: str
    name: str
    xp: Any


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
