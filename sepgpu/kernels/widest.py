"""The widest separating plane of many rows, in floats.

Both methods minimise |w|²/2 + pull/2·Σ max(0, weight/pull + 1 - margin)², with a growing pull and
ever newer weights, which tend to the support's own. That is the method of multipliers. One solves
for the weights, and is far quicker where the support's rows are independent, as in wide text. The
other solves for the plane, and copes where they are not. Sparse rows are solved for by conjugate
gradients, and dense ones by Cholesky factors.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array

from sepgpu.kernels import conjugate, newton
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.cpu import CPU
from sepgpu.kernels.written_lines import DenseLines, SparseLines

Doubles = NDArray[np.float64]

MAX_ROUNDS = 100
STALLED_ROUNDS = 15  # in a row that leave the bounds no closer
MAX_GUESSES = 40  # at the support
PATIENCE = 8  # guesses in a row that may leave it unsettled
MAX_NEWTON_STEPS = 200  # a round that is cut short looks like a stall, and the pull then runs away
MAX_CONJUGATE_STEPS = 500


class NearWidest(NamedTuple):
    """A `plane`, bias last, with a margin of `lower`; and `weights` on the rows, for `upper`."""

    plane: Doubles
    weights: Doubles
    lower: float
    upper: float

    @property
    def gap(self) -> float:
        """Between the bounds, relatively."""
        return 1 - self.lower / self.upper


def of_sparse(lines: Any, signs: NDArray[Any], check: Callable[[], None]) -> Iterator[NearWidest]:
    """Ever better ones, mostly, for a CSR array of lines y·(x, 1) that can be separated."""
    count, width = lines.shape
    length = np.sqrt(lines[:, :-1].power(2).sum() / count)
    units = np.append(np.full(width - 1, 1 / length), 1)
    lines = (lines @ diags_array(units)).tocsr()
    wide = count < 2 * np.count_nonzero(np.bincount(lines.indices))
    for method in (_by_weights, _by_plane) if wide else (_by_plane,):
        for plane, weights, lower, upper in method(lines, signs, check):
            yield NearWidest(plane * units, weights, lower * length, upper * length)


def of_dense(rows: Doubles, signs: NDArray[Any], check: Callable[[], None]) -> Iterator[NearWidest]:
    """The same for rows, (n, d), which are overwritten."""
    centre = rows.mean(axis=0)
    rows -= centre
    length = np.sqrt(np.einsum("ij,ij", rows, rows) / len(rows))
    rows /= length
    if not np.isfinite(rows).all():
        return
    axes = None
    if rows.shape[1] > 1.5 * len(rows):  # w lies in the rows' span
        axes, triangle = np.linalg.qr(rows.T)
        rows = triangle.T
    lines = np.column_stack([rows, np.ones(len(rows))])
    lines *= signs[:, None]
    for plane, weights, lower, upper in _by_plane(lines, signs, check):
        w = (plane[:-1] if axes is None else axes @ plane[:-1]) / length
        bias = plane[-1] - w @ centre
        yield NearWidest(np.append(w, bias), weights, lower * length, upper * length)


def _measured(lines: Any, signs: NDArray[Any], w: Doubles, weights: Doubles) -> NearWidest | None:
    """The plane along `w` with the best bias, and the bounds. None if a side has no weight."""
    sums = np.bincount(signs > 0, weights, 2)
    if not (sums > 0).all():
        return None
    margins = lines @ np.append(w, 0)
    negative, positive = (margins[signs == y].min() for y in (-1, 1))
    lower = (negative + positive) / 2 / np.linalg.norm(w)
    upper = np.linalg.norm((weights / sums[(signs > 0).astype(int)]) @ lines) / 2
    return NearWidest(np.append(w, (negative - positive) / 2), weights, lower, float(upper))


def _by_weights(lines: Any, signs: NDArray[Any], check: Callable[[], None]) -> Iterator[NearWidest]:
    """Guess the support, weigh it so that its margins are 1, and guess again from the result.

    Nothing makes this converge, so it ends where it stalls.
    """
    rows = lines[:, :-1]
    uses = np.bincount(rows.indices, minlength=rows.shape[1])
    # A column that only one row uses adds to the Gram matrix's diagonal alone.
    shared, own_squares = rows[:, uses > 1], rows[:, uses == 1].power(2).sum(axis=1)
    weights, anchors = np.zeros((2, len(signs)))
    support, pull = np.ones(len(signs), bool), tol.FIRST_PULL
    unsettled = 0
    for _ in range(MAX_GUESSES):
        check()
        diagonal, targets = own_squares + 1 / pull, 1 + anchors / pull
        weights[~support] = 0
        weights[support] = _weigh(
            shared[support], diagonal[support], signs[support], targets[support], weights[support]
        )
        shortfalls = targets - shared @ (weights @ shared) - diagonal * weights
        bias = (signs * shortfalls)[support].mean()
        guess = np.where(support, weights, shortfalls - signs * bias) > 0
        if (found := _measured(lines, signs, weights @ rows, np.maximum(weights, 0))) is None:
            return
        yield found
        if (guess != support).sum() <= tol.SETTLED_SUPPORT * guess.sum():
            anchors, pull = found.weights, min(pull * tol.PULL_GROWTH, tol.MOST_PULL)
            unsettled = 0
        elif (unsettled := unsettled + 1) > PATIENCE:
            return
        support = guess


def _weigh(
    rows: Any, diagonal: Doubles, signs: NDArray[Any], targets: Doubles, start: Doubles
) -> Doubles:
    """Weights with equal sums on both sides, and (rows·rowsᵀ + diagonal)·weights near `targets`.

    A multiple of the `signs` may be left over, which is the bias.
    """
    flipped, unit = rows.T, signs / np.sqrt(len(signs))

    def balanced(v: Doubles) -> Doubles:
        return v - unit * np.einsum("i,i", unit, v)

    def times(v: Doubles) -> Doubles:
        v = balanced(v)
        return balanced(rows @ (flipped @ v) + diagonal * v)

    missing = balanced(targets) - times(start)
    scaling = conjugate.scaling(1 / (rows.power(2).sum(axis=1) + diagonal))
    step, _ = conjugate.solve(times, missing, scaling, tol.MARGIN_RESIDUAL, MAX_CONJUGATE_STEPS)
    return balanced(start + step)


def _by_plane(lines: Any, signs: NDArray[Any], check: Callable[[], None]) -> Iterator[NearWidest]:
    """Each round fits the plane by Newton's method, and its shortfalls give the next weights."""
    count, width = lines.shape
    plane, weights, pull = np.zeros(width), np.zeros(count), tol.FIRST_PULL
    gaps, least_gap, best_round = [np.inf, np.inf], np.inf, 0
    for number in range(MAX_ROUNDS):
        targets = 1 + weights / pull
        plane = _fit(lines, targets, plane, 1 / pull, check)
        weights = pull * np.maximum(targets - lines @ plane, 0)
        if (found := _measured(lines, signs, plane[:-1], weights)) is None:
            return
        yield found
        if found.gap < least_gap:
            least_gap, best_round = found.gap, number
        if number - best_round >= STALLED_ROUNDS:
            return
        gaps.append(found.gap)
        if pull < tol.EASY_PULL or gaps[-1] > tol.PROGRESS**2 * gaps[-3]:
            pull *= tol.PULL_GROWTH
            gaps += [np.inf, np.inf]


