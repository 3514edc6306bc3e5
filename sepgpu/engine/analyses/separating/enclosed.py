"""The tied lines of a large system: found in floats, kept sparse, and proved by an enclosure.

A few lines that cancel are tied, and so are all in their span. If some direction outside that span
is positive on all the others, those are separated. If not, some of them join the few.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array, hstack
from scipy.sparse.linalg import spsolve_triangular

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import as_integers
from sepgpu.engine.analyses.separating.floats import separate
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.span import Span, changed_columns, in_range, replaced, span
from sepgpu.engine.system import System
from sepgpu.engine.working_set import covering
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.centre import centre
from sepgpu.proof.cores import Core
from sepgpu.proof.enclosure import eliminated
from sepgpu.proof.exact import Floats, Integers, whole
from sepgpu.proof.lines import Lines
from sepgpu.proof.overlap import Overlap, in_order
from sepgpu.proof.sparse import Direction, along, as_stored

MAX_ROUNDS = 40
MAX_SETBACKS = 4
MAX_REFINEMENTS = 3
WEIGHT_BITS = 50  # of the heaviest line's whole weight,
LIGHTEST_BITS = 30  # unless the lightest would then have fewer than this
FINER_BITS = 40  # more, in each refinement
NEARLY_SPANNING = 0.9  # lines of a core for each column, from which it is tried by itself

Mask = NDArray[np.bool_]


class Enclosed(NamedTuple):
    """`weights` are 0 on the `tied` lines and positive on the others, as `overlap` proves."""

    weights: Integers
    tied: Mask
    overlap: Overlap


@dataclass(frozen=True)
class _Conflict:
    """`weights` about cancel the lines at `positions`, whose `span` is on changed columns.

    They are 0 along the directions `null`. The `small` ones have become columns of their own.
    """

    positions: Index
    weights: Floats
    span: Span
    null: list[Direction]
    small: list[Direction]


def partition(system: System, core: Core, clock: Clock) -> Enclosed | None:
    """The separated lines and their proof, or None where floats cannot tell."""
    known = system.positions(core.rows, core.rivals)
    used = system.lines.planes * (np.count_nonzero(system.lines.matrix.magnitudes) + 1)
    working, prior, far, setbacks = known, core.weights / core.weights.mean(), tol.FIRST_FAR, 0
    if len(known) < NEARLY_SPANNING * used:
        working = np.union1d(known, covering(system.whole(signs_only=True)))
        prior = np.ones(len(working))
    rank, small = 0, list[Direction]()
    for _ in range(MAX_ROUNDS):
        conflict = _conflict(system, working, prior, small, far, clock)
        added = known
        small = [] if conflict is None else conflict.small
        if conflict is not None:
            weights, tied, added = _beyond(system, conflict, far, clock)
            if weights is not None:
                overlap = _proof(system.lines.only(tied), conflict, np.flatnonzero(tied), clock)
                if overlap is not None:
                    return Enclosed(weights, tied, overlap)
        if conflict is None or len(conflict.span.basis) <= rank:  # tied lines were set aside
            if (setbacks := setbacks + 1) > MAX_SETBACKS:
                return None
            far *= tol.FARTHER
            added = np.union1d(added, covering(system.whole(signs_only=True), 2**setbacks))
        else:
            rank = len(conflict.span.basis)
        working = np.union1d(working, added)
        prior = np.ones(len(working))
    return None


def _conflict(
    system: System, working: Index, prior: Floats, known: list[Direction], far: float, clock: Clock
) -> _Conflict | None:
    """The lines of a working set that cancel. They nearly do under the `prior` weights.

    The `known` small directions stay columns: lines that are large there need tiny weights.
    """
    lines, factors = system.only(working).sparse(scaled=True), np.ones(len(working))
    if known:
        lines, factors = replaced(system.only(working), known)
    lines = diags_array(prior) @ lines
    kept = np.arange(len(working))
    while len(kept):
        found = centre(lines[kept], far, clock.check)
        kept = kept[found.tied]
        if not len(kept):
            break
        weights = found.weights * prior[kept]
        columns = changed_columns(system.only(working[kept]), clock.check, known)
        basis, small = columns.span, [*columns.small, *known]
        if columns.small:
            found = centre(diags_array(weights) @ columns.lines, far, clock.check)
            if len(found.tied) < len(kept):
                kept = kept[found.tied]
                continue
            basis, weights = span(columns.lines, clock.check), weights * found.weights
            if len(basis.flat):
                break
            basis = basis._replace(pivots=columns.entries[basis.pivots])
        if not in_order([*columns.null, *small]):
            break
        return _Conflict(working[kept], weights * factors[kept], basis, columns.null, small)
    return None


def _beyond(
    system: System, conflict: _Conflict, far: float, clock: Clock
) -> tuple[Integers | None, Mask, Index]:
    """β that separates all outside the span, and the lines within it; or else lines to take in."""
    lines, weights = system.lines, np.zeros(system.lines.width, object)
    spanned = [*conflict.span.pivots, *(direction.entries[0] for direction in conflict.null)]
    untouched = np.setdiff1d(np.arange(lines.width), spanned)
    if not len(untouched) and not conflict.null:
        return weights, np.ones(len(lines), bool), untouched
    null = list(map(in_range, conflict.null))
    projected = hstack([as_stored(lines, untouched), along(lines, null)], format="csr")
    projected.eliminate_zeros()
    tied = np.diff(projected.indptr) == 0
    outside = np.flatnonzero(~tied)
    if not len(outside):
        return weights, tied, outside
    factors, conflicting = separate(projected[outside], far, clock)
    if factors is None:
        return None, tied, outside[conflicting]
    exact = np.array(as_integers(factors)[0], object)
    weights[untouched] = exact[: len(untouched)]
    for direction, factor in zip(null, exact[len(untouched) :], strict=True):
        if factor:
            weights[direction.entries] += factor * direction.factors
    weights = whole(weights)
    wrong = system.only(outside).margins(weights) <= 0
    return None if wrong.any() else weights, tied, outside[wrong]


def _proof(tied: Lines, conflict: _Conflict, places: Index, clock: Clock) -> Overlap | None:
    """The conflict as the checker wants it, with the basis's weights refined until it agrees.

    `places` are the positions of the `tied` lines in the system.
    """
    basis = conflict.span.basis
    order = np.append(basis, np.setdiff1d(np.arange(len(conflict.positions)), basis))
    shares = conflict.weights[order] / conflict.weights.max()
    bits = max(WEIGHT_BITS, LIGHTEST_BITS - int(np.frexp(shares.min())[1]))
    overlap = Overlap(
        np.searchsorted(places, conflict.positions[order]),
        _integers(np.ceil(np.ldexp(shares, bits))),
        conflict.span.pivots,
        conflict.span.triangular,
        (*conflict.null, *conflict.small),
    )
    for _ in range(MAX_REFINEMENTS):
        clock.check()
        if overlap.cancels(tied):
            return overlap
        residual = np.array(overlap.residual(tied), float)
        with np.errstate(all="ignore"):
            change = np.ldexp(_solve(overlap.basis(tied), overlap.triangular, residual), FINER_BITS)
        if not np.isfinite(change).all():
            break
        weights = overlap.weights << FINER_BITS
        weights[: len(basis)] -= _integers(change)
        overlap = replace(overlap, weights=weights)
    return overlap if overlap.cancels(tied) else None


def _integers(floats: Floats) -> Integers:
    return np.array(list(map(int, floats.tolist())), object)


def _solve(square: Any, count: int, right: Floats) -> Floats:
    """δ with Mᵀδ = `right`, for a CSR array M that begins with a triangle of `count` lines."""
    free = eliminated(square[:count])
    try:
        last = np.linalg.solve((square[count:] @ free).toarray().T, right @ free)
    except np.linalg.LinAlgError:
        return np.full(len(right), np.nan)
    if not count:
        return last
    remaining = (right - last @ square[count:])[:count]
    return np.append(spsolve_triangular(square[:count, :count].T, remaining, lower=False), last)
