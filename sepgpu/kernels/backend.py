"""The thin layer that differs between NumPy and CuPy. All else is written against `xp`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sepgpu.kernels import lapack
from sepgpu.kernels import tolerances as tol

Array = Any  # an array of a back end's namespace


class Backend(ABC):
    """An array namespace, transfers, and batched linear algebra on stacks (b, ...)."""

    kind: ClassVar[str]
    xp: Any
    name: str
    placing: Mapping[str, Any] = MappingProxyType({})  # more arguments for xp's creation functions

    def put(self, host: Any) -> Array:
        return self.xp.asarray(host, **self.placing)

    def full(self, shape: tuple[int, ...], value: float, dtype: Any = None) -> Array:
        return self.xp.full(shape, value, dtype=dtype or self.xp.float32, **self.placing)

    def take(self, array: Array, index: NDArray[np.intp], axis: int = 0) -> Array:
        """Select along an axis by indices that are on the host."""
        return self.xp.take(array, self.put(index), axis=axis)

    def scores(self, weights: Array, rows: Array) -> Array:
        """The products of `weights`, (p, d), with `rows`, (n, d), as (p, n)."""
        return weights @ rows.T

    @abstractmethod
    def get(self, array: Array) -> NDArray[Any]:
        """Copy to the host, waiting for the device."""

    @abstractmethod
    def entries(self, use: str) -> int:
        """How many float32s to hold at once, in a "batch" of margins or a "stack" of rows."""

    @abstractmethod
    def smallest(self, keys: Array, count: int) -> Array:
        """The positions of the `count` smallest keys in each row, smallest first."""

    @abstractmethod
    def gram(self, rows: Array, dual: bool = False) -> Array:
        """AᵀA, or AAᵀ if `dual`. Only `cholesky` may read them: they can be half filled."""

    @abstractmethod
    def cholesky(self, gram: Array, damping: Array, ridge: Array) -> Array:
        """Factor G + damping·diag(G) + ridge·I, given (b, 1) each. This may overwrite G.

        A matrix that is not positive definite gives NaN, never an exception.
        """

    @abstractmethod
    def cho_solve(self, factors: Array, right: Array) -> Array:
        """Solve with the factors, for right-hand sides (b, k)."""


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raise MemoryError, as CuPy's own pool does, where one of CUDA's libraries runs out."""
    try:
        yield
    except RuntimeError as error:
        signs = ("ALLOC_FAILED", "NOT_INITIALIZED", "cudaErrorMemoryAllocation")
        if any(sign in str(error) for sign in signs):
            raise MemoryError(str(error)) from None
        raise


class Cpu(Backend):
    kind = "cpu"
    xp = np

    def __init__(self, why: str = "") -> None:
        self.name = f"cpu ({why})" if why else "cpu"

    def get(self, array: Array) -> NDArray[Any]:
        return array

    def scores(self, weights: Array, rows: Array) -> Array:
        # For a few candidates OpenBLAS spends longer packing the rows than multiplying. It does
        # not pack a small product, so many small ones are up to three times as quick.
        (count, d), n = weights.shape, len(rows)
        block = min(1200 // count, 1_000_000 // (count * d)) // 16 * 16
        if count == 1 or block < 48 or n < 4 * block:
            return weights @ rows.T
        whole, out = n - n % block, np.empty((count, n), rows.dtype)
        pieces = out[:, :whole].reshape(count, -1, block).swapaxes(0, 1)
        np.matmul(weights, rows[:whole].reshape(-1, block, d).swapaxes(1, 2), out=pieces)
        out[:, whole:] = weights @ rows[whole:].T
        return out

    def entries(self, use: str) -> int:
        return {"batch": 1 << 21, "stack": 1 << 19}[use]  # what the caches hold

    def smallest(self, keys: Array, count: int) -> Array:
        if 2 * count >= keys.shape[1]:
            return np.argsort(keys, axis=1)[:, :count]
        some = np.argpartition(keys, count, axis=1)[:, :count]
        return np.take_along_axis(some, np.argsort(np.take_along_axis(keys, some, 1)), 1)

    def gram(self, rows: Array, dual: bool = False) -> Array:
        return lapack.gram(rows, dual)

    def cholesky(self, gram: Array, damping: Array, ridge: Array) -> Array:
        diagonal = np.einsum("bii->bi", gram)
        diagonal += damping * diagonal + ridge
        return lapack.cholesky(gram)

    def cho_solve(self, factors: Array, right: Array) -> Array:
        return lapack.cho_solve(factors, right)


@dataclass
class Cuda(Backend):
    """CuPy. What the array API standard lacks comes in as functions, so tests can simulate it."""

    kind = "cuda"
    xp: Any
    name: str
    to_host: Callable[[Array], NDArray[Any]]
    free_memory: Callable[[], int]
    factor: Callable[[Array], Array]
    solve_triangular: Callable[..., Array]
    placing: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def start(cls) -> Cuda:
        """Open the current GPU, and run each library that the search needs once."""
        import cupy
        from cupyx.scipy.linalg import solve_triangular

        card, pool = cupy.cuda.Device(), cupy.get_default_memory_pool()
        name = cupy.cuda.runtime.getDeviceProperties(card.id)["name"].decode()

        def free_memory() -> int:
            free = card.mem_info[0] + pool.free_bytes()
            return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

        factor = cupy.linalg.cholesky
        gpu = cls(cupy, f"cuda ({name})", cupy.asnumpy, free_memory, factor, solve_triangular)
        one = gpu.full((2, 1), 1)
        gpu.get(gpu.cho_solve(gpu.cholesky(gpu.gram(one[:, :, None]), one, one), one))
        return gpu

    def get(self, array: Array) -> NDArray[Any]:
        return self.to_host(array)

    def entries(self, use: str) -> int:
        # A Newton step keeps about 16 arrays the size of the margins and 6 the size of a stack.
        return min(self.free_memory() // {"batch": 160, "stack": 60}[use], 1 << 30)

    def smallest(self, keys: Array, count: int) -> Array:
        return self.xp.argsort(keys, axis=1)[:, :count]

    def gram(self, rows: Array, dual: bool = False) -> Array:
        flipped = self.xp.permute_dims(rows, (0, 2, 1))
        return rows @ flipped if dual else flipped @ rows

    def cholesky(self, gram: Array, damping: Array, ridge: Array) -> Array:
        xp = self.xp
        identity = xp.eye(gram.shape[-1], dtype=gram.dtype, **self.placing)
        damped = gram + identity * (damping[:, :, None] * gram + ridge[:, :, None])
        factors = self.factor(damped)
        # CuPy reports no failure, but a factorisation that stopped does not rebuild the diagonal.
        diagonal = xp.sum(damped * identity, axis=2)
        error = xp.abs(xp.sum(factors * factors, axis=2) - diagonal)
        sound = xp.all(error <= tol.FACTOR_ERROR * diagonal, axis=1)
        return xp.where(sound[:, None, None], factors, self.full((), np.nan, gram.dtype))

    def cho_solve(self, factors: Array, right: Array) -> Array:
        half = self.solve_triangular(factors, right[:, :, None], lower=True)
        return self.solve_triangular(factors, half, lower=True, trans="T")[:, :, 0]
