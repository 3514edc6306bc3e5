"""The widest separating plane of sparse rows, in floats: the method of multipliers.

Each round minimises |w|²/2 + pull/2·Σ max(0, weight/pull + 1 - margin)² by Newton's method, with
conjugate gradients. The shortfalls then give the next weights, which tend to the support's own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array

from sepgpu.kernels import conjugate
from sepgpu.kernels import sparse_tolerances as tol

Doubles = NDArray[np.float64]

MAX_ROUNDS = 100
MAX_NEWTON_STEPS = 12
MAX_CONJUGATE_STEPS = 500
LINE_SEARCH_STEPS = 6


class NearWidest(NamedTuple):
    """A `plane`, bias last, with a margin of `lower`; and `weights` on the rows, for `upper`."""

    plane: Doubles
    weights: Doubles
    lower: float
    upper: float


def estimates(lines: Any, signs: NDArray[Any], check: Callable[[], None]) -> Iterator[NearWidest]:
    """Ever better ones, for a CSR array of lines y·(x, 1) that can be separated."""
    count, width = lines.shape
    length = np.sqrt(lines[:, :-1].power(2).sum() / count)
    units = np.append(np.full(width - 1, 1 / length), 1)
    lines = (lines @ diags_array(units)).tocsr()
    plane, weights, pull = np.zeros(width), np.zeros(count), tol.FIRST_PULL
    gaps = [np.inf, np.inf]
    for _ in range(MAX_ROUNDS):
        targets = 1 + weights / pull
        plane = _fit(lines, targets, plane, 1 / pull, check)
        margins = lines @ plane
        weights = pull * np.maximum(targets - margins, 0)
        sums = np.bincount(signs > 0, weights, 2)
        if not (sums > 0).all():
            return
        negative, positive = (margins[signs == y].min() for y in (-1, 1))
        centred = np.append(plane[:-1], plane[-1] + (negative - positive) / 2)
        lower = (negative + positive) / 2 / np.linalg.norm(plane[:-1])
        upper = np.linalg.norm((weights / sums[(signs > 0).astype(int)]) @ lines) / 2
        yield NearWidest(centred * units, weights, lower * length, upper * length)
        gaps.append(1 - lower / upper)
        if pull < tol.EASY_PULL or gaps[-1] > tol.PROGRESS**2 * gaps[-3]:
            pull *= tol.PULL_GROWTH
            gaps += [np.inf, np.inf]


def _fit(
    lines: Any, targets: Doubles, plane: Doubles, ridge: float, check: Callable[[], None]
) -> Doubles:
    """The plane that minimises ridge·|w|² + Σ max(0, target - margin)², from a start."""
    ridges, first = np.append(np.full(len(plane) - 1, ridge), 0), 0.0
    for _ in range(MAX_NEWTON_STEPS):
        check()
        shortfalls = targets - lines @ plane
        short = lines[shortfalls > 0]
        gradient = shortfalls[shortfalls > 0] @ short - ridges * plane
        size = float(np.linalg.norm(gradient))
        if size <= tol.MARGIN_GRADIENT * (first := first or size):
            break
        direction = _direction(short, ridges, gradient)
        slopes, length = lines @ direction, 1.0
        towards, stiffness = ridges * plane @ direction, ridges * direction @ direction
        for _ in range(LINE_SEARCH_STEPS):
            acting = slopes * (shortfalls > length * slopes)
            length = (acting @ shortfalls - towards) / (acting @ slopes + stiffness)
        plane = plane + length * direction
    return plane


def _direction(short: Any, ridges: Doubles, gradient: Doubles) -> Doubles:
    flipped, squares = short.T, np.bincount(short.indices, short.data**2, len(ridges))
    # Only the busy columns are scaled: the ridge alone holds many directions among the others.
    scaling = 1 / (squares + ridges + tol.BUSY_SQUARES * squares[:-1].mean() + ridges[0])

    def times(v: Doubles) -> Doubles:
        return flipped @ (short @ v) + ridges * v

    return conjugate.solve(times, gradient, scaling, tol.MARGIN_RESIDUAL, MAX_CONJUGATE_STEPS)[0]
