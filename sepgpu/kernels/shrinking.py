"""From rows that nearly cancel to a core: rows that cancel, none of them superfluous."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq, lu_factor
from scipy.optimize import nnls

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
    positions = kept = np.arange(len(rows))
    for _ in range(MAX_PROJECTIONS):
        kept = kept[peel(rows[kept])[0]]
        if len(kept) < 2:
            return None
        positions = positions[kept]
        rows = _unit_columns(rows[kept])
        basis, factors = _column_basis(rows)
        if factors.min() > tol.KEPT_WEIGHT:
            chosen, left = _eliminate(basis * factors[:, None])
            used = left > tol.ZERO_WEIGHT * left.max()
            return positions[chosen[used]], (left * factors[chosen])[used]
        kept = np.flatnonzero(factors > tol.KEPT_WEIGHT)
    return None


def _column_basis(rows: Doubles) -> tuple[Doubles, Doubles]:
    """Independent columns that span those of `rows`, and the part of (1, …, 1) outside that span.

    A column that is only nearly dependent, as after layer normalisation in float32, must cancel
    too. A Gram matrix cannot resolve it, so its residual stands in for it.
    """
    factor, chosen = lapack.pivoted_cholesky(lapack.gram(rows[None])[0], tol.RANK)
    basis = rows.take(chosen, axis=1)
    rest = np.vstack([np.delete(rows, chosen, axis=1).T, np.ones(len(rows))])
    for _ in range(2):
        solved = [lapack.cho_solve(factor[None], right[None])[0] for right in rest @ basis]
        rest -= np.array(solved) @ basis.T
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
            row = tableau[j] - tableau[j, pivots[:count]] @ updates[:count]
            rates = row / weights
            rates[row > -tol.PIVOT] = 0
            i = int(rates.argmin())
            moved = 1.0 if rates[i] >= -1 else -1 / rates[i]
            weights += moved * row
            if moved < 1:
                weights[i], basis[i], pivot = 1 - moved, others[j], row[i]
                row[i] -= 1
                updates[count] = row / pivot
                updates[:count] -= updates[:count, i, None] * updates[count]
                pivots[count] = i
                count += 1
            np.maximum(weights, tol.TINY, out=weights)
        tableau[stop:] -= tableau[stop:, pivots[:count]] @ updates[:count]
    return np.array([*basis, others[-1]]), np.append(weights, 1)
