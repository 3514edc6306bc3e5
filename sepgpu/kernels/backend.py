"""The thin layer that differs between NumPy and CuPy.

The device does the heavy products and factorisations. The light bookkeeping between them stays on
the host, because CuPy compiles a kernel for each distinct operation on its first use.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import available_memory
from sepgpu.kernels import lapack
from sepgpu.kernels import tolerances as tol

DeviceArray: TypeAlias = Any  # NumPy's or CuPy's, used only as the array API standard allows
HostArray: TypeAlias = NDArray[Any]


class Factors(NamedTuple):
    """Cholesky factors, (b, k, k), and which of them `failed`, (b,)."""

    triangles: DeviceArray
    failed: NDArray[np.bool_]


class Backend(ABC):
    """An array namespace, transfers, and batched linear algebra on stacks (b, ...)."""

    kind: ClassVar[str]
    xp: Any
    name: str
    free_memory: Callable[[], int] = staticmethod(available_memory)
    placing: Mapping[str, Any] = MappingProxyType({})  # more arguments for xp's creation functions

    def active(self) -> AbstractContextManager[None]:
        """The context in which a thread may use it."""
        return nullcontext()

    def put(self, host: HostArray) -> DeviceArray:
        return self.xp.asarray(host, **self.placing)

    def take(self, array: DeviceArray, index: HostArray, axis: int = 0) -> DeviceArray:
        """Select along an axis by indices that are on the host."""
        return self.xp.take(array, self.put(index), axis=axis)

    def scores(self, weights: DeviceArray, rows: DeviceArray) -> HostArray:
        """The products of `weights`, (p, d), with `rows`, (n, d), as (p, n)."""
        return self.get(weights @ rows.T)

    def combine(self, shares: HostArray, stack: DeviceArray) -> HostArray:
        """The sums, (b, d), of each matrix's rows in (b, m, d), weighted by `shares`, (b, m)."""
        return self.get(self.put(shares[:, None, :]) @ stack)[:, 0]

    @abstractmethod
    def get(self, array: DeviceArray) -> HostArray:
        """Copy to the host, waiting for the device."""

    @abstractmethod
    def stack_entries(self) -> int:
        """How many float32s one stack of rows should hold."""

    @abstractmethod
    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        """AᵀA, or AAᵀ if `dual`. Only `cholesky` may read them: they can be half filled."""

    def add_gram(self, gram: DeviceArray, rows: DeviceArray, sign: float) -> None:
        """Add ±AᵀA to one Gram matrix, (1, d, d), for `rows` A, (m, d)."""
        if sign > 0:
            gram += self.gram(rows[None, ...])
        else:
            gram -= self.gram(rows[None, ...])

    @abstractmethod
    def cholesky(self, gram: DeviceArray, damping: HostArray, ridge: HostArray) -> Factors:
        """Factor G + damping·diag(G) + ridge·I, given (b,) each. This may overwrite G."""

    @abstractmethod
    def _substitute(self, triangles: DeviceArray, right: HostArray) -> HostArray: ...

    def solve(self, factors: Factors, right: HostArray) -> HostArray:
        """Solve for right-hand sides (b, k). A factorisation that failed gives NaN."""
        solved = self._substitute(factors.triangles, right)
        solved[factors.failed] = np.nan
        return solved


class Cpu(Backend):
    kind = "cpu"
    name = "cpu"
    xp = np

    def get(self, array: DeviceArray) -> HostArray:
        return array

    def take(self, array: DeviceArray, index: HostArray, axis: int = 0) -> DeviceArray:
        return array.take(index, axis, mode="wrap")  # the quickest mode; every index is in range

    def scores(self, weights: DeviceArray, rows: DeviceArray) -> HostArray:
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

    def stack_entries(self) -> int:
        return 1 << 19  # what a core's cache holds

    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        return lapack.gram(stack, dual)

    def add_gram(self, gram: DeviceArray, rows: DeviceArray, sign: float) -> None:
        lapack.add_gram(gram[0], rows, sign)

    def cholesky(self, gram: DeviceArray, damping: HostArray, ridge: HostArray) -> Factors:
        diagonal = np.einsum("bii->bi", gram)
        diagonal[:] = _damped(diagonal, damping, ridge)
        return Factors(gram, lapack.cholesky(gram))

    def _substitute(self, triangles: DeviceArray, right: HostArray) -> HostArray:
        return lapack.cho_solve(triangles, right)


