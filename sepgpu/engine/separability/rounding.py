"""Whether a separation rests on a gap that is no wider than the data's own rounding.

This informs the user; it never changes a verdict.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import chunks
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.proof.plane import approximate
from sepgpu.engine.separability.results import Core, Finding, Plane
from sepgpu.engine.separability.sides import Sides
from sepgpu.kernels import interior, newton
from sepgpu.kernels.backend import Cpu
from sepgpu.kernels.scaling import Scaling

MAX_ROUNDS = 6
MAX_COLUMNS = 1024  # beyond this, only the hyperplanes at hand are judged


def doubtful(scaling: Scaling, evidence: Plane | Core | None) -> bool:
    """A quick first look: whether the coarsest rounding could reach across a plane's gap."""
    if not isinstance(evidence, Plane):
        return False
    return bool(sum(evidence.gaps) <= 2 * (_sizes(evidence.weights) @ scaling.rounding))


def notes(sides: Sides, finding: Finding, clock: Clock) -> tuple[str, ...]:
    evidence, separation = finding.evidence, finding.separation
    if isinstance(evidence, Plane):
        what = "separation"
        if not doubtful(sides.scaling, evidence) or _has_room(sides, evidence.weights, clock):
            return ()
    elif separation is not None and separation.kind == "quasi":
        what = "quasi-complete separation"
        if _clearance(sides.only(np.isin(sides.rows, separation.rows)), separation.plane).min() > 0:
            return ()
    else:
        return ()
    return (
        f"This {what} rests on a gap no wider than the data's own rounding: "
        "it is exact for these numbers, but more digits could undo it.",
    )


def _sizes(plane: NDArray[Any]) -> NDArray[np.float64]:
    return np.abs(approximate(plane[None])[0][0, :-1])


def _clearance(sides: Sides, plane: NDArray[Any]) -> NDArray[np.float64]:
    """Each row's margin, less the most that its rounding could take away."""
    clearance, sizes = sides.margins(plane), _sizes(plane)
    for part in chunks(len(sides.rows), 0 if sides.matrix.sparse else len(sizes)):
        columns, block = sides.matrix.touched(sides.rows[part])
        clearance[part] -= sides.matrix.rounding(np.abs(block), columns) @ sizes[columns]
    return clearance


def _has_room(sides: Sides, plane: NDArray[Any], clock: Clock) -> bool:
    """Whether this plane, or another that a short search finds, clears every row's rounding."""
    working = np.zeros(0, np.intp)
    for _ in range(MAX_ROUNDS):
        clearance = _clearance(sides, plane)
        if sum(clearance[sides.signs == sign].min() for sign in (1, -1)) > 0:
            return True
        if len(plane) > MAX_COLUMNS:
            return False
        working = np.union1d(working, np.argsort(clearance)[: newton.working_size(len(plane))])
        # With w = u - v for u, v > 0, rounding takes at most h·(u + v) from a margin.
        columns, signed = sides.floats(working)
        sizes = np.abs(sides.matrix.touched(sides.rows[working])[1])
        h = sides.matrix.rounding(sizes, columns) * sides.scaling.scale[columns]
        x, d = signed[:, :-1], len(columns)
        rows = np.vstack([np.hstack([x - h, -x - h, signed[:, -1:]]), np.eye(2 * d, 2 * d + 1)])
        for iterate in interior.iterates(Cpu(), rows):
            clock.check()
            if iterate.conflict:
                return False
        if (found := iterate.plane) is None:
            return False
        weights = np.append(found[:d] - found[d:-1], found[-1])
        plane = sides.scaling.planes(sides.widen(columns, weights))
        if not np.isfinite(plane).all():
            return False
    return False
