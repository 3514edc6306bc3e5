"""Proving a yes: the exact sign of w·x + b on every row.

A plane is an array (d + 1,), bias last, of floats, which mean their binary values, or of Python
integers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.engine.separability.proof.exact import UNDERFLOW, gamma, products

Floats = NDArray[np.float64]


def approximate(planes: NDArray[Any]) -> tuple[Floats, list[int]]:
    """Planes (p, d + 1) as the nearest floats, after division by 2**shift, and those shifts."""
    if planes.dtype != object:
        return planes.astype(np.float64), [0] * len(planes)
    shifts = [max(max(map(abs, plane)).bit_length() - 20, 0) for plane in planes]
    near = [plane / (1 << shift) for plane, shift in zip(planes, shifts, strict=True)]
    return np.array(near, np.float64), shifts


def scores(matrix: Matrix, rows: Index, planes: NDArray[Any]) -> Floats:
    """About w·x + b, (planes, rows), for finite planes as `approximate` scales them.

    Every sign is exact. Each product is made in float64 with a bound on its error; the few that
    lie within their bound of 0 are made again in integers.
    """
    near, shifts = approximate(planes)
    w, b = np.ascontiguousarray(near[:, :-1].T), near[:, -1]
    sizes, out = np.abs(w), np.empty((len(rows), len(planes)))
    width = matrix.values.nnz // matrix.shape[0] if matrix.sparse else len(w)
    with np.errstate(all="ignore"):  # an overflow fails the comparisons, and is redone exactly
        floor = UNDERFLOW * (2 * len(w) + matrix.magnitudes.sum() + sizes.sum(axis=0))
        for part in chunks(len(rows), width // 16 if matrix.sparse else width):
            out[part] = matrix.values[rows[part]].astype(np.float64, copy=False) @ w
        out += b
        bound = gamma(len(w)) * (matrix.magnitudes @ sizes + np.abs(b)) + floor
        sure = (np.abs(out) > bound) & np.isfinite(out)
        for k in np.flatnonzero(~sure.all(axis=0)).tolist():
            unsure = np.flatnonzero(~sure[:, k])
            for part in chunks(len(unsure), width // 16):
                where = unsure[part]
                size = abs(matrix.values[rows[where]].astype(np.float64)) @ sizes[:, k] + abs(b[k])
                found = out[where, k]
                where = where[
                    ~((abs(found) > gamma(len(w)) * size + floor[k]) & np.isfinite(found))
                ]
                if len(where):
                    out[where, k] = _exact_scores(matrix, rows[where], planes[k], shifts[k])
    return out.T


def _exact_scores(matrix: Matrix, rows: Index, plane: NDArray[Any], shift: int) -> list[float]:
    integers, unit = products(matrix, rows, plane)
    top, bottom = unit.numerator, unit.denominator << shift

    def rounded(value: int) -> float:
        size = max(min(abs(value) * top, bottom << 1000) / bottom, UNDERFLOW)
        return size if value > 0 else -size if value else 0.0

    return [rounded(value) for value in integers]


def gaps(dataset: Dataset, positive: Index, negative: Index, planes: NDArray[Any]) -> Floats:
    """The lowest y·(w·x + b) on each side of each problem, (problems, 2), with exact signs.

    A plane separates its classes if and only if both are above 0.
    """
    lowest = np.full((len(planes), 2), np.inf)
    if planes.dtype != object:
        finite = np.isfinite(planes).all(axis=1)
        planes = np.where(finite[:, None], planes, 1)
        lowest[~finite] = -np.inf
    rest = negative == REST
    present = np.flatnonzero(dataset.counts) if rest.any() else np.union1d(positive, negative)
    for code in present.tolist():
        which = np.flatnonzero((positive == code) | (negative == code) | rest)
        values = scores(dataset.matrix, dataset.rows_of(code), planes[which])
        side = (positive[which] != code).astype(np.intp)
        worst = np.where(side, -values.max(axis=1), values.min(axis=1))
        lowest[which, side] = np.minimum(lowest[which, side], worst)
    return lowest
