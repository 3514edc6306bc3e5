"""One problem's lines, written out on the host in float64, as Newton's method takes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sepgpu.kernels import conjugate
from sepgpu.kernels.backend import HostArray
from sepgpu.kernels.cpu import CPU


@dataclass(frozen=True)
class DenseLines:
    """A `matrix`, (m, d), whose directions come from a Cholesky factor."""

    matrix: HostArray

    def times(self, weights: HostArray) -> HostArray:
        return weights @ self.matrix.T

    def solve(self, shortfalls: HostArray, weights: HostArray, ridge: HostArray) -> HostArray:
        short, gradient = _short_and_gradient(self.matrix, shortfalls, weights, ridge)
        return CPU.cholesky(CPU.gram(short[None]), 0, ridge)(gradient[None])


@dataclass(frozen=True)
class SparseLines:
    """A CSR `matrix`, whose directions take `most` conjugate gradients, or reach the `residual`.

    `scaling` makes their diagonal preconditioner from the Hessian's diagonal.
    """

    matrix: Any
    scaling: Callable[[HostArray], HostArray]
    residual: float
    most: int

    def times(self, weights: HostArray) -> HostArray:
        return (self.matrix @ weights[0])[None]

    def solve(self, shortfalls: HostArray, weights: HostArray, ridge: HostArray) -> HostArray:
        short, gradient = _short_and_gradient(self.matrix, shortfalls, weights, ridge)
        flipped, ridges = short.T, ridge[0]
        diagonal = np.bincount(short.indices, short.data**2, len(gradient)) + ridges
        precondition = conjugate.scaling(self.scaling(diagonal))

        def hessian(v: HostArray) -> HostArray:
            return flipped @ (short @ v) + ridges * v

        return conjugate.solve(hessian, gradient, precondition, self.residual, self.most)[0][None]


def _short_and_gradient(
    matrix: Any, shortfalls: HostArray, weights: HostArray, ridge: HostArray
) -> tuple[Any, HostArray]:
    which = np.flatnonzero(shortfalls[0] > 0)
    short = matrix[which]
    return short, shortfalls[0, which] @ short - (ridge * weights)[0]
