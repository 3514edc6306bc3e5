"""Whether a separation rests on the data's rounding.

There are two kinds. A typed decimal is uncertain by half its last place, and a gap within that
gets a note. A computed column holds the noise of its arithmetic, and a yes that needs this noise
is `only_by_rounding`. Both inform the user; neither changes a verdict.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sepgpu.data import noise
from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Matrix, chunks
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
DENSE_WIDTH = 2048  # up to which a Gram matrix is factored
DEVIATIONS = 2  # times the widest margin that noise alone can give

Clearance = Callable[[NDArray[Any]], Floats]  # each line's margin, less what rounding could take

_WITHIN_LAST_PLACE = (
    "The {} that was found rests on a gap no wider than the data's own rounding: "
    "it is exact for these numbers, but more digits could undo it."
)
_QUASI_BY_ROUNDING = (
    "The quasi-complete separation that was found rests on the rounding that a computation left "
    "in the last digits: look for columns that are collinear but for those."
)


@dataclass(frozen=True)
class OnlyByRounding(Note):
    text: str = (
        "The proved hyperplane rests on the rounding that a computation left in the last digits, "
        "and no other was found that does not. Treat these classes as not separable."
    )


class Rounding(Analysis):
    class Fields(Struct, kw_only=True):
        only_by_rounding: bool | None = None

    def select(self, findings: list[Finding], workspace: Workspace) -> Sequence[bool]:
        """A quick first look: whether the coarsest rounding could reach across the gap."""
        split = workspace.dataset.split(workspace.scope)
        places = np.append(workspace.scaling.rounding, 0)
        if not places.any():
            return [False] * len(findings)
        computed = np.append(workspace.once(noise, partial(_noise_at_most, split.matrix)), 0)
        fewest = 2 * split.counts[split.counts > 0].min()

        def within(weights: NDArray[Any], gaps: Any) -> Any:
            planes = weights.shape[-1] // len(places)
            sizes = np.abs(weights, dtype=float)
            spread = _norm(sizes * np.tile(computed, planes)) * _reach(sizes.shape[-1], fewest)
            return gaps <= np.maximum(sizes @ np.tile(places, planes), spread)

        proofs = [f.evidence for f in findings if isinstance(f.evidence, Plane)]
        alike = len(proofs) == len(findings) and all(len(p.gaps) == 2 for p in proofs)
        if alike and (weights := np.array([p.weights for p in proofs])).dtype != object:
            return within(weights, [min(p.gaps) for p in proofs]).tolist()
        return [
            within(_sizes(f.evidence.weights), min(f.evidence.gaps))
            if isinstance(f.evidence, Plane)
            else (found := f.section(Separation)) is not None and found.extent is Extent.QUASI
            for f in findings
        ]

    def compute(self, system: System, finding: Finding, workspace: Workspace) -> Iterator[Note]:
        reach = system.noise()
        reach *= _reach(int(np.count_nonzero(reach)), len(system))
        if not isinstance(finding.evidence, Plane):
            separation = finding.section(Separation)
            assert separation is not None
            separated, found = system.only(~separation.tied), separation.weights
            if _past_noise(separated, reach / system.scale, found).max() <= 0:
                yield OnlyByRounding(_QUASI_BY_ROUNDING)
            elif _past_last_place(separated, found).min() <= 0:
                yield Note(_WITHIN_LAST_PLACE.format("quasi-complete separation"))
            return
        past_noise = partial(_past_noise, system, reach / system.scale)
        weights = _clear(system, finding.evidence.weights, past_noise, reach, workspace)
        if weights is None:
            yield OnlyByRounding()
            return
        places = system.in_search_units(system.scaling.rounding)
        if _clear(system, weights, partial(_past_last_place, system), places, workspace) is None:
            yield Note(_WITHIN_LAST_PLACE.format("separation"))

    def fields(self, finding: Finding, data: Dataset) -> Fields | None:
        found = only_by_rounding(finding)
        return None if found is None else self.Fields(only_by_rounding=found)

    def lead(self, entry: Any) -> str | None:
        return "separable only by rounding" if entry.only_by_rounding else None


def only_by_rounding(finding: Finding) -> bool | None:
    """None for a no, and for a yes whose work was stopped before this was known."""
    return rests_on_rounding(finding) if isinstance(finding.evidence, Plane) else None


def rests_on_rounding(finding: Finding) -> bool | None:
    """The same for a separation of any extent."""
    if any(isinstance(section, OnlyByRounding) for section in finding.sections):
        return True
    return False if finding.stop is None else None


def _noise_at_most(matrix: Matrix) -> Floats:
    if noise.may_exceed_single(matrix.values, matrix.magnitudes):
        return matrix.noise[1]
    return noise.SINGLE * matrix.magnitudes


def _reach(width: int, count: int) -> float:
    """Noise of 1 gives lines a margin of at most about 1 + √(width / count), for β of length 1."""
    return DEVIATIONS * (1 + np.sqrt(width / count))


def _sizes(weights: NDArray[Any]) -> Floats:
    return np.abs(approximate(weights[None])[0][0])


def _norm(sizes: Floats) -> Any:
    """Along the last axis, without overflow."""
    largest = np.maximum(sizes.max(axis=-1, keepdims=True), np.finfo(float).tiny)
    return np.linalg.norm(sizes / largest, axis=-1) * largest[..., 0]


def _past_noise(system: System, reach: Floats, weights: NDArray[Any]) -> Floats:
    """The columns' errors are independent, so their squares add up."""
    return system.margins(weights) - _norm(_sizes(weights) * reach)