def _fit(
    lines: Any, targets: Doubles, plane: Doubles, ridge: float, check: Callable[[], None]
) -> Doubles:
    """The plane that minimises ridge·|w|² + Σ max(0, target - margin)², from a start."""
    ridges, first = np.append(np.full(len(plane) - 1, ridge), 0), 0.0

    def scaling(diagonal: Doubles) -> Doubles:
        """Only the busy columns are scaled: the ridge alone holds many directions of the others."""
        return 1 / (diagonal + tol.BUSY_SQUARES * (diagonal[:-1].mean() - ridge) + ridge)

    written: newton.Lines = (
        DenseLines(lines)
        if isinstance(lines, np.ndarray)
        else SparseLines(lines, scaling, tol.MARGIN_RESIDUAL, MAX_CONJUGATE_STEPS)
    )
    for _ in range(MAX_NEWTON_STEPS):
        check()
        shortfalls = targets - lines @ plane
        size = float(np.linalg.norm(np.maximum(shortfalls, 0) @ lines - ridges * plane))
        if not size > tol.MARGIN_GRADIENT * (first := first or size):
            break
        step = newton.step(CPU, written, plane[None], shortfalls[None], ridges[None])
        if not newton.sound(step.size):
            break
        plane = step.weights[0]
    return plane
