"""From rows that nearly cancel to a core: rows that cancel, none of them superfluous."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq, lu_factor
from scipy.linalg.blas import dger

from sepgpu.data.matrix import Index
from sepgpu.kernels import lapack
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.peeling import peel

Doubles = NDArray[np.float64]
Cancelling = tuple[Index, Doubles]  # some rows' positions, and weights that about cancel them
SMALL = 40_000  # entries, up to which non-negative least squares is the quicker way
MAX_PROJECTIONS = 20
PANEL = 32


def shrink(signed: Doubles, weights: Doubles, thorough: bool = False) -> Cancelling | None:
    """A likely core among the rows `signed`, (m, d), heaviest first, or None.

    The positive `weights`, (m,), should nearly cancel the rows. The `thorough` way is slower on
    large inputs, but misses no core that float64 can see.
    """
    weighted = signed * weights[:, None]
    small = thorough or signed.size <= SMALL
    found = _least_squares(weighted) if small else _project_and_pivot(weighted)
    if found is None:
        return None
    rows, factors = found
    weights = factors * weights[rows]
    order = np.argsort(-weights)
    return rows[order], weights[order]


def cancelling_weights(rows: Doubles) -> Doubles:
    """Positive weights that about cancel `rows`, (m, d), if those are a core."""
    units = _unit_columns(rows)
    others = lstsq(units[1:].T, -units[0], lapack_driver="gelsy", check_finite=False)[0]
    return np.maximum(np.abs(np.append(1, others)), tol.TINY)


def _unit_columns(rows: Doubles) -> Doubles:
    lengths = np.sqrt(np.einsum("ij,ij->j", rows, rows))
    used = np.flatnonzero(lengths)
    out = rows.take(used, axis=1)
    out /= lengths[used]
    return out


def _least_squares(rows: Doubles) -> Cancelling | None:
    used, factors, direction = nearest_to_origin(rows)
    return (used, factors) if direction is None and len(used) else None


def nearest_to_origin(rows: Doubles) -> tuple[Index, Doubles, Doubles | None]:
    """The point of the rows' hull nearest to 0: its rows, their weights, and a direction.

    The direction is positive on all the rows, or None if the point is 0. Lawson and Hanson's
    method ends on independent rows, so they are then a core.
    """
    from scipy.optimize import nnls

    widths = np.sqrt(np.einsum("ij,ij->j", rows, rows)) + tol.TINY
    rows = rows / widths
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)) + tol.TINY
    system, target = np.ones((len(widths) + 1, len(rows))), np.zeros(len(widths) + 1)
    system[:-1], target[-1] = rows.T / lengths, 1
    try:
        factors, residual = nnls(system, target, maxiter=20 * len(rows))
    except RuntimeError:
        return np.zeros(0, np.intp), np.zeros(0), None
    used = np.flatnonzero(factors > tol.ZERO_WEIGHT * factors.max())
    direction = None if residual < tol.DEPENDENT else system[:-1] @ factors / widths
    return used, factors[used] / lengths[used], direction


def _project_and_pivot(rows: Doubles) -> Cancelling | None:
    """Project the weights onto those that cancel, dropping rows until all stay positive."""
    positions = np.flatnonzero(peel(rows)[0])
    rows = _unit_columns(rows[positions])
    gram = lapack.gram(rows[None])[0] if rows.size else np.zeros((0, 0))
    kept = np.ones(len(rows), bool)
    for _ in range(MAX_PROJECTIONS):
        if np.count_nonzero(kept) < 2:
            return None
        factors = _rough_factors(rows, kept, gram)
        if (factors[kept] > tol.KEPT_WEIGHT).all():
            basis, factors[kept] = _column_basis(rows[kept], gram)
            if (factors[kept] > tol.KEPT_WEIGHT).all():
                basis *= factors[kept, None]
                chosen, left = _eliminate(basis)
                used = left > tol.ZERO_WEIGHT * left.max()
                chosen = np.flatnonzero(kept)[chosen[used]]
                return positions[chosen], left[used] * factors[chosen]
        dropped = kept & ~(factors > tol.KEPT_WEIGHT)
        kept &= ~dropped
        lapack.add_gram(gram, rows[dropped], -1.0)
    return None


def _rough_factors(rows: Doubles, kept: NDArray[np.bool_], gram: Doubles) -> Doubles:
    """The part of (1, …, 1) outside the `kept` rows' columns, ignoring nearly dependent ones."""
    factor = gram[None].copy()
    np.einsum("bii->bi", factor)[:] += tol.ROUGH_DAMPING
    if lapack.cholesky(factor)[0]:
        return np.ones(len(rows))
    return 1 - rows @ lapack.cho_solve(factor, (kept @ rows)[None])[0]


