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
        elif problem.planes > 1:
            proofs[k] = _prove_layer(dataset, problem, own)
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


def _prove_layer(dataset: Dataset, problem: Problem, weights: NDArray[Any]) -> Plane | None:
    """`prove` for several planes, a class at a time: the lines may be too many to list."""
    if weights.dtype != object and not np.isfinite(weights).all():
        return None
    layer, comparisons = _AllPlanes(weights, problem.planes), Comparisons.of(dataset, [problem])
    gaps = np.full(problem.planes + 1, np.inf)
    for data, rows, which in comparisons.by_group():
        winners, rivals = comparisons.winners[which], comparisons.rivals[which]
        for winner in np.unique(winners).tolist():
            leads = layer.leads(data.matrix, rows, winner, rivals[winners == winner])
            gaps[winner] = leads.min(initial=gaps[winner])
            if not gaps[winner] > 0:
                return None
    layer.weights.flags.writeable = False
    return Plane(layer.weights, tuple(gaps.tolist()))


class _AllPlanes:
    """β as whole `weights`, and as a plane for each score."""

    def __init__(self, weights: NDArray[Any], planes: int) -> None:
        self.weights = whole(weights)
        self._shift = _shift(self.weights)
        others = self.weights.reshape(planes, -1)
        self._planes = np.vstack([0 * others[:1], others])
        self._near = approximate(self._planes, self._shift)[0]

    def leads(self, matrix: Matrix, rows: Index, winner: int, rivals: Index) -> Floats:
        """About how far one score is above its rivals, (rivals, rows), with exact signs.

        Each score is made in float64, so a lead is off by at most both scores' bounds, and by the
        subtraction's rounding, which keeps signs. `scores` settles those that are within that of 0.
        """
        near = self._near[np.append(winner, rivals)]
        with np.errstate(all="ignore"):  # an overflow fails the comparisons, and is redone
            own, bounds, _ = _in_floats(matrix, rows, near)
            leads = own[:, :1] - own[:, 1:]
            sure = _beyond(leads, 2 * (bounds[0] + bounds[1:]))
        for k in np.flatnonzero(~sure.all(axis=0)).tolist():
            unsure, plane = ~sure[:, k], self._planes[winner] - self._planes[rivals[k]]
            leads[unsure, k] = scores(matrix, rows[unsure], plane[None], self._shift)[0]
        return leads.T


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
    layer, out = _AllPlanes(weights, lines.planes), np.empty(len(lines))
    for winner in np.unique(lines.winners).tolist():
        own = np.flatnonzero(lines.winners == winner)
        rows, row_places = np.unique(lines.rows[own], return_inverse=True)
        rivals, rival_places = np.unique(lines.rivals[own], return_inverse=True)
        leads = layer.leads(lines.matrix, rows, winner, rivals)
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
    sizes, b, d = np.abs(near[:, :-1]).T, near[:, -1], matrix.shape[1]
    width = _stored_width(matrix)
    with np.errstate(all="ignore"):  # an overflow fails the comparisons, and is redone exactly
        # First bound every row's terms by the columns' largest values, then by the row's own.
        out, bound, floor = _in_floats(matrix, rows, near)
        sure = _beyond(out, bound)
        for k in np.flatnonzero(~sure.all(axis=0)).tolist():
            unsure = np.flatnonzero(~sure[:, k])
            for part in chunks(len(unsure), width // _SPARSE_SAVING):
                where = unsure[part]
                size = abs(matrix.values[rows[where]].astype(np.float64)) @ sizes[:, k] + abs(b[k])
                where = where[~_beyond(out[where, k], gamma(d) * size + floor[k])]
                if len(where):
                    out[where, k] = _exact_scores(matrix, rows[where], planes[k], shifts[k])
    return out.T


def _in_floats(matrix: Matrix, rows: Index, near: Floats) -> tuple[Floats, Floats, Floats]:
    """w·x + b, (rows, planes); each plane's bound on their error; and underflow's part in that."""
    w, b = np.ascontiguousarray(near[:, :-1].T), near[:, -1]
    sizes, out, width = np.abs(w), np.empty((len(rows), len(near))), _stored_width(matrix)
    for part in chunks(len(rows), width // _SPARSE_SAVING if matrix.sparse else width):
        out[part] = matrix.values[rows[part]].astype(np.float64, copy=False) @ w
    out += b
    floor = UNDERFLOW * (2 * len(w) + matrix.magnitudes.sum() + sizes.sum(axis=0))
    return out, gamma(len(w)) * (matrix.magnitudes @ sizes + np.abs(b)) + floor, floor


def _stored_width(matrix: Matrix) -> int:
    return matrix.values.nnz // matrix.shape[0] if matrix.sparse else matrix.shape[1]


def _beyond(values: Floats, bound: Floats) -> NDArray[np.bool_]:
    return (np.abs(values) > bound) & np.isfinite(values)


def _exact_scores(matrix: Matrix, rows: Index, plane: NDArray[Any], shift: int) -> Floats:
    integers, unit = products(matrix, rows, plane)
    top, bottom = unit.numerator, unit.denominator << shift

    def rounded(value: int) -> float:
        size = max(min(abs(value) * top, bottom << 1000) / bottom, UNDERFLOW)
        return size if value > 0 else -size

    out, others = np.zeros(len(rows)), np.flatnonzero(integers)
    out[others] = [rounded(value) for value in integers[others]]
    return out
