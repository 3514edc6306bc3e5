"""The lines that some β makes clearly positive, while it is 0 on the others up to the noise.

This is facial reduction in floats. Lines that cancel up to the noise are tied, and only the
directions along which those are flat can separate any other line.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array, vstack

from sepgpu.data.matrix import Index, chunks
from sepgpu.engine import flat
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.system import System
from sepgpu.engine.working_set import WorkingSet, covering
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.centre import centre
from sepgpu.kernels.subtables import unit_powers
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats
from sepgpu.proof.overlap import Overlap

MAX_ROUNDS = 60
SPARSE_WIDTH = 4  # what a sparse line counts for, in cutting the lines into chunks

Mask = NDArray[np.bool_]


def separated(
    system: System, core: Core, overlap: Overlap | None, noise: Floats, clock: Clock
) -> Mask | None:
    """For lines that cancel exactly, as their `core` and any `overlap` show. None if unsure.

    `noise` is that of each column of A, in search units.
    """
    none, noise = np.zeros(len(system), bool), np.minimum(noise, tol.MOST_NOISE)
    if overlap is None:
        some, weights = system.positions(core.rows, core.rivals), core.weights
    else:
        some, weights = overlap.lines, (overlap.weights / max(overlap.weights)).astype(float)
    is_heavy = _is_heavy(system, some, weights, noise, clock)
    fine = tol.WITHIN_NOISE * noise.max() < tol.FLAT
    if overlap is not None and fine and _is_plain(overlap, is_heavy):
        return none
    tied = some[is_heavy]
    if not len(tied):
        some = WorkingSet.spread(np.arange(len(system)), system.lines.width).positions
        found = _cancelling(_lines(system, some), noise, clock)
        tied = tied if found is None else some[found]
    for _ in range(MAX_ROUNDS):
        basis = flat.directions(_lines(system, tied), noise, clock.check)
        levels = flat.noise_along(basis, noise)
        if not levels.any():  # what these directions separated would be separated exactly
            return none
        heights = _heights(system, basis, noise, clock)
        outside = np.diff(heights.indptr) > 0
        outside[tied] = False
        if not outside.any():
            return outside
        found = _cancelling(heights[outside], levels, clock)
        if found is None or not len(found):
            return None if found is None else outside
        tied = np.append(tied, np.flatnonzero(outside)[found])
    return None


def _is_heavy(system: System, some: Index, weights: Floats, noise: Floats, clock: Clock) -> Mask:
    """Which of some lines that cancel do so for another reason than the noise.

    One that only noise brings in has the weight noise / height, which is not tiny if its height is
    small. It stands out along a direction in which the weighted lines are flat. Those are too few
    to fix that direction well, so then none of them is trusted.
    """
    shares = weights / np.linalg.norm(weights)
    is_heavy: Mask = shares > tol.HEAVY_WEIGHT * noise.max()
    if shares.min() < noise.max() / tol.LEAST_HEIGHT:
        lines = _lines(system, some)
        weighted = (diags_array(shares * np.sqrt(len(some))) @ lines).tocsr()
        basis = flat.directions(weighted, noise, clock.check)
        is_heavy &= flat.heights(lines, basis, noise).nnz == 0
    return is_heavy


def _is_plain(overlap: Overlap, is_heavy: Mask) -> bool:
    """Whether its basis is heavy, and needed no nearly flat direction as a column."""
    replaced = [change.entries[0] for change in overlap.changes]
    return all(is_heavy[: len(overlap.pivots)]) and not np.isin(replaced, overlap.pivots).any()


def _lines(system: System, positions: Any) -> Any:
    some = system.only(positions)
    return some.sparse(scaled=True) if len(some) else diags_array(system.scale).tocsr()[:0]


def _heights(system: System, basis: Any, noise: Floats, clock: Clock) -> Any:
    matrix, parts = system.lines.matrix, []
    for part in chunks(len(system), SPARSE_WIDTH if matrix.sparse else matrix.shape[1] // 8):
        clock.check()
        parts.append(flat.heights(_lines(system, part), basis, noise))
    return vstack(parts, format="csr")


def _cancelling(lines: Any, noise: Floats, clock: Clock) -> Index | None:
    """Some of the CSR `lines` that cancel up to each column's `noise`. None if that is unsure.

    A sample is tried first. Two opposite lines for each noisy column take up its noise, and so
    keep a direction from growing until noise alone would separate lines.
    """
    units = unit_powers(lines, 0)
    lines, walls = (lines @ diags_array(units)).tocsr(), diags_array(noise * units).tocsr()
    walls = walls[np.flatnonzero(noise)]
    sample = covering(lines)
    for some in (sample, np.arange(lines.shape[0]))[: 1 + (len(sample) < lines.shape[0])]:
        walled = vstack([lines[some], walls, -walls], format="csr")
        tied, weights, _ = centre(walled, tol.FAR_ABOVE_NOISE, clock.check)
        if not len(tied):
            return None
        tied, weights = tied[tied < len(some)], weights[tied < len(some)]
        if len(tied):  # the lighter ones may be held by noise that few tied lines magnify
            return some[tied[weights >= np.median(weights)]]
    return tied
