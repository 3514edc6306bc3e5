"""Proving a yes: the exact sign of every line of A·β.

A plane is an array (d + 1,), bias last, of floats, which mean their binary values, or of Python
integers. Weights, β, are a problem's planes, one after another.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.proof.exact import UNDERFLOW, Floats, gamma, products, whole
from sepgpu.proof.lines import Lines
from sepgpu.proof.problem import Comparisons, Problem

_SPARSE_SAVING = 16  # a chunk of sparse rows may hold this many times the entries of a dense one


class Plane(Struct, frozen=True, eq=False, gc=False):
    """Proved `weights`. `gaps[k]` is about the lowest margin among the lines that score k wins."""

    weights: NDArray[Any]
    gaps: Sequence[float]


def prove(lines: Lines, weights: NDArray[Any]) -> tuple[Plane | None, Floats]:
    """The proof, if `weights` are positive on all the `lines`, and their margins either way."""
    if weights.dtype != object and not np.isfinite(weights).all():
        return None, np.zeros(len(lines))
    weights = weights.copy() if lines.planes == 1 else whole(weights)
    found = margins(lines, weights)
    if not found.min() > 0:
        return None, found
    gaps = [found[lines.winners == k].min(initial=np.inf) for k in range(lines.planes + 1)]
    weights.flags.writeable = False
    return Plane(weights, tuple(map(float, gaps))), found


def prove_many(
    dataset: Dataset, problems: Sequence[Problem], weights: Sequence[NDArray[Any]]
) -> list[Plane | None]:
    """The same for many problems. Two-sided ones in floats share one product for each class."""
    proofs: list[Plane | None] = [None] * len(problems)
    shared = []
    for k, (problem, own) in enumerate(zip(problems, weights, strict=True)):
        if problem.planes == 1 and own.dtype != object:
            shared.append(k)
        else:
            proofs[k] = prove(Lines.of(dataset.split(problem.split), problem), own)[0]
    if shared:
        planes = np.array([weights[k] for k in shared])
        planes[~np.isfinite(planes).all(axis=1)] = 0
        planes.flags.writeable = False
        gaps = _gaps(Comparisons.of(dataset, [problems[k] for k in shared]), planes)
        for k, plane, pair in zip(shared, planes, zip(*gaps.T.tolist(), strict=True), strict=True):
            if pair[0] > 0 and pair[1] > 0:
                proofs[k] = Plane(plane, pair)
    return proofs


def _gaps(comparisons: Comparisons, planes: NDArray[Any]) -> Floats:
    """The lowest margin on the negative and the positive side of each two-sided problem."""
    gaps = np.full((len(planes), 2), np.inf)
    for data, rows, which in comparisons.by_group():
        owners, winners = comparisons.owners[which], comparisons.winners[which]
        values = scores(data.matrix, rows, planes[owners])
        lowest = np.where(winners, values.min(axis=1), -values.max(axis=1))
        np.minimum.at(gaps, (owners, winners), lowest)
    return gaps


def margins(lines: Lines, weights: NDArray[Any]) -> Floats:
    """About A·β, up to a positive factor, with exact signs."""
    if lines.planes == 1:
        return lines.signs * scores(lines.matrix, lines.rows, weights[None])[0]
    integers = whole(weights)
    planes = integers.reshape(lines.planes, -1)
    planes = np.vstack([0 * planes[:1], planes])  # with that of score 0
    out = np.empty(len(lines))
    for winner in np.unique(lines.winners).tolist():
        own = np.flatnonzero(lines.winners == winner)
        rows, row_places = np.unique(lines.rows[own], return_inverse=True)
        rivals, rival_places = np.unique(lines.rivals[own], return_inverse=True)
        leads = scores(lines.matrix, rows, planes[winner] - planes[rivals], _shift(integers))
        out[own] = leads[rival_places, row_places]
    return out


def unit_plane(plane: NDArray[Any]) -> tuple[list[float], float]:
    """w, of length 1, and b, rounded to floats."""
    *w, b = whole(plane)
    length = isqrt(sum(weight * weight for weight in w) << 128)
    return [(weight << 64) / length for weight in w], (b << 64) / length


def approximate(planes: NDArray[Any], shift: int | None = None) -> tuple[Floats, list[int]]:
    """Planes (p, d + 1) as the nearest floats, after division by 2**shift, and those shifts.

    Floats need no shift. Integers each get their own, unless one is given.
    """
    if planes.dtype != object:
        return planes.astype(np.float64), [0] * len(planes)
    shifts = [_shift(plane) if shift is None else shift for plane in planes]
    near = [plane / (1 << own) for plane, own in zip(planes, shifts, strict=True)]
    return np.array(near, np.float64), shifts


def _shift(integers: NDArray[Any]) -> int:
    return max(max(map(abs, integers)).bit_length() - 20, 0)


def scores(matrix: Matrix, rows: Index, planes: NDArray[Any], shift: int | None = None) -> Floats:
    """About w·x + b, (planes, rows), for finite planes as `approximate` scales them.

    Every sign is exact. Each product is made in float64 with a bound on its error; the few that
    lie within their bound of 0 are made again in integers.
    """
    near, shifts = approximate(planes, shift)
    w, b = np.ascontiguousarray(near[:, :-1].T), near[:, -1]
    sizes, out = np.abs(w), np.empty((len(rows), len(planes)))
    width = matrix.values.nnz // matrix.shape[0] if matrix.sparse else len(w)
    with np.errstate(all="ignore"):  # an overflow fails the comparisons, and is redone exactly
        floor = UNDERFLOW * (2 * len(w) + matrix.magnitudes.sum() + sizes.sum(axis=0))
        for part in chunks(len(rows), width // _SPARSE_SAVING if matrix.sparse else width):
            out[part] = matrix.values[rows[part]].astype(np.float64, copy=False) @ w
        out += b
        # First bound every row's terms by the columns' largest values, then by the row's own.
        bound = gamma(len(w)) * (matrix.magnitudes @ sizes + np.abs(b)) + floor
        sure = _beyond(out, bound)
        for k in np.flatnonzero(~sure.all(axis=0)).tolist():
            unsure = np.flatnonzero(~sure[:, k])
            for part in chunks(len(unsure), width // _SPARSE_SAVING):
                where = unsure[part]
                size = abs(matrix.values[rows[where]].astype(np.float64)) @ sizes[:, k] + abs(b[k])
                where = where[~_beyond(out[where, k], gamma(len(w)) * size + floor[k])]
                if len(where):
                    out[where, k] = _exact_scores(matrix, rows[where], planes[k], shifts[k])
    return out.T


def _beyond(values: Floats, bound: Floats) -> NDArray[np.bool_]:
    return (np.abs(values) > bound) & np.isfinite(values)


def _exact_scores(matrix: Matrix, rows: Index, plane: NDArray[Any], shift: int) -> list[float]:
    integers, unit = products(matrix, rows, plane)
    top, bottom = unit.numerator, unit.denominator << shift

    def rounded(value: int) -> float:
        size = max(min(abs(value) * top, bottom << 1000) / bottom, UNDERFLOW)
        return size if value > 0 else -size if value else 0.0

    return [rounded(value) for value in integers]