def _column_basis(rows: Doubles, gram: Doubles) -> tuple[Doubles, Doubles]:
    """Independent columns that span those of `rows`, and the part of (1, …, 1) outside that span.

    A column that is only nearly dependent, as after layer normalisation in float32, must cancel
    too. A Gram matrix cannot resolve it, so its residual stands in for it. This overwrites `rows`.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", rows, rows))
    scales = np.divide(1, lengths, np.zeros_like(lengths), where=lengths > 0)
    rows *= scales
    if (lengths[lengths > 0] < tol.WORN_COLUMN).any():  # subtraction has left little but error
        gram = lapack.gram(rows[None])[0]
    else:
        gram = gram * scales
        gram *= scales[:, None]
    factor, chosen = lapack.pivoted_cholesky(gram, tol.RANK)
    others = np.setdiff1d(np.flatnonzero(lengths), chosen)
    basis = rows.take(chosen, axis=1)
    rest = np.vstack([rows[:, others].T, np.ones(len(rows))])
    for _ in range(2):
        rest -= lapack.cho_solve_many(factor, rest @ basis) @ basis.T
    extra = rest[:-1][np.linalg.norm(rest[:-1], axis=1) > tol.DEPENDENT]
    if len(extra):
        directions, sizes, _ = np.linalg.svd(extra.T, full_matrices=False)
        directions = directions[:, sizes > tol.DEPENDENT]
        basis = np.hstack([basis, directions])
        rest[-1] -= directions @ (rest[-1] @ directions)
    return basis, rest[-1]


def _eliminate(rows: Doubles) -> tuple[Index, Doubles]:
    """Carathéodory's construction: reduce rows (m, r) of rank r that sum to 0 to r + 1 of them.

    Each row outside a basis hands its weight to the basis, and takes the place of any basic row
    whose weight that would exhaust. The last keeps its own. The tableau, which gives these rows in
    terms of the basis, is updated a panel at a time.
    """
    m, rank = rows.shape
    if m <= rank:
        return np.arange(m), np.ones(m)
    factors, swaps = lu_factor(rows, check_finite=False)
    order = list(range(m))
    for k, other in enumerate(swaps.tolist()):
        order[k], order[other] = order[other], order[k]
    basis, others = order[:rank], order[rank:]
    lower, tableau = np.ascontiguousarray(factors[:rank]), np.ascontiguousarray(factors[rank:])
    spare = m - rank
    lapack.call(
        "trsm", np.float64, b"L", b"U", b"N", b"U", rank, spare, 1.0, lower, rank, tableau, rank
    )
    weights = np.ones(rank)
    for start in range(0, spare - 1, PANEL):
        stop = min(start + PANEL, spare - 1)
        # Pivots so far turn a row t of the tableau into t - t[pivots] @ updates.
        pivots, updates, count = np.zeros(PANEL, np.intp), np.zeros((PANEL, rank)), 0
        for j in range(start, stop):
            row = tableau[j]
            row -= row.take(pivots[:count]).dot(updates[:count])
            rates = row / weights
            i = rates.argmin()
            if rates[i] < -1 and row[i] > -tol.PIVOT:  # too small a pivot, against a smaller weight
                rates[row > -tol.PIVOT] = 0
                i = rates.argmin()
            if rates[i] >= -1:
                weights += row
            else:
                moved, pivot = -1 / rates[i], row[i]
                weights += moved * row
                weights[i], basis[i] = 1 - moved, others[j]
                row[i] -= 1
                np.divide(row, pivot, out=updates[count])
                if count:  # a rank-one update in place
                    dger(
                        -1.0,
                        updates[count],
                        updates[:count, i].copy(),
                        a=updates[:count].T,
                        overwrite_a=True,
                    )
                pivots[count] = i
                count += 1
            np.maximum(weights, tol.TINY, out=weights)
        tableau[stop:] -= tableau[stop:, pivots[:count]] @ updates[:count]
    return np.array([*basis, others[-1]]), np.append(weights, 1)
