"""From lines that nearly cancel to a core: lines that cancel, none of them superfluous."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lstsq

from sepgpu.data.matrix import Index
from sepgpu.kernels import caratheodory
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray
from sepgpu.kernels.cpu import CPU

Doubles = NDArray[np.float64]
Cancelling = tuple[Index, Doubles]  # some lines' positions, and weights that about cancel them
SMALL = 40_000  # entries, up to which non-negative least squares is quicker for a lone problem
MAX_PROJECTIONS = 20


def shrink(
    lines: Doubles, weights: Doubles, thorough: bool = False, backend: Backend = CPU
) -> Cancelling | None:
    """A likely core among one problem's `lines`, (m, d), heaviest first, or None.

    The positive `weights`, (m,), should nearly cancel the lines. The `thorough` way is slower on
    large inputs, but misses no core that float64 can see.
    """
    weighted = lines * weights[:, None]
    if thorough or lines.size <= SMALL:
        found = _least_squares(weighted)
    else:
        units = _unit_columns(weighted)
        lengths = np.sqrt(np.vecdot(units, units)) + tol.TINY
        stack = backend.put((units / lengths[:, None])[None])
        (found,) = cores(backend, stack, projected(backend, stack, lengths[None]))
        found = found and (found[0], found[1] / lengths[found[0]])
    if found is None:
        return None
    positions, factors = found
    weights = factors * weights[positions]
    order = np.argsort(-weights)
    return positions[order], weights[order]


def projected(
    backend: Backend, rows: DeviceArray, shares: Doubles, check: Callable[[], None] = lambda: None
) -> Doubles:
    """The relatively nearest shares that cancel each of a stack's `rows`, (b, m, d).

    `shares`, (b, m), has each row's y times its weight, and 0 for padding. The lines that a
    projection leaves light are dropped, and the others projected again. Such lines can often be
    separated from the others, and would be too many for the pivots to be rid of.
    """
    shares, unsettled = shares.copy(), np.arange(len(shares))
    (count, m, d), dtype = rows.shape, rows.dtype
    damping = np.full((count, 1), tol.PROJECTION_DAMPING * np.finfo(dtype).eps, dtype)
    for _ in range(MAX_PROJECTIONS):
        check()
        count = len(unsettled)
        scales = backend.put(shares[unsettled].astype(dtype).reshape(-1, 1))
        stack = backend.take(rows.reshape(-1, m * d), unsettled).reshape(-1, d)
        stack *= scales
        stack = stack.reshape(count, m, d)
        ridge = backend.filled(count, tol.TINY, dtype)
        solve = backend.cholesky(backend.gram(stack), backend.put(damping[unsettled]), ridge)
        sums = backend.combine(backend.put(np.ones((count, m), dtype)), stack)
        with np.errstate(all="ignore"):  # a factorisation that failed is damped harder
            kept = 1 - backend.get(backend.times(stack, solve(sums)))
        failed = ~np.isfinite(kept).all(axis=1)
        kept[failed] = 1
        damping[unsettled[failed]] *= 10
        dropped = kept < tol.KEPT_WEIGHT
        shares[unsettled] *= np.where(dropped, 0, kept)
        unsettled = unsettled[failed | dropped.any(axis=1)]
        if not len(unsettled):
            break
    return shares


def cores(
    backend: Backend, rows: DeviceArray, shares: Doubles, check: Callable[[], None] = lambda: None
) -> list[Cancelling | None]:
    """A likely core among each problem's lines, heaviest first, from their `projected` shares."""
    sizes, (count, m, d) = np.abs(shares), rows.shape
    most = max(1, np.count_nonzero(sizes, axis=1).max())
    lightest_first = np.argsort(sizes, axis=1)[:, -most:]
    places = lightest_first + m * np.arange(count)[:, None]
    kept = backend.take(rows.reshape(-1, d), places.ravel()).reshape(count, most, d)
    if backend.on_host:  # the dropped lines may have been the only ones in some columns
        kept = kept.compress(kept[sizes.take(places) > 0].any(axis=0), axis=2)
    weights = sizes.take(places) / (sizes.max(axis=1, keepdims=True) + tol.TINY)
    weights = caratheodory.vertices(backend, kept, np.sign(shares.take(places)), weights, check)
    heaviest_first = np.argsort(-weights, axis=1)[:, : d + 1]
    positions = np.take_along_axis(lightest_first, heaviest_first, axis=1)
    weights = np.take_along_axis(weights, heaviest_first, axis=1)
    counts = np.count_nonzero(weights, axis=1).tolist()
    return [(positions[k, :n], weights[k, :n]) if n > 1 else None for k, n in enumerate(counts)]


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