def _past_last_place(system: System, weights: NDArray[Any]) -> Floats:
    """Every value may be off by half its last place, in the worst direction."""
    clearance, sizes = system.margins(weights), _sizes(weights)
    if (matrix := system.lines.matrix).sparse:  # its zeros are taken as exact
        moved, bias = abs(system.sparse()), matrix.shape[1]
        columns = moved.indices % (bias + 1)
        moved.data = matrix.rounding(moved.data, columns % bias) * (columns < bias)
        return clearance - moved @ sizes
    for part in chunks(len(system), len(sizes)):
        lines = system.lines.only(part)
        columns, stored = matrix.touched(lines.rows)
        block = with_ones(matrix.rounding(np.abs(stored), columns) * (stored != 0), np.float64)
        block[:, -1] = 0
        entries, moved = lines.spread(columns, block)
        clearance[part] -= np.abs(moved) @ sizes[entries]
    return clearance


def _is_clear(system: System, clearance: Floats) -> bool:
    """A single plane's bias can share the room between its two sides."""
    if system.lines.planes > 1:
        return bool(clearance.min() > 0)
    signs = system.lines.signs
    return bool(sum(clearance[signs == y].min(initial=np.inf) for y in (1, -1)) > 0)


def _clear(
    system: System, weights: NDArray[Any], past: Clearance, reach: Floats, workspace: Workspace
) -> NDArray[Any] | None:
    """These weights, or others that a short search finds, if they clear the rounding.

    The search steers by each column's `reach`, in search units.
    """
    from sepgpu.engine.working_set import WorkingSet, first_size

    clearance = past(weights)
    if _is_clear(system, clearance):
        return weights
    working = WorkingSet.worst(clearance, 2 * first_size(len(weights)))
    for _ in range(MAX_ROUNDS if reach.any() else 0):
        for found in _planes(system.only(working.positions), reach):
            workspace.clock.check()
            weights = found if system.lines.planes == 1 else whole(found)
            clearance = past(weights)
            if _is_clear(system, clearance):
                return weights
        if clearance[working.positions].min() <= 0 or not working.admit(clearance):
            break
    return None


def _planes(system: System, reach: Floats) -> Iterator[Floats]:
    """Those along the search's path that separate these lines."""
    from sepgpu.kernels import clearing
    from sepgpu.kernels.written_lines import DenseLines, SparseLines

    matrix = system.sparse(scaled=True)
    used = np.flatnonzero(np.bincount(matrix.indices))
    matrix = matrix[:, used]
    lines: DenseLines | SparseLines
    if len(used) <= DENSE_WIDTH:
        lines = DenseLines(matrix.toarray())
    else:
        lines = SparseLines(matrix, np.reciprocal, clearing.RESIDUAL, clearing.MOST_GRADIENTS)
    for found in clearing.planes(lines, len(system), reach[used] + np.finfo(float).tiny):
        weights = np.zeros(system.lines.width)
        weights[used] = found
        weights = system.scaling.lift(weights)
        if (matrix @ found).min() > 0 and np.isfinite(weights).all():
            yield weights
