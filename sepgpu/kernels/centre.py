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

from sepgpu.data.matrix import Index
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.normal import NormalEquations
from sepgpu.kernels.peeling import peel

Doubles = NDArray[np.float64]

MAX_STEPS = 120
LINE_SEARCH_STEPS = 8
LONGEST_STEP = 8.0


class Centre(NamedTuple):
    """`weights` about cancel the lines at `tied`.

    If there are none, `direction` is likely to be positive on all that peeling leaves.
    """

    tied: Index
    weights: Doubles
    direction: Doubles


def centre(lines: Any, far: float, check: Callable[[], None]) -> Centre:
    """That of a CSR array of lines. Those that still rise at a margin of `far` are set aside."""
    tied, direction = np.flatnonzero(peel(lines)[0]), np.zeros(lines.shape[1])
    if not len(tied):
        return Centre(tied, np.zeros(0), direction)
    margins, solver, fine = np.zeros(len(tied)), NormalEquations(lines[tied], check), False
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
        rising = shares < tol.KEPT_SHARE
        if fine and not rising.any():
            return Centre(tied, weights * shares, direction)
        fine = not rising.any()
        length = _line_search(margins, slopes)
        margins += length * slopes
        direction[solver.used] += length * step
        if margins.min() > 0:
            break
        leaving = (margins > far) & (shares < tol.STEADY_SHARE)
        lagging = np.count_nonzero(rising & ~leaving)
        ripe = lagging < tol.LAGGING * np.count_nonzero(leaving) or margins.max() > far * tol.RIPE
        if ripe and leaving.any() and not fine:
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
