"""Whether a separation rests on a gap that is no wider than the data's own rounding.

This informs the user; it never changes a verdict.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import chunks
from sepgpu.engine.analyses.analysis import Analysis, Note
from sepgpu.engine.findings import Finding
from sepgpu.proof.claims.separation import Extent, Separation
from sepgpu.proof.exact import Floats, whole
from sepgpu.proof.lines import with_ones
from sepgpu.proof.planes import Plane, approximate

if TYPE_CHECKING:
    from sepgpu.engine.system import System
    from sepgpu.engine.workspace import Workspace

MAX_ROUNDS = 6
MAX_WIDTH = 1024  # beyond this, only the weights at hand are judged


class Rounding(Analysis):
    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        """A quick first look: whether the coarsest rounding could reach across the gap."""
        rounding = np.append(workspace.scaling.rounding, 0)
        if not rounding.any():
            return [False] * len(findings)

        planes = [finding.evidence for finding in findings]
        alike = all(isinstance(p, Plane) and len(p.gaps) == 2 for p in planes)
        if alike and len(planes) > 1:  # one product serves a batch of two-sided problems
            weights = np.array([p.weights for p in planes if isinstance(p, Plane)])
            if weights.dtype != object:
                gaps = np.array([min(p.gaps) for p in planes if isinstance(p, Plane)])
                return (gaps <= np.abs(weights) @ rounding).tolist()
        return [_doubtful(finding, rounding) for finding in findings]

    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Note]:
        if isinstance(finding.evidence, Plane):
            what, clear = "separation", _has_room(system, finding.evidence.weights, workspace)
        else:
            separation = finding.section(Separation)
            assert separation is not None
            separated = system.only(~separation.tied)
            what = "quasi-complete separation"
            clear = _clearance(separated, separation.weights).min() > 0
        if not clear:
            yield Note(
                f"This {what} rests on a gap no wider than the data's own rounding: "
                "it is exact for these numbers, but more digits could undo it."
            )


def _doubtful(finding: Finding, rounding: Floats) -> bool:
    if not isinstance(plane := finding.evidence, Plane):
        separation = finding.section(Separation)
        return separation is not None and separation.extent is Extent.QUASI
    reach = _sizes(plane.weights) @ np.tile(rounding, finding.problem.planes)
    return bool(min(plane.gaps) <= reach)


def _sizes(weights: NDArray[Any]) -> Floats:
    return np.abs(approximate(weights[None])[0][0] if weights.dtype == object else weights)


def _rounding(system: System, scaled: bool = False) -> tuple[Any, Floats]:
    """The entries of β that some lines touch, and how far rounding may have moved A there."""
    matrix = system.lines.matrix
    columns, stored = matrix.touched(system.lines.rows)
    moved = matrix.rounding(np.abs(stored), columns) * (
        system.scaling.scale[columns] if scaled else 1
    )
    block = with_ones(moved, np.float64)
    block[:, -1] = 0
    entries, spread = system.lines.spread(columns, block)
    return entries, np.abs(spread)


def _clearance(system: System, weights: NDArray[Any]) -> Floats:
    """Each line's margin, less the most that its rounding could take away."""
    clearance, sizes = system.margins(weights), _sizes(weights)
    if (matrix := system.lines.matrix).sparse:  # its zeros are taken as exact
        moved, bias = abs(system.sparse()), matrix.shape[1]
        columns = moved.indices % (bias + 1)
        moved.data = matrix.rounding(moved.data, columns % bias) * (columns < bias)
        return clearance - moved @ sizes
    for part in chunks(len(system), len(sizes)):
        entries, moved = _rounding(system.only(part))
        clearance[part] -= moved @ sizes[entries]
    return clearance


def _is_clear(system: System, clearance: Floats) -> bool:
    """A single plane's bias can share the room between its two sides."""
    if system.lines.planes > 1:
        return bool(clearance.min() > 0)
    return bool(sum(clearance[system.lines.signs == y].min() for y in (1, -1)) > 0)


def _has_room(system: System, weights: NDArray[Any], workspace: Workspace) -> bool:
    """Whether these weights, or others that a short search finds, clear every line's rounding."""
    from sepgpu.engine.working_set import WorkingSet, first_size

    working = None
    for _ in range(MAX_ROUNDS):
        clearance = _clearance(system, weights)
        if _is_clear(system, clearance):
            return True
        if len(weights) > MAX_WIDTH:
            return False
        if working is None:
            working = WorkingSet.worst(clearance, first_size(len(weights)))
        elif not working.admit(clearance):
            return False
        found = _clearing(system.only(working.positions), workspace)
        if found is None or not np.isfinite(found).all():
            return False
        weights = found if system.lines.planes == 1 else whole(found)
    return False


def _clearing(system: System, workspace: Workspace) -> Floats | None:
    """β that clears the rounding of a few lines, if the interior-point method finds one."""
    from sepgpu.kernels import interior

    # With β = u - v for u, v > 0, rounding by h takes at most h·(u + v) from a margin.
    excerpt, (entries, moved) = system.in_floats(), _rounding(system, scaled=True)
    reach = np.zeros((len(system), system.lines.width))
    reach[:, entries] = moved
    lines, reach = excerpt.lines, reach[:, excerpt.entries]
    d = lines.shape[1]
    found = []

    def see(_: int, iterate: interior.Iterate) -> bool:
        workspace.clock.check()
        if iterate.separated:
            found.append(excerpt.lift(iterate.weights[:d] - iterate.weights[d:]))
        return iterate.conflict

    doubled = np.vstack([np.hstack([lines - reach, -lines - reach]), np.eye(2 * d)])
    interior.follow(workspace.devices.cpu, [doubled], see)
    return found[0] if found else None
