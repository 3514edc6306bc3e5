"""A small set of columns that separates as many lines as all the columns do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine.analyses.separating import outside
from sepgpu.engine.analyses.separating.lines import Partition
from sepgpu.engine.reductions.projection import Projection
from sepgpu.engine.runtime.clock import Stopped
from sepgpu.engine.stages import one_by_one
from sepgpu.engine.system import System
from sepgpu.engine.workspace import Workspace
from sepgpu.proof.claims.separation import used_columns
from sepgpu.proof.exact import Integers, whole
from sepgpu.proof.planes import Plane, approximate

EFFORT = 3e8  # the trials may add up to this many lines times columns squared
LEAST_TRIAL = 1e6
FLOAT_ENTRY, EXACT_ENTRY = 10, 1000  # the effort of writing one out
SINGLE_TRIALS = 8

Mask = NDArray[np.bool_]


def on_few_columns(system: System, partition: Partition, workspace: Workspace) -> Integers:
    """Weights with the same signs as the partition's, on few columns.

    Single columns are tried first. Otherwise the least used columns are dropped, in ever smaller
    groups, until none can go or the effort is spent.
    """
    weights = partition.weights
    with suppress(Stopped):  # out of time, the latest weights will do
        for narrower in _narrower(system, partition, workspace):
            weights = narrower
    return weights


def _narrower(system: System, partition: Partition, workspace: Workspace) -> Iterator[Integers]:
    separated = ~partition.tied
    if len(used_columns(partition.weights, system.lines.matrix.shape[1])) <= 1:
        return
    is_needed = separated.copy()
    is_needed[partition.spanning] = True
    positions = np.flatnonzero(is_needed)
    needed, strict = system.only(positions), separated[positions]

    def attempt(columns: Index) -> Integers | None:
        narrow, widening = needed.on_columns(columns)
        found = _separate(narrow, strict, workspace)
        return None if found is None else widening.lift(found)

    trials = SINGLE_TRIALS if strict.all() or len(positions) * EXACT_ENTRY < 10 * EFFORT else 0
    for column in _promising(needed, strict)[:trials]:
        if (found := attempt(column[None])) is not None:
            yield found
            return
    weights = _pruned(system, partition.weights) if separated.all() else partition.weights
    yield weights
    ranked = _ranked(system, weights)
    fewest = 2 if system.lines.planes == 1 else 1  # single columns are already tried for two sides
    effort, group, essential = EFFORT, max(1, len(ranked) // 2), set[int]()
    while len(ranked) > fewest:
        spare = [j for j in ranked.tolist() if j not in essential]
        spare = spare[: min(group, len(ranked) - fewest)]
        kept = np.setdiff1d(ranked, spare)
        width = len(kept) * system.lines.planes
        effort -= max(min(len(positions), 8 * width) * width**2, LEAST_TRIAL)
        effort -= len(positions) * width * (FLOAT_ENTRY if strict.all() else EXACT_ENTRY)
        if not spare or effort < 0:
            break
        if (found := attempt(kept)) is not None:
            yield found
            ranked = _ranked(system, found)
        elif len(spare) == 1:
            essential.update(spare)
        else:
            group = len(spare) // 2


def _ranked(system: System, weights: Integers) -> Index:
    """The columns that some weights use, least first."""
    columns = used_columns(weights, system.lines.matrix.shape[1])
    planes = approximate(weights[None])[0].reshape(system.lines.planes, -1)
    with np.errstate(over="ignore"):
        sizes = np.abs(planes[:, columns]).max(axis=0) / system.scaling.scale[columns]
    return columns[np.argsort(sizes)]


def _pruned(system: System, weights: Integers) -> Integers:
    """Separating weights without as many of their smallest as they can simply lose."""
    ranked = _ranked(system, weights)
    low, high, best = 0, len(ranked), weights
    while high - low > 1:
        middle, trial = (low + high) // 2, weights.copy()
        trial.reshape(system.lines.planes, -1)[:, ranked[:middle]] = 0
        if system.margins(trial).min() > 0:
            low, best = middle, trial
        else:
            high = middle
    return best


def _promising(system: System, strict: Mask) -> Index:
    """The columns in which a threshold seems to do all of a two-sided problem's separating."""
    lines = system.lines
    if lines.planes > 1:
        return np.zeros(0, np.intp)

    def span(chosen: Mask) -> Any:
        return lines.matrix.take(lines.rows[chosen]).extremes if chosen.any() else None

    below, tied, above = (
        span(strict & (lines.signs < 0)),
        span(~strict),
        span(strict & (lines.signs > 0)),
    )
    ends = np.array([group for group in (below, tied, above) if group is not None])
    rising = (ends[:-1, 1] < ends[1:, 0]).all(axis=0)
    falling = (ends[:-1, 0] > ends[1:, 1]).all(axis=0)
    least, greatest = np.zeros_like(ends[0]) if tied is None else tied
    found = np.flatnonzero((rising | falling) & (least == greatest))
    # An indicator of the separated rows reads better than one of the others, so it comes first.
    found = found[np.argsort(least[found] != 0, kind="stable")]
    return np.array([*found, *lines.matrix.long], np.intp)  # float64 cannot judge long integers


def _separate(system: System, strict: Mask, workspace: Workspace) -> Integers | None:
    """Weights that are positive on the `strict` lines and 0 on the others, if there are any."""
    if strict.all():
        evidence = one_by_one.decide(system, workspace)
        return whole(evidence.weights) if isinstance(evidence, Plane) else None
    excerpt = system.in_integers()
    projection = Projection(excerpt.lines, np.flatnonzero(~strict))
    answer = outside.decide(projection, workspace)
    if answer.weights is None or not answer.lines[strict].all():
        return None
    return excerpt.lift(projection.lift(answer.weights))
