"""The batched search for a plane or a conflict, in float32.

Each problem takes Newton's steps on a working set of its worst lines, with targets of 1, while its
ridge shrinks towards 0. If the problem is separable, the margins soon all turn positive. If not,
the shortfalls tend to weights under which the lines cancel.

All of the state stays on the device. After each step the host reads one status for each problem,
and fetches the results of those that have finished.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import newton
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import DeviceArray, HostArray, Singles
from sepgpu.kernels.batch import PADDING, Batch
from sepgpu.kernels.working_lines import WorkingLines

MAX_STEPS = 45
WORTH_SKIPPING = 1 << 21  # entries in a problem's rows, from which scoring them all is slow

# A problem's status. A frozen one seems to be in conflict, and keeps its working set.
MOVING, FROZEN, STALLED, CONVERGED, SEPARATED = range(5)


class Unseparated(NamedTuple):
    """Where the search left some `problems`: each working set's resident `rows`, and shortfalls.

    A line that does not fall short has 0. Where it `converged`, the others nearly cancel.
    `rivals` is 1 for a negative line, 0 for a positive one, and -1 for padding.
    """

    problems: Index
    rows: Index
    rivals: Index
    shortfalls: Singles
    converged: HostArray


@dataclass(frozen=True)
class Advance:
    """The problems that one step `worked` on, and those that it finished, by their first numbers.

    `weights`, in search units, seem to separate the problems `separated`.
    """

    worked: Index
    separated: Index
    weights: Singles
    unseparated: Unseparated | None = None


def working_size(columns: int) -> int:
    """Enough lines for a conflict to show: random labels stop being separable at 2 a column."""
    return max(int(tol.WORKING_ROWS_PER_COLUMN * columns), min(4 * columns, 512), 128)


def by_means(batch: Batch, rounding: Singles) -> Advance:
    """Try the difference of each problem's two means. `rounding` is as for `search`."""
    backend, weights = batch.backend, batch.mean_differences()
    margins = batch.padding() + batch.margins(backend.put(weights))
    positive, negative = map(backend.get, backend.least_on_sides(margins, batch.splits))
    wanted = np.abs(weights) @ (tol.FLOAT32_GAP + 2 * rounding)
    separated = np.flatnonzero((positive + negative).ravel() > wanted)
    planes = _centred(weights[separated], (negative - positive)[separated])
    return Advance(np.arange(len(batch)), separated, planes)


def search(batch: Batch, rounding: Singles) -> Iterator[Advance]:
    """Advance all of the batch's problems, yielding after each step. This uses the batch up.

    `rounding`, (d + 1,), is the most by which the data's own rounding may have moved each column.
    """
    state = _State(batch, rounding)
    for step in range(MAX_STEPS):
        with np.errstate(all="ignore"):  # a count of 0 is divided by
            lines = state.working_lines(step)
            state.advance(lines)
            finished = state.retire(lines, last=step == MAX_STEPS - 1)
        yield finished
        if not len(state.numbers):
            return


def _centred(planes: Singles, imbalance: Singles) -> Singles:
    """Move each plane to the middle of its gap."""
    planes[:, -1:] += imbalance / 2
    return planes


class _Control(NamedTuple):
    """What steers each problem, (problems, 1)."""

    status: DeviceArray
    ridge: DeviceArray
    damping: DeviceArray
    idle_steps: DeviceArray


