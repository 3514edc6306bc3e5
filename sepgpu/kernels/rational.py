"""The search's exact tools, on matrices of integers: for gaps that float64 cannot resolve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr, solve_triangular

from sepgpu.data.numbers import as_integers
from sepgpu.data.ranks import from_flint, independent_columns, product, solve, to_flint
from sepgpu.kernels import tolerances as tol

if TYPE_CHECKING:
    from flint import fmpq

Integers = NDArray[np.object_]


def to_floats(
    integers: Integers, typical: Any = slice(None)
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Floats near `integers`, after dividing column j by 2**exponents[j] and scaling each row.

    The exponents suit the `typical` rows.
    """
    bits = np.array(np.frompyfunc(int.bit_length, 1, 1)(integers), np.int64)
    # Medians, because rows may differ in size far more than columns do.
    ranked = np.sort(bits[typical], axis=0)
    middles = (len(ranked) + np.count_nonzero(ranked == 0, axis=0)) // 2
    exponents = ranked[np.minimum(middles, len(ranked) - 1), np.arange(bits.shape[1])]
    cut = np.maximum(bits - 62, 0)
    leading = (integers >> cut.astype(object)).astype(np.float64)
    row_bits = np.where(bits > 0, bits - exponents, -(2**30)).max(axis=1, keepdims=True)
    return np.ldexp(leading, np.clip(cut - exponents - row_bits, -2000, 0)), exponents


def from_floats(floats: NDArray[np.float64], exponents: NDArray[np.int64]) -> Integers:
    """Integers proportional, column by column, to floats[j, :] / 2**exponents[j]."""
    digits = np.array([as_integers(column)[0] for column in floats.T], object).T
    return digits << (exponents.max() - exponents).astype(object)[:, None]


def zoom(floats: NDArray[np.float64], exponents: NDArray[np.int64], weights: Any) -> Integers:
    """An exact change of columns that magnifies the directions in which weighted rows are flat."""
    triangle, order = qr(floats * weights[:, None], mode="r", pivoting=True)
    size = floats.shape[1]
    square = np.zeros((size, size))
    square[: len(triangle)] = triangle[:size] / abs(triangle[0, 0])
    flat = np.flatnonzero(np.abs(square.diagonal()) < tol.ZOOM)
    square[flat, flat] = tol.ZOOM
    # Any regular change would be valid, so round this one to keep the integers short.
    inverse = np.rint(solve_triangular(square, np.diag(square.diagonal())) * 2.0**52)
    return from_floats(inverse[np.argsort(order)], exponents)


def nearest_point(
    points: Integers, groups: Sequence[int], start: Sequence[int], check: Callable[[], None]
) -> tuple[dict[int, fmpq], Integers]:
    """Wolfe's algorithm: the shortest sum of one convex combination from each group of `points`.

    Returns the combination's positive weights by position, and a positive multiple of the sum.
    If the sum is 0, no weight is superfluous. Otherwise, with one group, it has a positive product
    with every point. `start` lists the positions likeliest to matter; `check` is called each step.
    """
    from flint import fmpq, fmpq_mat

    member = np.equal.outer(groups, np.unique(groups)).astype(int).astype(object)
    ranked = np.array(list(dict.fromkeys([*start, *member.argmax(axis=0).tolist()])))
    lifted = np.hstack([member[ranked], points[ranked]])
    corral = ranked[independent_columns(lifted.T)].tolist()
    weights = {i: fmpq(1, sum(groups[k] == groups[i] for k in corral)) for i in corral}
    everything = to_flint(points)
    while True:
        check()
        corral = list(weights)
        chosen = to_flint(points[corral])
        target = _affine_minimum(points[corral], member[corral])
        steps = [
            weights[i] / (weights[i] - t) for i, t in zip(corral, target, strict=True) if t < 0
        ]
        step = min(steps, default=fmpq(1))
        moved = {
            i: weights[i] + step * (t - weights[i]) for i, t in zip(corral, target, strict=True)
        }
        weights = {i: weight for i, weight in moved.items() if weight > 0}
        if steps:
            continue
        total = (fmpq_mat(1, len(corral), target).numer_denom()[0] * chosen).transpose()
        heights = (everything * total).entries()
        level = {groups[i]: heights[i] for i in weights}
        depth, lowest = min(
            (h - level[g], i) for i, (h, g) in enumerate(zip(heights, groups, strict=True))
        )
        if depth >= 0:
            return weights, from_flint(total)[:, 0]
        weights[lowest] = fmpq(0)


def _affine_minimum(chosen: Integers, member: Integers) -> list[fmpq]:
    """The weights of the shortest sum, if they may be negative but add up to 1 in each group."""
    from flint import fmpq

    size, count = member.shape
    corner = np.zeros((count, count), object)
    system = np.block([[product(chosen, chosen.T), member], [member.T, corner]])
    tops, bottom = solve(system, np.array([[0]] * size + [[1]] * count, object))
    return [fmpq(top, bottom) for top in tops[:size, 0]]
