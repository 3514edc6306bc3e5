"""What a search may ask of a device. `cpu.py` and `cuda.py` say how each does it.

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

DeviceArray: TypeAlias = Any  # NumPy's or CuPy's
HostArray: TypeAlias = NDArray[Any]
Singles: TypeAlias = NDArray[np.float32]
Solver: TypeAlias = Callable[[DeviceArray], DeviceArray]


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
        """The positions, (b, count), of each row's smallest keys, in any order.

        Keys that agree to three digits may count as equal. This may overwrite them.
        """

    @abstractmethod
    def ones_last(self, flags: DeviceArray) -> DeviceArray:
        """The positions, (b, m), of each row's 0s, and then those of its 1s."""

    @abstractmethod
    def least_on_sides(self, values: DeviceArray, splits: DeviceArray) -> tuple[Any, Any]:
        """Each row's least value before its one of `splits`, (b, 1), and from there on."""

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
    def cholesky(self, gram: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> Solver:
        """Factor G + damping·diag(G) + ridge·I, to solve for right-hand sides (b, k).

        This may overwrite G. A factorisation that failed gives solutions that are not finite.
        """


def diagonals(matrices: DeviceArray) -> DeviceArray:
    """A view, (b, k), of contiguous square matrices' diagonals."""
    count, size, _ = matrices.shape
    return matrices.reshape(count, size * size)[:, :: size + 1]


def damp(xp: Any, diagonal: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> None:
    diagonal += damping * diagonal + ridge
