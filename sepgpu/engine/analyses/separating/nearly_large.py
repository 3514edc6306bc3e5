"""What `nearly` finds, for lines too many or too wide to hold densely.

Lines with heavy weights in the proof of overlap are tied with or without the noise. Only the few
directions along which those are no more than noise can separate any other line.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, diags_array, eye_array, hstack

from sepgpu.data.matrix import Index
from sepgpu.engine.analyses.separating.floats import separate
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.span import span
from sepgpu.engine.system import System
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.normal import NormalEquations
from sepgpu.kernels.tolerances import ABOVE_NOISE
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats
from sepgpu.proof.overlap import Overlap
from sepgpu.proof.sparse import as_stored

MAX_ROUNDS = 40

Mask = NDArray[np.bool_]


def separated(
    system: System, core: Core, overlap: Overlap | None, noise: Floats, clock: Clock
) -> Mask | None:
    """As `nearly.separated`, for tied lines and any proof of their `overlap`; None if unsure."""
    noise = np.tile(np.append(noise, 0), system.lines.planes)
    if overlap is None:
        some, weights = system.positions(core.rows, core.rivals), core.weights
    else:
        some, weights = overlap.lines, (overlap.weights / max(overlap.weights)).astype(float)
    is_heavy = weights > ABOVE_NOISE * noise.max() * np.linalg.norm(weights)
    if overlap is not None and _flat(noise) == tol.FLAT and _is_plain(overlap, is_heavy):
        return np.zeros(len(system), bool)
    heavy = some[is_heavy]
    for _ in range(MAX_ROUNDS):
        projected = _projected(system, _quiet_directions(system, heavy, noise, clock), noise)
        outside = np.diff(projected.indptr) > 0
        outside[heavy] = False
        if not outside.any():
            return outside
        found, conflicting = separate(projected[outside], tol.FIRST_FAR, clock)
        if found is not None:
            return outside
        heavy = np.append(heavy, np.flatnonzero(outside)[conflicting])
    return None


def _flat(noise: Floats) -> float:
    return max(tol.FLAT, tol.NOISE_DEVIATIONS * noise.max())


def _is_plain(overlap: Overlap, is_heavy: Mask) -> bool:
    """Whether its basis is heavy, and needed no nearly flat direction as a column."""
    replaced = [change.entries[0] for change in overlap.changes]
    return all(is_heavy[: len(overlap.pivots)]) and not np.isin(replaced, overlap.pivots).any()


def _quiet_directions(system: System, heavy: Index, noise: Floats, clock: Clock) -> Any:
    """Directions, in search units, along which the `heavy` lines are no more than noise. CSC."""
    every = eye_array(system.lines.width, format="csc")
    if not len(heavy):
        return every
    lines = system.only(heavy).sparse() @ diags_array(system.scale)
    found = span(lines, clock.check, _flat(noise))
    untouched = np.setdiff1d(np.arange(lines.shape[1]), np.append(found.pivots, found.flat))
    noisy = np.diff(_above_noise(lines, found.directions, 0 * noise).tocsc().indptr) > 0
    quiet = [every[:, untouched], found.directions[:, np.flatnonzero(~noisy)]]
    if noisy.any():
        # A basis magnifies the noise, which least squares on all the lines evens out.
        equations, ones = NormalEquations(lines[:, found.pivots], clock.check), np.ones(len(heavy))
        directions = found.directions[:, np.flatnonzero(noisy)].toarray()
        for direction in directions.T:
            step = equations.solve(ones, lines @ direction, fine=True)
            direction[found.pivots[equations.used]] -= step
        loud = np.diff(_above_noise(lines, csc_array(directions), noise).tocsc().indptr) > 0
        quiet.append(csc_array(directions[:, ~loud]))
    return hstack(quiet, format="csc")


def _projected(system: System, directions: Any, noise: Floats) -> Any:
    """All the lines along the `directions`, with 0 for whatever is within the noise. CSR."""
    entries = np.unique(directions.indices).astype(np.intp)
    lines = as_stored(system.lines, entries) @ diags_array(system.scale[entries])
    return _above_noise(lines, directions[entries], noise[entries])


def _above_noise(lines: Any, directions: Any, noise: Floats) -> Any:
    """`lines @ directions`, less the products that noise or this search's rounding could make."""
    products = (lines @ directions).tocsr()
    if not products.nnz:
        return products
    least = tol.NO_FACTOR * abs(directions).max(axis=0).toarray().ravel()
    products.data[np.abs(products.data) <= least[products.indices]] = 0
    products.eliminate_zeros()
    if not products.nnz:
        return products
    # Each value's noise is its own, so the squares add up.
    moved = (lines.power(2) @ diags_array(noise**2) @ directions.power(2)).sqrt()
    return products.multiply(abs(products) > tol.NOISE_DEVIATIONS * moved).tocsr()
