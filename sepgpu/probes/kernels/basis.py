"""Rows in the coordinates in which a ridge-penalised fit converges fastest.

A rotation changes neither a plane's scores nor its length, so the penalised fit is the same in
the principal axes. There a diagonal matrix is close to its Hessian.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import Matrix, chunks
from sepgpu.data.sparse import toward_zero
from sepgpu.kernels.backend import Backend, HostArray
from sepgpu.probes.kernels import tolerances as tol

MOST_AXES = 2048  # with more rows and more columns, finding the axes costs more than it saves
MOST_FILLED = 1 << 24  # entries of a sparse matrix that is made dense
BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Basis:
    """`rows`, (n, r + 1), float32, are (x - centre) / units / length · axes, and then a 1.

    `axes`, (d, r), is None where the columns are not rotated. The rows may be sparse, if so.
    """

    rows: Any
    centre: HostArray
    units: HostArray
    length: float
    axes: HostArray | None

    def lift(self, weights: HostArray) -> tuple[HostArray, HostArray]:
        """Planes (k, r + 1) as w, (k, d), and b, (k,), for the columns as they were given."""
        weights = weights.astype(np.float64)
        w = weights[:, :-1] if self.axes is None else weights[:, :-1] @ self.axes.T
        w = w / self.length / self.units
        return w, weights[:, -1] - w @ self.centre


def candidate_units(matrix: Matrix, thorough: bool) -> list[HostArray]:
    """Units, (d,), worth trying for the columns.

    The first is shared, so that a weak column stays weak. The second gives each column its own,
    and is left out where they are alike or, unless `thorough`, where they are not far apart.
    """
    low, high = matrix.extremes
    ranges = high / 2 - low / 2
    varying = ranges > np.finfo(float).tiny
    if not varying.any():
        return [np.where(high == 0, 1.0, np.abs(high))]
    shared = np.full(len(ranges), ranges.max())
    own = np.where(varying, ranges, shared)
    # The share of the range keeps a column that is nearly always 0 from being blown up.
    own *= _deviations(matrix.values, own) + tol.RANGE_SHARE
    weak = np.quantile(own[varying], 0.25, method="lower")
    alike = own[varying].max() / (tol.ALIKE_UNITS if thorough else tol.UNLIKE_UNITS) < weak
    return [shared] if alike else [shared, own]


def _deviations(values: Any, units: HostArray) -> HostArray:
    """The standard deviations, (d,), of dense or sparse rows' columns, in these units."""
    if not isinstance(values, np.ndarray):
        rows, count = toward_zero(values)[0], values.shape[0]
        rows.data /= units[rows.indices]
        variances = rows.power(2).sum(axis=0) / count - np.square(rows.sum(axis=0) / count)
        return np.sqrt(np.maximum(variances, 0))
    centre = _mean(values, units)
    squares = (
        np.square(_from(centre, values[part], units)).sum(0) for part in chunks(*values.shape)
    )
    return np.sqrt(sum(squares) / len(values))


def of(backend: Backend, values: Any, units: HostArray) -> Basis:
    """The basis of `values`, (n, d), a NumPy or a SciPy CSR array."""
    n, d = values.shape
    if not isinstance(values, np.ndarray):
        if n * d > MOST_FILLED:
            return _sparse(values, units)
        values = values.toarray()
    require_memory(8 * n * (d + 1), "the probe")
    centre = _mean(values, units)
    rows = np.empty((n, d), np.float32)
    for part in chunks(n, d):
        rows[part] = _from(centre, values[part], units)
    length = float(np.sqrt(np.einsum("ij,ij->i", rows, rows).mean())) or 1.0
    rows /= length
    axes = _principal_axes(backend, rows) if min(n, d) <= MOST_AXES else None
    turned = np.ones((n, (d if axes is None else axes.shape[1]) + 1), np.float32)
    if axes is None:
        turned[:, :-1] = rows
    elif axes.size:
        placed = backend.put(axes)
        for start in range(0, n, BLOCK_ROWS):
            part = slice(start, start + BLOCK_ROWS)
            turned[part, :-1] = backend.get(backend.put(rows[part]) @ placed)
    return Basis(turned, centre, units, length, axes)


def _from(origin: HostArray, values: HostArray, units: HostArray) -> HostArray:
    """(values - origin) / units, by halves, whose difference cannot overflow."""
    offsets = np.multiply(values, 0.5, dtype=np.float64)
    offsets -= origin / 2
    offsets /= units / 2
    return offsets


def _mean(values: HostArray, units: HostArray) -> HostArray:
    """The columns' means: exact for a constant column, and safe from overflow."""
    first = values[0].astype(np.float64)
    sums = (_from(first, values[part], units).sum(axis=0) for part in chunks(*values.shape))
    return 2 * (first / 2 + sum(sums) / len(values) / 2 * units)


def _principal_axes(backend: Backend, rows: HostArray) -> HostArray:
    """Orthonormal directions, (d, r), that span the centred rows, from the smaller Gram matrix."""
    wide = rows.shape[1] > len(rows)
    tall = rows.T if wide else rows
    gram = np.zeros((tall.shape[1], tall.shape[1]))
    for start in range(0, len(tall), BLOCK_ROWS):
        block = backend.put(tall[start : start + BLOCK_ROWS])
        gram += backend.get(block.T @ block)
    spreads, vectors = np.linalg.eigh(gram)
    # Dividing by a spread magnifies the rounding of the float32 products.
    floor = np.finfo(np.float32).eps if wide else tol.NEGLIGIBLE_SPREAD
    kept = spreads > floor * spreads[-1]
    if wide:
        return rows.T @ (vectors[:, kept] / np.sqrt(spreads[kept])).astype(np.float32)
    return vectors[:, kept].astype(np.float32)


def _sparse(values: Any, units: HostArray) -> Basis:
    """Centring or rotating would fill the rows in, so they are only moved toward 0, and scaled."""
    from scipy import sparse

    rows, origin = toward_zero(values)
    rows.data /= units[rows.indices]
    length, n = float(np.linalg.norm(_deviations(values, units))) or 1.0, values.shape[0]
    widened = sparse.hstack([rows / length, np.ones((n, 1))], format="csr", dtype=np.float32)
    return Basis(sparse.csr_array(widened), origin, units, length, None)