class _State:
    """For each unfinished problem: its first number, weights, margins and working set."""

    def __init__(self, batch: Batch, rounding: Singles) -> None:
        self.batch, self.backend = batch, batch.backend
        backend, count, resident = batch.backend, len(batch), batch.resident
        wanted = working_size(resident.busy_columns)
        large = tol.LARGE_ROWS < wanted < batch.width
        first_ridge = tol.LARGE_FIRST_RIDGE if large else tol.FIRST_RIDGE
        self.ridge_shrink = np.float32(tol.LARGE_RIDGE_SHRINK if large else tol.RIDGE_SHRINK)
        self.full_size = min(batch.width, max(wanted, min(batch.width // tol.SCORED_ROWS, 2048)))
        self.scale = np.float32(resident.mean_square)
        # A GPU gives up sooner: its steps cost it more, and the interior-point method less.
        self.creeping_ridge = self.scale * np.float32(0 if backend.on_host else tol.CREEPING_RIDGE)
        gaps = np.full_like(rounding, tol.FLOAT32_GAP), 2 * rounding
        self.gaps = [backend.put(gap[:, None]) for gap in gaps]

        self.numbers = np.arange(count)
        self.weights = backend.xp.zeros((count, resident.columns), np.float32)
        self.margins = batch.padding()
        self.working: DeviceArray = None
        self.imbalance: DeviceArray = None
        first = MOVING, float(first_ridge * self.scale), tol.FLOAT32_DAMPING, 0
        self.control = _Control(*(backend.filled(count, value) for value in first))
        self.most_candidates = np.float32(tol.CANDIDATES * self.full_size)
        crowded = batch.width > self.most_candidates
        self.lots = backend.take(resident.lots, batch.rows) if crowded else None
        self.memory = np.full(count, None) if backend.on_host else None
        slow_to_score = backend.on_host and batch.width * resident.columns > WORTH_SKIPPING
        self.may_wait = slow_to_score and batch.width > 2 * self.full_size
        self.waiting: HostArray | None = None

    def working_lines(self, step: int) -> WorkingLines:
        self.working, self.waiting = self._working_set(step), None
        # A frozen working set takes in no line, so the other lines' margins can wait.
        if self.may_wait and self.working.shape[1] == self.full_size:
            self.waiting = self.control.status.ravel() == FROZEN
        damping = self.control.damping
        return WorkingLines(self.batch, self.working, damping, None, self.memory, self.waiting)

    def _working_set(self, step: int) -> DeviceArray:
        """Keep the members that still fall short, and fill up with the worst other lines."""
        batch, backend = self.batch, self.backend
        if self.full_size == batch.width:
            return batch.everywhere()
        grown = int(self.full_size * tol.FIRST_ROWS * tol.GROWTH**step)
        size = min(max(grown, tol.CHEAP_ROWS), self.full_size)
        if step == 0:
            return backend.put(batch.spread(min(size, int(batch.sizes.min()))))
        keys = self._sampled_margins()
        if step > 1:
            places = backend.flat(keys, self.working)
            members = backend.gather(self.margins, places)
            ranks = backend.fused(_member_keys, members, self.control.status)
            keys.reshape(-1)[places.reshape(-1)] = ranks.reshape(-1)
        return backend.smallest(keys, size)

    def _sampled_margins(self) -> DeviceArray:
        """The very worst of many lines are all alike, so only a fixed sample of them competes."""
        if self.lots is None:
            return self.margins.copy()
        short = self.backend.fused(_falls_short, self.margins)
        counts = self.backend.dot(short, short)
        return self.backend.fused(_sampled, self.margins, self.lots, counts, self.most_candidates)

    def advance(self, lines: WorkingLines) -> None:
        backend, batch = self.backend, self.batch
        shortfalls = 1 - backend.gather(self.margins, lines.places)
        step = newton.step(backend, lines, self.weights, shortfalls, self.control.ridge)
        self.weights = step.weights
        lines.change *= step.length
        self.margins += lines.change
        sides = backend.least_on_sides(self.margins, batch.splits)
        sizes = backend.xp.abs(self.weights)
        *control, self.imbalance = backend.fused(
            _steer,
            *self.control[1:],
            *step[1:],
            *sides,
            *(sizes @ gap for gap in self.gaps),
            backend.dot(self.weights, self.weights),
            self.scale,
            self.ridge_shrink,
            self.creeping_ridge,
        )
        self.control = _Control(*control)
        if self.waiting is not None:
            self._catch_up(self.waiting)

    def _catch_up(self, waiting: HostArray) -> None:
        """Score all the lines of each waiting problem that is no longer frozen."""
        status = self.control.status.ravel()
        thawed = waiting & np.isin(status, (MOVING, SEPARATED))
        if thawed.any():
            status[thawed] = MOVING
            scored = self.batch.padding() + self.batch.margins(self.weights, thawed)
            self.margins[thawed] = scored[thawed]

    def retire(self, lines: WorkingLines, last: bool) -> Advance:
        """Take out the problems that are separated, have converged or have stalled."""
        backend, numbers = self.backend, self.numbers
        status = backend.get(self.control.status).ravel()
        done = (status >= STALLED) | last
        separated = np.flatnonzero(status == SEPARATED)
        planes = np.zeros((0, self.weights.shape[1]), np.float32)
        if len(separated):
            planes = _centred(*self._fetch(separated, self.weights, self.imbalance))
        unseparated = None
        if len(left := np.flatnonzero(done & (status != SEPARATED))):
            margins = backend.gather(self.margins, lines.places)
            rows, places, margins = self._fetch(left, lines.rows, lines.places, margins)
            negative = places % self.batch.width >= self.batch.positives[left, None]
            rivals = np.where(rows == self.batch.resident.blank, -1, negative)
            shortfalls, converged = np.maximum(1 - margins, 0), status[left] == CONVERGED
            unseparated = Unseparated(numbers[left], rows, rivals, shortfalls, converged)
        if done.any():
            self._keep(np.flatnonzero(~done))
        return Advance(numbers, numbers[separated], planes, unseparated)

    def _fetch(self, problems: Index, *arrays: DeviceArray) -> list[HostArray]:
        return [self.backend.get(self.backend.take(array, problems)) for array in arrays]

    def _keep(self, problems: Index) -> None:
        self.numbers = self.numbers[problems]
        if not len(problems):
            return
        self.batch.keep(problems)
        take, kept = self.backend.take, self.backend.put(problems)
        self.control = _Control(*(take(array, kept) for array in self.control))
        for name in ("weights", "margins", "working", "lots", "memory"):
            if (array := getattr(self, name)) is not None:
                setattr(self, name, take(array, kept))


def _falls_short(xp: Any, margins: Any) -> Any:
    return (margins < 1).astype(np.float32)


def _sampled(xp: Any, margins: Any, lots: Any, short: Any, most: Any) -> Any:
    """The margins, with all but about the `most` short lines put far behind the others."""
    return margins + (lots > most / short) * (lots * (PADDING / 4))


def _member_keys(xp: Any, margins: Any, status: Any) -> Any:
    """Keys below every margin for the members that stay. They differ, since ties are slow."""
    stays = (margins < 1) | (status == FROZEN)
    return margins - stays * (PADDING / 2) * (1 + 1 / (1 + xp.abs(margins)))


def _steer(
    xp: Any,
    ridge: Any,
    damping: Any,
    idle_steps: Any,
    length: Any,
    size: Any,
    before: Any,
    loss: Any,
    positive: Any,
    negative: Any,
    least_gap: Any,
    rounding_gap: Any,
    square: Any,
    scale: Any,
    shrink: Any,
    creeping_ridge: Any,
) -> Any:
    """The next `_Control`, and how far the least margin on the negative side exceeds the other."""
    sound, penalty = newton.sound(size), ridge * square
    slight = penalty < tol.SLIGHT_PENALTY * loss
    settled = (before < tol.SETTLED_LOSS * loss) | (penalty < tol.NO_PENALTY * loss)
    steady = sound & (before - loss < tol.STEADY_LOSS * loss) & (length > 0.5)
    frozen = slight & settled
    converged = frozen & steady & (ridge <= tol.LAST_RIDGE * scale)

    floor = xp.where(slight, tol.LAST_RIDGE * shrink * scale, tol.LEAST_RIDGE * scale)
    shrunk = ridge * xp.where(frozen, shrink * shrink, shrink)
    ridge = xp.minimum(ridge, xp.maximum(shrunk, floor))
    creeping = (ridge < creeping_ridge) & (length < 0.5)
    idle_steps = idle_steps + (creeping | (ridge < 2 * tol.LEAST_RIDGE * scale))
    stalled = idle_steps > tol.IDLE_STEPS

    # For a few steps, hold out for a gap that is wider than the data's own rounding.
    early = ridge > tol.LAST_RIDGE * scale
    separated = positive + negative > least_gap + rounding_gap * early

    status = frozen.astype(np.float32) * FROZEN
    for reached, code in ((stalled, STALLED), (converged, CONVERGED), (separated, SEPARATED)):
        status = xp.where(reached, code, status)
    return status, ridge, xp.where(sound, damping, 10 * damping), idle_steps, negative - positive
