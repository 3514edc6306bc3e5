"""Weighted least squares on sparse lines, in whichever way suits their shape."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import diags_array, issparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from sepgpu.data.matrix import Index
from sepgpu.kernels import conjugate
from sepgpu.kernels import sparse_tolerances as tol

Doubles = NDArray[np.float64]

FEW_STEPS = 100  # of conjugate gradients, after which a thin factor is looked for
MOST_STEPS = 2000
DENSE_SHARE = 0.1  # of non-zero entries, from which the lines are held densely
DENSE_PRODUCTS = 2e7  # lines times columns squared, up to which they are too
QUICK_HESSIAN = 500  # columns, up to which a Hessian is factored densely at once,
DENSE_HESSIAN = 5000  # and up to which it is where all else fails
THIN_STEPS = 1000  # a factor is thin if it costs no more than this many products with the lines
BUSY_LINKS = 10  # times the root of the width: a column linked to more others is factored last


class NormalEquations:
    """AᵀDA·x = Aᵀy, for the `lines` A on the columns that they have `used`."""

    def __init__(self, lines: Any, check: Callable[[], None]) -> None:
        self.used = np.flatnonzero(np.bincount(lines.indices))
        self.lines, self._check = lines[:, self.used], check
        count, width = self.lines.shape
        if lines.nnz >= DENSE_SHARE * count * width or count * width**2 <= DENSE_PRODUCTS:
            self.lines = self.lines.toarray()
        self._dense, self._slow = not issparse(self.lines) or width <= QUICK_HESSIAN, False

    def solve(self, curvatures: Doubles, weights: Doubles, fine: bool) -> Doubles:
        """x, for the diagonal of D and for y: roughly, unless it must be `fine`."""
        gradient = weights @ self.lines
        if not self._dense and not self._slow:
            step, converged = self._iterate(curvatures, gradient, fine, FEW_STEPS * (1 + 2 * fine))
            if converged:
                return step
            self._slow = True
        if not self._dense:
            if self._thin_order is not None:
                return self._solve_thin(curvatures, gradient, self._thin_order)
            step, converged = self._iterate(curvatures, gradient, fine, MOST_STEPS)
            if converged or len(gradient) > DENSE_HESSIAN:
                return step
            self._dense = True
        return _solve_dense(_hessian(self.lines, curvatures), gradient)

    def _iterate(
        self, curvatures: Doubles, gradient: Doubles, fine: bool, steps: int
    ) -> tuple[Doubles, bool]:
        lines, flipped = self.lines, self.lines.T
        diagonal = curvatures @ lines.power(2)
        ridge = tol.DAMPING * diagonal

        def times(v: Doubles) -> Doubles:
            self._check()
            return flipped @ (curvatures * (lines @ v)) + ridge * v

        residual = tol.FINE_RESIDUAL if fine else tol.ROUGH_RESIDUAL
        return conjugate.solve(times, gradient, conjugate.scaling(1 / diagonal), residual, steps)

    @cached_property
    def _thin_order(self) -> Index | None:
        """An order of the columns in which the Hessian's factor is cheap, if one is found.

        Columns that are loosely linked, which slows conjugate gradients down, tend to have one.
        """
        width, budget = self.lines.shape[1], THIN_STEPS * self.lines.nnz
        if np.square(np.diff(self.lines.indptr), dtype=float).sum() > budget / 20:
            return None
        links = (abs(self.lines).T @ abs(self.lines)).tocsr()
        is_busy = np.diff(links.indptr) > BUSY_LINKS * np.sqrt(width)
        busy, others = np.flatnonzero(is_busy), np.flatnonzero(~is_busy)
        if not len(others):
            return None
        others = others[reverse_cuthill_mckee(links[others][:, others], symmetric_mode=True)]
        links = links[others][:, others]
        # A row of the factor is filled from its first link on. That gives each column's height.
        firsts = np.minimum.reduceat(links.indices, links.indptr[:-1])
        heights = np.cumsum(np.bincount(firsts, minlength=len(others)) - 1) + len(busy)
        cheap = np.square(heights, dtype=float).sum() + len(busy) ** 3 <= budget
        return np.append(others, busy) if cheap else None

    def _solve_thin(self, curvatures: Doubles, gradient: Doubles, order: Index) -> Doubles:
        hessian, step = _hessian(self.lines[:, order], curvatures), np.empty(len(order))
        hessian = (hessian + diags_array(hessian.diagonal() * tol.SPARSE_DAMPING)).tocsc()
        try:
            factors = splu(hessian, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # singular
            return np.full(len(order), np.nan)
        step[order] = factors.solve(gradient[order])
        return step


def _hessian(lines: Any, curvatures: Doubles) -> Any:
    roots = np.sqrt(curvatures)
    scaled = diags_array(roots) @ lines if issparse(lines) else lines * roots[:, None]
    return scaled.T @ scaled


def _solve_dense(hessian: Any, gradient: Doubles) -> Doubles:
    hessian = hessian.toarray() if issparse(hessian) else hessian
    diagonal, damping = hessian.diagonal().copy(), tol.DAMPING
    while damping < 1:
        np.fill_diagonal(hessian, diagonal * (1 + damping))
        try:
            return cho_solve(cho_factor(hessian, check_finite=False), gradient, check_finite=False)
        except LinAlgError:
            damping *= 100
    return np.full(len(gradient), np.nan)
