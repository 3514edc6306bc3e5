"""The JAX settings that the kernels assume, kept out of the rest of the user's process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.experimental


@contextmanager
def computing_on(device: Any) -> Iterator[None]:
    """Allow 64 bits, forbid TF32 and place new arrays on `device`, in this thread only."""
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # it moved in JAX 0.8
    with (
        home.enable_x64(True),
        jax.default_device(device),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
