"""Small parts of a sparse system that are likely to hold a conflict, which is one of the whole."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import tril, vstack

from sepgpu.data.matrix import Index
from sepgpu.kernels import sparse_search
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.peeling import peel, sign_counts
from sepgpu.kernels.tolerances import ZERO_WEIGHT

STEPS_PER_ROUND = 3
RARE_LINES = 10


def nested(lines: Any) -> Iterator[tuple[Index, int]]:
    """Ever fewer of a CSR array's lines, and how many columns they use.

    Each round drops the rarest columns, with all their lines, which leaves the busiest part.
    """
    positions = np.arange(lines.shape[0])
    while lines.nnz:
        counts = sign_counts(lines)
        yield positions, int(np.count_nonzero(counts.any(axis=0)))
        # A column of one sign cannot cancel, so it goes in any case.
        kept = _without_least(lines, (counts.min(axis=0) + counts.sum(axis=0)) * counts.all(axis=0))
        lines, positions = lines[kept], positions[kept]


def narrowing(
    lines: Any, iterate: sparse_search.Iterate, check: Callable[[], None]
) -> Iterator[Index]:
    """Ever fewer of a CSR array's lines, for as long as they seem to conflict as in `iterate`.

    Each round drops the columns whose lines fall short the least, and fits the others again.
    """
    positions = np.arange(lines.shape[0])
    while iterate.margins.min() <= 0:
        check()
        yield positions[iterate.margins < tol.NEAR_MARGIN]
        losses = np.square(np.maximum(1 - iterate.margins, 0))
        kept = np.flatnonzero(_without_least(lines, losses @ (lines != 0)))
        kept = kept[peel(lines[kept])[0]]
        if not len(kept):
            return
        lines, positions = lines[kept], positions[kept]
        for _ in range(STEPS_PER_ROUND):
            iterate = sparse_search.advance(lines, iterate.weights, iterate.ridge)


def _without_least(lines: Any, worth: NDArray[Any]) -> NDArray[np.bool_]:
    """The lines that have none of the columns of least `worth`, nor any of no worth."""
    used = np.flatnonzero(np.bincount(lines.indices))
    count = max(int(tol.DROPPED * len(used)), np.count_nonzero(worth[used] == 0), 1)
    dropped = np.zeros(lines.shape[1])
    dropped[used[np.argsort(worth[used])[:count]]] = 1
    return abs(lines) @ dropped == 0


def unit_powers(lines: Any, axis: int) -> NDArray[np.float64]:
    """Powers of 2 that bring the largest entry of each sparse column (0) or line (1) near to 1."""
    largest = abs(lines).max(axis=axis).toarray().ravel()
    return np.ldexp(1.0, -np.frexp(largest)[1].clip(-1000))


def alike(lines: Any) -> NDArray[np.bool_]:
    """Which of a CSR array's lines share two rare columns with an earlier line."""
    rare = np.flatnonzero(np.bincount(lines.indices) <= RARE_LINES)
    pattern = abs(lines[:, rare]).sign()
    return np.diff((tril(pattern @ pattern.T, -1, "csr") > 1).indptr) > 0


def vertex(lines: Any, seconds: float) -> tuple[Index, NDArray[np.float64]] | None:
    """A likely core among a CSR array's lines, and its weights, by HiGHS's simplex method."""
    used = lines[:, np.flatnonzero(np.bincount(lines.indices))]
    equations = vstack([used.T, np.ones((1, used.shape[0]))], format="csc")
    right = np.append(np.zeros(used.shape[1]), used.shape[0])
    options = {"time_limit": max(seconds, 0), "presolve": False}
    from scipy.optimize import linprog

    found = linprog(
        np.zeros(used.shape[0]), A_eq=equations, b_eq=right, method="highs-ds", options=options
    )
    if found.status != 0:
        return None
    positions = np.flatnonzero(found.x > ZERO_WEIGHT * found.x.max())
    return positions, found.x[positions]
