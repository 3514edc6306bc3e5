"""From a proposed β to proved bounds on the fewest rows to remove, and on to closer ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine import twins
from sepgpu.engine.analyses.removing.upper import effort
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.one_by_one import decide
from sepgpu.engine.system import System
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import packing
from sepgpu.proof import cores
from sepgpu.proof.claims.removal import Removal, lower_bound, wrong_rows
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats, whole
from sepgpu.proof.lines import Lines

SMALL_ENTRIES = 40_000  # of a system in which single rows are put back, by exact decisions
MOST_DECISIONS = 60
PACKED_WIDTH = 160  # the widest system whose cores are drawn by least squares
PACKED_ENTRIES = 1 << 22  # of the lines that they are drawn from
MOST_TRIES = 12_000
MOST_PAIRS = 200  # of a softmax's classes, among which cores are drawn
TRY_WORK = 1e8  # all of one problem's tries, each counted as the cube of the width
DECIDED_WIDTH = 2100  # the widest system that is decided again without its cores
DECIDED_WORK = 1.5e9  # all those decisions, each counted as the cube of the width


def first(system: System, weights: Floats, core: Core) -> Removal:
    """The rows that `weights` get wrong, or a constant score does, and the verdict's own core."""
    lines = system.lines
    candidates = [_constant(lines)]
    if np.isfinite(weights).all():
        candidates[:0] = [weights, _best_bias(system, weights)] if lines.planes == 1 else [weights]
    judged = [(wrong_rows(lines, candidate), candidate) for candidate in candidates]
    rows, best = min(judged, key=lambda one: len(one[0]))
    return Removal(rows, whole(best), (core,), (1,), unfinished=len(rows) > 1)


def closer(system: System, found: Removal, workspace: Workspace) -> Iterator[Removal]:
    """Ever closer bounds. The last are marked as finished."""
    known = list(found.cores)
    for improve in (_put_back, _add_twins, _add_cores):
        if found.lower < found.upper:
            workspace.clock.check()
            found = improve(system, found, known, workspace)
            yield found
    yield replace(found, unfinished=False)


def _constant(lines: Lines) -> Floats:
    """β under which the score that has the most lines wins on every row."""
    planes = np.zeros((lines.planes + 1, lines.matrix.shape[1] + 1))
    planes[np.bincount(lines.winners).argmax(), -1] = 1
    return (planes[1:] - planes[0]).ravel()


def _best_bias(system: System, plane: Floats) -> Floats:
    """The plane, moved to the gap between two rows at which it gets the fewest wrong."""
    signs = system.lines.signs
    heights = system.margins(plane) * signs
    order = np.argsort(heights)
    heights = heights[order]
    # Passing a positive row makes it wrong, and passing a negative one makes it right.
    changes = np.where(np.diff(heights) > 0, np.cumsum(signs[order])[:-1], len(signs))
    gap, moved = int(changes.argmin()), plane.copy()
    moved[-1] -= heights[gap] / 2 + heights[gap + 1] / 2
    return moved if np.isfinite(moved[-1]) else plane


