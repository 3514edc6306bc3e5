"""Which lines can be positive while none is negative.

Every valid β is 0 on a core, and so on all lines in its span. Projecting that span out leaves a
smaller system, which is either separable or has a core of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import floor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.data.ranks import independent_columns
from sepgpu.engine import twins
from sepgpu.engine.analyses.separating import outside
from sepgpu.engine.reductions.columns import Columns
from sepgpu.engine.reductions.peeling import Peeling
from sepgpu.engine.reductions.projection import Projection
from sepgpu.engine.system import System
from sepgpu.engine.workspace import Workspace
from sepgpu.proof.cores import Core, exact_weights
from sepgpu.proof.exact import Integers, whole
from sepgpu.proof.overlap import Overlap

SMALL_ENTRIES = 3000  # of the lines, up to which each gets an exact weight


class Partition(NamedTuple):
    """`weights` are 0 on the `tied` lines and positive on the others.

    `cancelling` proves it, as for a `Separation`. The lines at `spanning` span the tied ones.
    """

    weights: Integers
    tied: NDArray[np.bool_]
    cancelling: Sequence[Any] | Overlap
    spanning: Index


class _Level(NamedTuple):
    """One projection, the weights that cancel its tied lines, and the lines that it leaves."""

    projection: Projection
    cancelling: Integers
    outside: NDArray[np.bool_]


def partition(system: System, core: Core, workspace: Workspace) -> Partition:
    """That of a system with a proved `core`: in floats if it is large, and otherwise exactly."""
    peeling = Peeling(system)
    left, peeled = np.flatnonzero(peeling.left), peeling.apply()
    found = None
    count, width = len(peeled), peeled.lines.width
    # Of under two filled lines a column, hardly any are tied but the core: exact work stays small.
    wide = not system.lines.matrix.sparse and len(core.rows) < count / 8 < width / 4
    if count * width > SMALL_ENTRIES and not (wide and _is_filled(peeled)):
        found = _enclosed(peeled, core, workspace)
    found = found or _partition(peeled, core, workspace)
    tied = np.zeros(len(system), bool)
    tied[left] = found.tied
    return Partition(peeling.lift(found.weights), tied, found.cancelling, left[found.spanning])


def _is_filled(system: System) -> bool:
    sample = system.lines.matrix.dense(system.lines.rows[:: 1 + len(system) // 64])
    return bool(np.count_nonzero(sample) > sample.size / 2)


def _enclosed(system: System, core: Core, workspace: Workspace) -> Partition | None:
    from sepgpu.engine.analyses.separating import enclosed

    if (found := enclosed.partition(system, core, workspace.clock)) is None:
        return None
    basis = found.overlap.lines[: len(found.overlap.pivots)]
    return Partition(*found, np.flatnonzero(found.tied)[basis])


def _partition(system: System, core: Core, workspace: Workspace) -> Partition:
    excerpt = system.in_integers()
    count, width = excerpt.lines.shape
    if count < width:
        excerpt = excerpt.reduced(Columns(independent_columns(excerpt.lines), width))
    lines, positions = excerpt.lines, np.arange(count)
    cancelling = _known_to_cancel(system, lines, core)
    levels, spanning = [], []
    while True:
        workspace.clock.check()
        projection = Projection(lines, np.flatnonzero(cancelling))
        answer = outside.decide(projection, workspace)
        further = np.zeros(len(lines), object)
        if answer.core is not None:
            further[answer.core] = answer.cancelling
            if answer.projected is None:  # the span grows, in the same columns
                cancelling = whole(_absorb(projection, cancelling, further))
                continue
        levels.append(_Level(projection, cancelling, answer.lines))
        spanning.append(positions[projection.basis])
        if answer.weights is not None:
            break
        assert answer.projected is not None
        lines = answer.projected
        positions, cancelling = positions[answer.lines], further[answer.lines]
    weights, deeper = answer.weights, np.zeros(np.count_nonzero(answer.lines), object)
    for level in reversed(levels):
        workspace.clock.check()
        # A line of the span can have any weight, since the basis makes up for it.
        shares = np.array([int(weight == 0) for weight in level.cancelling], object)
        shares[level.outside] = deeper
        deeper = _absorb(level.projection, level.cancelling, shares)
        weights = level.projection.lift(weights)
    tied = deeper != 0
    return Partition(excerpt.lift(weights), tied, deeper[tied].tolist(), np.concatenate(spanning))


def _known_to_cancel(system: System, lines: Integers, core: Core) -> Integers:
    """Weights, 0 or above, that cancel the core, and any identical rows on opposite sides."""
    cancelling = np.zeros(len(lines), object)
    positions = system.positions(core.rows, core.rivals)
    cancelling[positions] = exact_weights(lines[positions])
    if system.lines.planes == 1:
        signs = system.lines.signs
        for group in twins.conflicting(system.lines.matrix, system.lines.rows, signs):
            cancelling[[group[signs[group].argmin()], group[signs[group].argmax()]]] += 1
    return cancelling


def _absorb(projection: Projection, cancelling: Integers, shares: Integers) -> Integers:
    """Make `shares` that cancel after the projection cancel before it, with no tied line at 0."""
    shares = projection.cancel(shares)
    lacking = max(-Fraction(shares[i]) / cancelling[i] for i in projection.basis.tolist())
    return shares + cancelling * (max(floor(lacking), 0) + 1)