def _damped(diagonal: HostArray, damping: HostArray, ridge: HostArray) -> HostArray:
    return (diagonal + damping[:, None] * diagonal + ridge[:, None]).astype(diagonal.dtype)


def gpu_stack_entries(free_bytes: int) -> int:
    """A step keeps about 4 arrays of that size, and several threads may be taking one."""
    return min(free_bytes // 128, 1 << 27)


@dataclass(eq=False)
class Cuda(Backend):
    """CuPy. What the array API standard lacks comes in as functions, so tests can simulate it."""

    kind = "cuda"
    xp: Any
    name: str
    to_host: Callable[[DeviceArray], HostArray]
    free_memory: Callable[[], int] = field()
    factor: Callable[[DeviceArray], DeviceArray]
    solve_triangular: Callable[..., DeviceArray]
    card: Callable[[], AbstractContextManager[Any]] = nullcontext
    placing: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def start(cls, number: int = 0) -> Cuda:
        """Open a GPU, and run each operation that the search needs once."""
        import cupy
        from cupyx.scipy.linalg import solve_triangular

        card = partial(cupy.cuda.Device, number)
        pool = cupy.get_default_memory_pool()
        name = cupy.cuda.runtime.getDeviceProperties(number)["name"].decode()

        def free_memory() -> int:
            with card():
                free = card().mem_info[0] + pool.free_bytes()
                return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

        factor = cupy.linalg.cholesky
        gpu = cls(cupy, f"cuda ({name})", cupy.asnumpy, free_memory, factor, solve_triangular, card)
        with gpu.active():
            gpu.rehearse()
        return gpu

    def rehearse(self) -> None:
        """Solve two small systems by the search's own operations, and check the answer."""
        rows = self.put(np.array([[2, 0, 0], [0, 4, 0], [0, 0, 0]], np.float32))
        stack = self.xp.reshape(self.take(rows, np.array([0, 1, 2, 2, 1, 0])), (2, 3, 3))
        stack = self.take(stack, np.array([0, 1]), axis=2)
        factors = self.cholesky(self.gram(stack), np.zeros(2), np.zeros(2))
        solved = self.solve(factors, self.combine(np.ones((2, 3), np.float32), stack))
        if not np.allclose(solved, [0.5, 0.25]):
            raise RuntimeError("it solved a small system wrongly")

    @contextmanager
    def active(self) -> Iterator[None]:
        """The current card is per thread. Where a CUDA library runs out, raise MemoryError."""
        try:
            with self.card():
                yield
        except RuntimeError as error:
            signs = ("ALLOC_FAILED", "NOT_INITIALIZED", "cudaErrorMemoryAllocation")
            if any(sign in str(error) for sign in signs):
                raise MemoryError(str(error)) from None
            raise

    def get(self, array: DeviceArray) -> HostArray:
        return self.to_host(array)

    def stack_entries(self) -> int:
        return gpu_stack_entries(self.free_memory())

    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        flipped = self.xp.permute_dims(stack, (0, 2, 1))
        return stack @ flipped if dual else flipped @ stack

    def cholesky(self, gram: DeviceArray, damping: HostArray, ridge: HostArray) -> Factors:
        count, size, _ = gram.shape
        flat = self.xp.reshape(gram, (count, size * size))
        diagonal = _damped(self.get(flat[:, :: size + 1]), damping, ridge)
        flat[:, :: size + 1] = self.put(diagonal)
        triangles = self.factor(self.xp.reshape(flat, gram.shape))
        # CuPy reports no failure, but a factorisation that stopped does not rebuild the diagonal.
        squares = self.xp.reshape(triangles * triangles, (count * size, size))
        rebuilt = self.get(squares @ self.put(np.ones(size, diagonal.dtype))).reshape(count, size)
        sound = np.abs(rebuilt - diagonal) <= tol.FACTOR_ERROR * diagonal
        return Factors(triangles, ~sound.all(axis=1))

    def _substitute(self, triangles: DeviceArray, right: HostArray) -> HostArray:
        half = self.solve_triangular(triangles, self.put(right[:, :, None]), lower=True)
        return self.get(self.solve_triangular(triangles, half, lower=True, trans="T"))[:, :, 0]