def _put_back(system: System, found: Removal, known: list[Core], workspace: Workspace) -> Removal:
    """In a small system: restore each row that can be, and try each of a core's rows alone."""
    lines = system.lines
    budget = int(MOST_DECISIONS * effort(workspace))
    if len(lines) * lines.width > SMALL_ENTRIES or not budget:
        return found

    def removing(rows: Index, best: Removal) -> Removal:
        workspace.clock.check()
        kept = system.only(~np.isin(lines.rows, rows))
        if _is_one_sided(kept):  # a constant score has been tried
            return best
        evidence = decide(kept, workspace)
        if isinstance(evidence, Core):
            known.append(evidence)
            return best
        return _with_weights(best, lines, evidence.weights)

    # One row is enough only if it is in every core, so each failure rules out more.
    for _ in range(budget // 4):
        suspects = known[0].rows
        for core in known[1:]:
            suspects = suspects[np.isin(suspects, core.rows)]
        if not len(suspects) or found.upper == 1:
            break
        found = removing(suspects[:1], found)
    margins = system.margins(found.weights)
    wrong = np.flatnonzero(margins <= 0)
    nearest = dict.fromkeys(lines.rows[wrong[np.argsort(-margins[wrong])]].tolist())
    for row in list(nearest)[:budget]:
        if row in found.rows and found.upper > 1:
            found = removing(found.rows[found.rows != row], found)
    return _with_cores(found, known)


def _add_twins(system: System, found: Removal, known: list[Core], workspace: Workspace) -> Removal:
    """Two identical rows on which different scores must win are the smallest core."""
    lines = system.lines
    rows, firsts = np.unique(lines.rows, return_index=True)
    winners, pairs = lines.winners[firsts], []
    for group in twins.conflicting(lines.matrix, rows, winners):
        group = group[np.argsort(winners[group], kind="stable")]
        # Rows this far apart in that order never share a winner.
        reach = max(int(np.bincount(winners[group]).max()), -(-len(group) // 2))
        pairs += list(zip(group.tolist(), group[reach:].tolist(), strict=False))
    if not pairs:
        return found
    ends = np.array(pairs)
    own = _proved(system, list(system.positions(rows[ends], winners[ends[:, ::-1]])), workspace)
    known += own
    return _with_cores(found, own)


def _add_cores(system: System, found: Removal, known: list[Core], workspace: Workspace) -> Removal:
    """Add cores that share few rows with each other, and none with those of twins."""
    lines, paired = system.lines, [core for core in known if len(core.rows) == 2]
    rest = _without(system, paired)
    if _is_one_sided(rest):
        return found
    drawn = []
    if lines.planes > 1 and lines.matrix.shape[1] < PACKED_WIDTH:
        drawn = _packed_by_pairs(rest, found, workspace)
    if lines.width <= PACKED_WIDTH:
        drawn += _packed(rest, found, lines.width, 1, workspace)
    elif not drawn:
        drawn = _one_after_another(rest, found, known[0], workspace)
    found = _with_cores(found, paired + drawn)
    few = len(known) + len(drawn) <= MOST_TRIES
    return _with_cores(found, known + drawn) if few and found.lower < found.upper else found


def _without(system: System, taken: list[Core]) -> System:
    rows = np.concatenate([np.zeros(0, np.intp), *(core.rows for core in taken)])
    return system.only(~np.isin(system.lines.rows, rows))


def _is_one_sided(system: System) -> bool:
    """Whether a constant score is right on all its lines."""
    return len(np.unique(system.lines.winners)) < 2


def _packed_by_pairs(system: System, found: Removal, workspace: Workspace) -> list[Core]:
    """Two classes have smaller cores than all have, so more of them fit in."""
    lines, scores = system.lines, system.lines.planes + 1
    pairs = np.minimum(lines.winners, lines.rivals) * scores
    pairs += np.maximum(lines.winners, lines.rivals)
    wrong = np.bincount(pairs[system.margins(found.weights) <= 0], minlength=1)
    drawn: list[Core] = []
    for pair in np.argsort(-wrong)[: min(np.count_nonzero(wrong), MOST_PAIRS)].tolist():
        own, part = _without(system.only(pairs == pair), drawn), wrong[pair] / wrong.sum()
        if not _is_one_sided(own):
            drawn += _packed(own, found, lines.matrix.shape[1] + 1, part, workspace)
    return drawn


def _packed(
    system: System, found: Removal, width: int, part: float, workspace: Workspace
) -> list[Core]:
    """Cores of lines that span about `width` dimensions, for this `part` of a problem's work."""
    lines, margins = system.lines, system.margins(found.weights)
    order = np.argsort(margins, kind="stable")
    # An even sample of many lines has the same shape, and so has cores too.
    order = order[:: -(-len(order) * width // PACKED_ENTRIES)]
    if not (wrong := int(np.count_nonzero(margins[order] <= 0))):
        return []
    owners = np.unique(lines.rows[order], return_inverse=True)[1]
    tries = int(min(MOST_TRIES, TRY_WORK / width**3) * part * effort(workspace)) + 8
    packed = packing.Packing(system.only(order).in_floats().lines, owners, wrong, tries)
    packed.add_disjoint(workspace.clock.check)
    packed.add_cheap(found.upper, workspace.clock.check)
    if not packed.cores:
        return []
    useful = compress(packed.cores, packing.shares([owners[core] for core in packed.cores]))
    return _proved(system, [order[core] for core in useful], workspace)


def _one_after_another(
    system: System, found: Removal, core: Core, workspace: Workspace
) -> list[Core]:
    """Take each core's rows away, and decide what is left."""
    drawn, width = [core], system.lines.width
    most = int(DECIDED_WORK / width**3 * effort(workspace)) + 1 if width <= DECIDED_WIDTH else 0
    for _ in range(min(most, MOST_DECISIONS, found.upper - 1)):
        workspace.clock.check()
        system = _without(system, drawn[-1:])
        if _is_one_sided(system) or not isinstance(evidence := decide(system, workspace), Core):
            break
        drawn.append(evidence)
    return drawn


def _proved(system: System, candidates: list[Index], workspace: Workspace) -> list[Core]:
    with workspace.clock.phase(Phase.PROVE):
        proofs = cores.prove_many([system.lines.only(positions) for positions in candidates])
    return [core for core in proofs if core is not None]


def _with_weights(found: Removal, lines: Lines, weights: NDArray[Any]) -> Removal:
    rows = wrong_rows(lines, weights)
    return replace(found, rows=rows, weights=whole(weights)) if len(rows) < found.upper else found


def _with_cores(found: Removal, proved: list[Core]) -> Removal:
    """With the best shares of these cores, if they raise the lower bound."""
    if len(proved) <= found.lower:
        return found
    shares = packing.shares([core.rows for core in proved])
    useful, shares = tuple(compress(proved, shares)), list(filter(None, shares))
    if lower_bound(useful, shares) <= found.lower:
        return found
    return replace(found, cores=useful, shares=tuple(shares))
