"""The search for a plane or a conflict among lines too sparse and wide to hold densely."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.kernels import newton
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.cpu import CPU
from sepgpu.kernels.sparse_tolerances import SLIGHT_PENALTY
from sepgpu.kernels.written_lines import SparseLines

Doubles = NDArray[np.float64]

MAX_STEPS = 25
MAX_CONJUGATE_STEPS = 60


class Iterate(NamedTuple):
    """`weights`, (d,), and `margins`, (m,), after a step with this `ridge`."""

    weights: Doubles
    margins: Doubles
    ridge: float

    @property
    def in_conflict(self) -> bool:
        """Whether the lines fall short by far more than the ridge can account for."""
        loss = np.square(np.maximum(1 - self.margins, 0)).sum()
        return bool(self.ridge * (self.weights @ self.weights) < SLIGHT_PENALTY * loss)


def iterates(lines: Any) -> Iterator[Iterate]:
    """Each of Newton's steps on a CSR array of lines, while the ridge shrinks."""
    weights = np.zeros(lines.shape[1])
    ridge = tol.FIRST_RIDGE * (lines.data @ lines.data) / lines.shape[0] / 10
    for _ in range(MAX_STEPS):
        yield (iterate := advance(lines, weights, ridge))
        weights, ridge = iterate.weights, ridge * tol.RIDGE_SHRINK


def advance(lines: Any, weights: Doubles, ridge: float) -> Iterate:
    """One step, on the columns that the lines use."""
    used = np.flatnonzero(np.bincount(lines.indices))
    narrow, own = lines if len(used) == len(weights) else lines[:, used], weights[None, used]
    sparse = SparseLines(narrow, _tempered, tol.CONJUGATE_RESIDUAL, MAX_CONJUGATE_STEPS)
    own = newton.step(CPU, sparse, own, 1 - sparse.times(own), np.full((1, 1), ridge)).weights
    moved = np.zeros(len(weights))
    moved[used] = own[0]
    return Iterate(moved, narrow @ own[0], ridge)


def _tempered(diagonal: Doubles) -> Doubles:
    """The square root tempers Jacobi's scaling, which would favour the rarest columns."""
    return diagonal**-0.5
