"""What a search may ask of a device, and how the CPU does it. `cuda.py` has the GPU's way.

The searches are written once, on arrays that stay on the device. CuPy compiles a kernel for each
distinct operation on its first use, so they keep to few: these methods, and elementwise functions
that `fused` turns into one kernel each. A number for each problem of a batch has the shape (b, 1).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import available_memory
from sepgpu.kernels import lapack

DeviceArray: TypeAlias = Any  # NumPy's or CuPy's
HostArray: TypeAlias = NDArray[Any]
Singles: TypeAlias = NDArray[np.float32]
Factors: TypeAlias = Any  # what a device's `cholesky` hands to its `solve`


class Backend(ABC):
    """An array namespace, transfers, selection, and linear algebra on stacks (b, ...)."""

    on_host: ClassVar[bool]  # whether its arrays are NumPy's, which cost nothing to look at
    call_entries: ClassVar[int]  # about how many entries it works through while a call is made
    xp: Any
    name: str

    def active(self) -> AbstractContextManager[None]:
        """The context in which a thread may use it."""
        return nullcontext()

    @abstractmethod
    def free_memory(self) -> int:
        """In bytes."""

    @abstractmethod
    def stack_entries(self) -> int:
        """How many float32s one stack of rows should hold."""

    @abstractmethod
    def put(self, host: HostArray) -> DeviceArray:
        """Copy to the device."""

    @abstractmethod
    def get(self, array: DeviceArray) -> HostArray:
        """Copy to the host, waiting for the device."""

    def filled(self, count: int, value: float, dtype: Any = np.float32) -> DeviceArray:
        """The same number for each of `count` problems."""
        return self.put(np.full((count, 1), value, dtype))

    @abstractmethod
    def fused(self, function: Callable[..., Any], *arrays: Any) -> Any:
        """`function(xp, *arrays)`, which must be elementwise, as one kernel."""

    @abstractmethod
    def take(self, array: DeviceArray, index: DeviceArray | HostArray, axis: int = 0) -> Any:
        """Select along an axis, by indices that are in range."""

    def flat(self, array: DeviceArray, positions: DeviceArray) -> DeviceArray:
        """Where each row's own `positions`, (b, k), are in the flattened `array`, (b, m)."""
        count, width = array.shape
        return positions + self.put(np.arange(0, count * width, width)[:, None])

    def gather(self, array: DeviceArray, places: DeviceArray) -> DeviceArray:
        """The entries at these `places` of the flattened array."""
        return self.take(array.reshape(-1), places)

    @abstractmethod
    def write_runs(self, array: DeviceArray, starts: DeviceArray, runs: DeviceArray) -> None:
        """Write each of `runs`, (p, n), into the flattened array, from its one of `starts` on."""

    @abstractmethod
    def smallest(self, keys: DeviceArray, count: int) -> DeviceArray:
        """The positions, (b, count), of each row's smallest keys, in any order."""

    @abstractmethod
    def argmin(self, keys: DeviceArray, out: DeviceArray) -> None:
        """Write the position of each row's least key to `out`, (b,)."""

    @abstractmethod
    def least_on_sides(self, values: DeviceArray, splits: DeviceArray) -> tuple[Any, Any]:
        """Each row's least value before its one of `splits`, (b, 1), and its least from there on."""

    @abstractmethod
    def dot(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        """The products, (b, 1), of corresponding rows."""

    def scores(self, weights: DeviceArray, rows: DeviceArray) -> DeviceArray:
        """The products of `weights`, (p, d), with `rows`, (n, d), as (p, n)."""
        return weights @ rows.T

    def times(self, stack: DeviceArray, weights: DeviceArray) -> DeviceArray:
        """A·w, (b, m), for each matrix in (b, m, d) and its own one of `weights`, (b, d)."""
        return (stack @ weights.reshape(*weights.shape, 1)).reshape(stack.shape[:2])

    def combine(self, shares: DeviceArray, stack: DeviceArray) -> DeviceArray:
        """The sums, (b, d), of each matrix's rows in (b, m, d), weighted by `shares`, (b, m)."""
        count, m, d = stack.shape
        return (shares.reshape(count, 1, m) @ stack).reshape(count, d)

    @abstractmethod
    def subtract_product(self, target: DeviceArray, left: DeviceArray, right: DeviceArray) -> None:
        """Subtract `left @ right` from each matrix of `target`, in place."""

    @abstractmethod
    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        """AᵀA, or AAᵀ if `dual`. Only `cholesky` may read them: they can be half filled."""

    @abstractmethod
    def cholesky(self, gram: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> Factors:
        """Factor G + damping·diag(G) + ridge·I. This may overwrite G."""

    @abstractmethod
    def solve(self, factors: Factors, right: DeviceArray) -> DeviceArray:
        """Solve for right-hand sides (b, k). A factorisation that failed gives NaN."""


def diagonals(matrices: DeviceArray) -> DeviceArray:
    """A view, (b, k), of contiguous square matrices' diagonals."""
    count, size, _ = matrices.shape
    return matrices.reshape(count, size * size)[:, :: size + 1]


def damp(xp: Any, diagonal: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> None:
    diagonal += damping * diagonal + ridge


class Cpu(Backend):
    on_host = True
    call_entries = 1 << 12
    name = "cpu"
    xp = np

    def free_memory(self) -> int:
        return available_memory()

    def stack_entries(self) -> int:
        return 1 << 19  # what a core's cache holds

    def put(self, host: HostArray) -> DeviceArray:
        return host

    def get(self, array: DeviceArray) -> HostArray:
        return array

    def fused(self, function: Callable[..., Any], *arrays: Any) -> Any:
        return function(np, *arrays)

    def take(self, array: DeviceArray, index: HostArray, axis: int = 0) -> Any:
        return array.take(index, axis, mode="wrap")  # the quickest mode

    def write_runs(self, array: DeviceArray, starts: DeviceArray, runs: DeviceArray) -> None:
        size, step = runs.shape[-1], array.itemsize
        # Row k of this view is the `size` entries from the array's k-th on.
        windows = np.ndarray((array.size - size + 1, size), array.dtype, array, 0, (step, step))
        windows[starts] = runs

    def smallest(self, keys: DeviceArray, count: int) -> DeviceArray:
        return np.argpartition(keys, count - 1, axis=1)[:, :count]

    def argmin(self, keys: DeviceArray, out: DeviceArray) -> None:
        keys.argmin(axis=1, out=out)

    def least_on_sides(self, values: DeviceArray, splits: DeviceArray) -> tuple[Any, Any]:
        starts = self.flat(values, splits * [0, 1])
        least = np.minimum.reduceat(values.ravel(), starts.ravel()).reshape(-1, 2)
        return least[:, :1], least[:, 1:]

    def dot(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        return np.vecdot(left, right, keepdims=True)

    def scores(self, weights: DeviceArray, rows: DeviceArray) -> DeviceArray:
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

    def subtract_product(self, target: DeviceArray, left: DeviceArray, right: DeviceArray) -> None:
        if target[0].size >= self.call_entries:
            lapack.subtract_product(target, left, right)
        else:
            target -= left * right if left.shape[2] == 1 else left @ right

    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        return lapack.gram(stack, dual)

    def cholesky(self, gram: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> Factors:
        damp(np, diagonals(gram), damping, ridge)
        return gram, lapack.cholesky(gram)

    def solve(self, factors: Factors, right: DeviceArray) -> DeviceArray:
        triangles, failed = factors
        solved = lapack.cho_solve(triangles, right)
        solved[failed] = np.nan
        return solved


CPU = Cpu()
