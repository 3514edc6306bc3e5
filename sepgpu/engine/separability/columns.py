"""A small set of columns that separates as many rows as all the columns do."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine.separability import escalate
from sepgpu.engine.separability.clock import Clock, Stopped
from sepgpu.engine.separability.projection import Projection
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.engine.separability.proof.plane import approximate
from sepgpu.engine.separability.results import Plane
from sepgpu.engine.separability.sides import Sides
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.rational import Integers

EFFORT = 3e8  # the trials may add up to this many rows times columns squared
LEAST_TRIAL = 1e6
SINGLE_TRIALS = 8


def fewest_columns(
    sides: Sides,
    separated: NDArray[np.bool_],
    spanning: Index,
    plane: Integers,
    backend: Backend,
    clock: Clock,
) -> Integers:
    """A plane with the signs of `plane` on few columns. `spanning` spans the rows where it is 0.

    Single columns are tried first. Otherwise the least used columns are dropped, in ever smaller
    groups, until none can go or the effort is spent.
    """
    with suppress(Stopped):  # out of time, the latest plane will do
        for narrower in _narrower(sides, separated, spanning, plane, backend, clock):
            plane = narrower
    return plane


def _narrower(
    sides: Sides,
    separated: NDArray[np.bool_],
    spanning: Index,
    plane: Integers,
    backend: Backend,
    clock: Clock,
) -> Iterator[Integers]:
    positions = np.union1d(np.flatnonzero(separated), spanning)
    needed, strict = sides.only(positions), separated[positions]
    matrix = sides.matrix.take(needed.rows)

    def attempt(columns: Index) -> Integers | None:
        found = _solve(Sides.of(matrix.select(columns), needed.signs), strict, backend, clock)
        return None if found is None else sides.widen(columns, found)

    for column in _promising(needed, strict)[:SINGLE_TRIALS]:
        if (found := attempt(column[None])) is not None:
            yield found
            return
    yield (plane := _pruned(sides, separated, plane, _ranked(sides, plane)))
    effort, group, essential = EFFORT, max(1, len(np.flatnonzero(plane[:-1])) // 2), set[int]()
    while len(ranked := _ranked(sides, plane)) > 2:
        spare = [j for j in ranked.tolist() if j not in essential][: min(group, len(ranked) - 2)]
        kept = np.setdiff1d(ranked, spare)
        effort -= max(min(len(positions), 8 * len(kept)) * len(kept) ** 2, LEAST_TRIAL)
        if not spare or effort < 0:
            break
        if (found := attempt(kept)) is not None:
            yield (plane := found)
        elif len(spare) == 1:
            essential.update(spare)
        else:
            group = len(spare) // 2


def _ranked(sides: Sides, plane: Integers) -> Index:
    """The columns that a plane uses, least first."""
    used = np.flatnonzero(plane[:-1])
    with np.errstate(over="ignore"):
        sizes = np.abs(approximate(plane[None])[0][0, used]) / sides.scaling.scale[used]
    return used[np.argsort(sizes)]


def _pruned(sides: Sides, separated: NDArray[np.bool_], plane: Integers, ranked: Index) -> Integers:
    """The plane without as many of its smallest weights as it can simply lose."""
    low, high, best = 0, len(ranked), plane
    while separated.all() and high - low > 1:
        middle, trial = (low + high) // 2, plane.copy()
        trial[ranked[:middle]] = 0
        low, high, best = (
            (middle, high, trial) if sides.margins(trial).min() > 0 else (low, middle, best)
        )
    return best


def _promising(sides: Sides, strict: NDArray[np.bool_]) -> Index:
    """The columns in which a threshold seems to do all the separating."""

    def span(chosen: NDArray[np.bool_]) -> Any:
        return sides.matrix.take(sides.rows[chosen]).extremes if chosen.any() else None

    groups = [span(strict & (sides.signs < 0)), span(~strict), span(strict & (sides.signs > 0))]
    ends = np.array([group for group in groups if group is not None])
    rising = (ends[:-1, 1] < ends[1:, 0]).all(axis=0)
    falling = (ends[:-1, 0] > ends[1:, 1]).all(axis=0)
    tied = np.zeros_like(ends[0]) if groups[1] is None else groups[1]
    found = np.flatnonzero((rising | falling) & (tied[0] == tied[1]))
    # An indicator of the separated rows reads better than one of the others, so it comes first.
    # Float64 cannot judge the columns of long integers.
    return np.array(
        [*found[np.argsort(tied[0, found] != 0, kind="stable")], *sides.matrix.long], np.intp
    )


def _solve(
    sides: Sides, strict: NDArray[np.bool_], backend: Backend, clock: Clock
) -> Integers | None:
    """A plane that is right on the `strict` rows and 0 on the others, if there is one."""
    if strict.all():
        evidence = escalate.settle(sides, backend, clock)
        return whole(evidence.weights) if isinstance(evidence, Plane) else None
    signed, to_plane = sides.integers(sides.rows)
    projection = Projection(signed, np.flatnonzero(~strict))
    found = projection.beyond(backend, clock)
    works = found.core is None and found.outside[strict].all()
    return to_plane(projection.lift(found.weights)) if works else None
