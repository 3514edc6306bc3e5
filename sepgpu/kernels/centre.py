"""Which lines can cancel, in floats: Newton's method for their most even cancelling weights.

It maximises Σ log y - y²/2 subject to Aᵀy = 0, through the dual. There, each line's weight y is the
positive root of 1/y - y = margin, so it falls only as fast as the margin grows. A line that cannot
cancel about doubles its margin in each step, while the others settle.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.sparse import diags_array, issparse
from scipy.sparse.linalg import splu

from sepgpu.data.matrix import Index
from sepgpu.kernels import conjugate
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.peeling import peel

Doubles = NDArray[np.float64]

MAX_STEPS = 120
LINE_SEARCH_STEPS = 8
LONGEST_STEP = 8.0
MAX_CONJUGATE_STEPS = 1000
DENSE_SHARE = 0.1  # of non-zero entries, from which the lines are held densely
DENSE_PRODUCTS = 2e7  # lines times columns squared, up to which they are too
QUICK_HESSIAN = 500  # columns, up to which a Hessian is factored at once,
DENSE_HESSIAN = 5000  # and up to which that is done densely


class Centre(NamedTuple):
    """`weights` about cancel the lines at `tied`. If it has none, `direction` may separate all."""

    tied: Index
    weights: Doubles
    direction: Doubles


def centre(lines: Any, far: float, check: Callable[[], None]) -> Centre:
    """That of a CSR array of lines. Those that still rise at a margin of `far` are set aside."""
    tied, direction = np.arange(lines.shape[0]), np.zeros(lines.shape[1])
    margins, solver, fine = np.zeros(len(tied)), NormalEquations(lines, check), False
    for _ in range(MAX_STEPS):
        check()
        weights = _weights(margins)
        curvatures = weights**2 / (1 + weights**2)
        step = solver.solve(curvatures, weights, fine)
        slopes = solver.lines @ step
        # Times these shares, the weights cancel.
        shares = 1 - curvatures * slopes / weights
        if not np.isfinite(shares).all():
            break
        if shares.min() > tol.KEPT_SHARE and fine:
            return Centre(tied, weights * shares, direction)
        fine = shares.min() > tol.KEPT_SHARE
        length = _line_search(margins, slopes)
        margins += length * slopes
        direction[solver.used] += length * step
        if margins.min() > 0:
            break
        leaving = (margins > far) & (shares < tol.STEADY_SHARE)
        if leaving.any() and not fine and shares[~leaving].min() > tol.KEPT_SHARE:
            kept = np.flatnonzero(~leaving)
            kept = kept[peel(lines[tied[kept]])[0]]
            tied, margins = tied[kept], margins[kept]
            if not len(tied):
                break
            solver = NormalEquations(lines[tied], check)
    return Centre(tied[:0], np.zeros(0), direction)


def _weights(margins: Doubles) -> Doubles:
    larger = (np.sqrt(margins**2 + 4) + np.abs(margins)) / 2
    return np.where(margins > 0, 1 / larger, larger)


def _line_search(margins: Doubles, slopes: Doubles) -> float:
    """Where the weights balance the slopes: Newton's method, kept inside a bracket."""
    low, length, high = 0.0, 1.0, LONGEST_STEP
    for _ in range(LINE_SEARCH_STEPS):
        weights = _weights(margins + length * slopes)
        pulls = weights * slopes
        gain, curvature = pulls.sum(), (pulls**2 / (1 + weights**2)).sum()
        if abs(gain) <= length * curvature / 20:
            break
        low, high = (length, high) if gain > 0 else (low, length)
        length += gain / curvature
        length = length if low < length < high else (low + high) / 2
    return length


class NormalEquations:
    """Solves AᵀDA·x = Aᵀy, on the columns that the lines use, in the way that suits their shape."""

    def __init__(self, lines: Any, check: Callable[[], None]) -> None:
        self.used = np.flatnonzero(np.bincount(lines.indices))
        self.lines, self._check = lines[:, self.used], check
        count, width = self.lines.shape
        if lines.nnz >= DENSE_SHARE * count * width or count * width**2 <= DENSE_PRODUCTS:
            self.lines = self.lines.toarray()
        self._iterative = issparse(self.lines) and width > QUICK_HESSIAN

    def solve(self, curvatures: Doubles, weights: Doubles, fine: bool) -> Doubles:
        """x, for the diagonal of D and for y: roughly, unless it must be `fine`."""
        lines, gradient = self.lines, weights @ self.lines
        if self._iterative:
            residual = tol.FINE_RESIDUAL if fine else tol.ROUGH_RESIDUAL
            diagonal = curvatures @ lines.power(2)
            ridge, flipped = tol.DAMPING * diagonal, lines.T

            def times(v: Doubles) -> Doubles:
                self._check()
                return flipped @ (curvatures * (lines @ v)) + ridge * v

            step, self._iterative = conjugate.solve(
                times, gradient, 1 / diagonal, residual, MAX_CONJUGATE_STEPS
            )
            if self._iterative:
                return step
        # Conjugate gradients are slow where columns are loosely linked, and factors then stay thin.
        roots = np.sqrt(curvatures)
        scaled = diags_array(roots) @ lines if issparse(lines) else lines * roots[:, None]
        return _factor_and_solve(scaled.T @ scaled, gradient)


def _factor_and_solve(hessian: Any, gradient: Doubles) -> Doubles:
    diagonal, damping = hessian.diagonal().copy(), tol.DAMPING
    if issparse(hessian) and len(gradient) > DENSE_HESSIAN:
        damped = (hessian + diags_array(diagonal * damping * 100)).tocsc()
        return splu(damped, diag_pivot_thresh=0, options={"SymmetricMode": True}).solve(gradient)
    hessian = hessian.toarray() if issparse(hessian) else hessian
    while damping < 1:
        np.fill_diagonal(hessian, diagonal * (1 + damping))
        try:
            return cho_solve(cho_factor(hessian, check_finite=False), gradient, check_finite=False)
        except LinAlgError:
            damping *= 100
    return np.full(len(gradient), np.nan)
