"""The JAX settings that the kernels assume, kept out of the rest of the user's process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from threading import Lock
from typing import Any, TypeVar

import jax
import jax.experimental
from jax.custom_batching import sequential_vmap
from threadpoolctl import threadpool_limits

# The time goes into library calls, so optimising the loops between them costs more than it saves.
QUICK_CPU_COMPILE: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
}

R = TypeVar("R")


@contextmanager
def computing_on(device: Any) -> Iterator[None]:
    """Allow 64 bits, forbid TF32 and place new arrays on `device`, in this thread only."""
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # where older JAX has it
    with (
        home.enable_x64(True),
        jax.default_device(device),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def one_blas_thread() -> Any:
    """A context for the whole process: small factorisations only lose from BLAS threads."""
    # JAX borrows SciPy's LAPACK, and a library can be limited only once it is loaded.
    import scipy.linalg.cython_lapack  # noqa: F401

    return threadpool_limits(1, "blas")


def program(*static: str) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """`jax.jit` for an outermost function, with compiler options to suit the scope's device."""

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        lock = Lock()

        @cache
        def jitted(platform: str) -> Any:
            options = _known_cpu_options() if platform == "cpu" else None
            return jax.jit(function, static_argnames=static, compiler_options=options)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> R:
            # Calls return before their work is done, so the lock only stops compiling twice.
            with lock:
                return jitted(_platform())(*args, **kwargs)

        return call

    return decorate


def each(factorise: Callable[[Any], R], matrices: Any) -> R:
    """Factorise `matrices`, (..., m, n): as one batch on a GPU, and one by one on a CPU.

    jaxlib 0.10 spreads a LAPACK batch over the thread pool that it is running in, and waits for
    it. Two programs doing so at once deadlock.
    """
    if not on_cpu():
        return factorise(matrices)
    one = sequential_vmap(lambda matrix: factorise(matrix))  # it would trace default arguments
    flat = jax.vmap(one)(matrices.reshape(-1, *matrices.shape[-2:]))
    return jax.tree.map(lambda a: a.reshape(matrices.shape[:-2] + a.shape[1:]), flat)


def on_cpu() -> bool:
    return _platform() == "cpu"


def _platform() -> str:
    return jax.default_device.value.platform


@cache
def _known_cpu_options() -> dict[str, Any]:
    """XLA retires options now and then, and refuses those that it does not know."""
    known = {}
    for name, value in QUICK_CPU_COMPILE.items():
        try:
            jax.jit(lambda x: x).lower(0).compile({name: value})
        except jax.errors.JaxRuntimeError:
            continue
        known[name] = value
    return known
