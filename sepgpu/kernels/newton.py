"""The batched search: Newton's method on the squared hinge loss, in float32.

Each problem minimises Σ max(0, 1 - margin)² + ridge·|w|² over a working set of its worst lines,
while the ridge shrinks towards 0. If the problem is separable, the margins soon all turn
positive. If not, the shortfalls 1 - margin tend to weights under which the lines cancel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.kernels import directions, hinge
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.batch import PADDING, Batch, Singles, gather

MAX_STEPS = 45
WORTH_SKIPPING = 1 << 21  # entries in a problem's rows, from which scoring them all is slow

Flags = NDArray[np.bool_]
_PER_PROBLEM = (
    "numbers",
    "weights",
    "margins",
    "working",
    "ridge",
    "damping",
    "frozen",
    "idle_steps",
)


@dataclass(frozen=True)
class Unseparated:
    """Where the search left a problem: its working set's resident `rows`, `signs` and shortfalls.

    If it `converged`, the positive shortfalls nearly cancel those lines.
    """

    problem: int
    rows: Index
    signs: Singles
    shortfalls: Singles
    converged: bool


@dataclass(frozen=True)
class Advance:
    """The problems that one step `worked` on, and those that it finished, by their first numbers.

    `weights`, in search units, seem to separate the problems `separated`.
    """

    worked: Index
    separated: Index
    weights: Singles
    unseparated: list[Unseparated]


def working_size(columns: int) -> int:
    """Enough lines for a conflict to show: random labels stop being separable at 2 a column."""
    return max(int(tol.WORKING_ROWS_PER_COLUMN * columns), min(4 * columns, 512), 128)


def by_means(batch: Batch, rounding: Singles) -> Advance:
    """Try the difference of each problem's two means. `rounding` is as for `search`."""
    weights = batch.mean_differences()
    margins = batch.padding() + batch.margins(weights)
    separated, planes = _separating(batch, weights, margins, np.abs(weights) @ rounding)
    return Advance(np.arange(len(batch)), np.flatnonzero(separated), planes, [])


def search(batch: Batch, rounding: Singles) -> Iterator[Advance]:
    """Advance all of the batch's problems, yielding after each step. This uses the batch up.

    `rounding`, (d + 1,), is the most by which the data's own rounding may have moved each column.
    """
    state = _State(batch, rounding)
    for step in range(MAX_STEPS):
        if not len(batch):
            return
        with np.errstate(all="ignore"):  # a failed factorisation gives NaN, and is not followed
            state.choose_working_set(step)
            state.advance()
            finished = state.retire(last=step == MAX_STEPS - 1)
        yield finished


def _separating(
    batch: Batch, weights: Singles, margins: Singles, wanted: Singles
) -> tuple[Flags, Singles]:
    """Which weights leave more than `wanted` on each side, once centred, and those, centred."""
    positive, negative = batch.lowest(margins)
    separated = positive + negative > tol.FLOAT32_GAP * np.abs(weights).sum(axis=1) + 2 * wanted
    planes = weights[separated]
    planes[:, -1] += (negative - positive)[separated] / 2
    return separated, planes


class _State:
    """For each unfinished problem: its first number, weights, margins and working set."""

    def __init__(self, batch: Batch, rounding: Singles) -> None:
        self.batch, self.rounding = batch, rounding
        count, resident = len(batch), batch.resident
        wanted = working_size(resident.busy_columns)
        large = tol.LARGE_ROWS < wanted < batch.width
        first_ridge = tol.LARGE_FIRST_RIDGE if large else tol.FIRST_RIDGE
        self.ridge_shrink = tol.LARGE_RIDGE_SHRINK if large else tol.RIDGE_SHRINK
        self.full_size = min(batch.width, max(wanted, min(batch.width // tol.SCORED_ROWS, 2048)))
        self.scale = resident.mean_square
        self.numbers = np.arange(count)
        self.weights = np.zeros((count, resident.columns), np.float32)
        self.margins = batch.padding()
        self.working = np.zeros((count, 0), np.intp)
        self.ridge = np.full(count, first_ridge * self.scale, np.float32)
        self.damping = np.full(count, tol.FLOAT32_DAMPING, np.float32)
        self.frozen = np.zeros(count, bool)
        self.converged = np.zeros(count, bool)
        self.idle_steps = np.zeros(count, int)
        self.memory: list[directions.Remembered | None] = [None] * count
        slow_to_score = batch.width * resident.columns > WORTH_SKIPPING
        self.may_wait = slow_to_score and batch.width > 2 * self.full_size

    def choose_working_set(self, step: int) -> None:
        """Keep the members that still fall short, and fill up with the worst other lines.

        A set that seems to be in conflict is left as it is, so that the search can converge on it.
        """
        count, width = self.margins.shape
        if self.full_size == width:
            self.working = np.broadcast_to(np.arange(width), (count, width))
            return
        grown = int(self.full_size * tol.FIRST_ROWS * tol.GROWTH**step)
        size = min(max(grown, tol.CHEAP_ROWS), self.full_size)
        if step == 0:
            self.working = self.batch.spread(min(size, int(self.batch.sizes.min())))
            return
        keys = self._sampled_margins()
        if step > 1:
            current = gather(self.margins, self.working)
            kept = (current < 1) | self.frozen[:, None]
            # Ties slow the selection, so the keys of the members that stay are all different.
            ranks = np.where(kept, -PADDING * (1 + gather(self.batch.lots, self.working)), current)
            np.put_along_axis(keys, self.working, ranks, axis=1)
        self.working = np.argpartition(keys, size - 1, axis=1)[:, :size]

    def _sampled_margins(self) -> Singles:
        """The very worst of many lines are all alike, so only a fixed sample of them competes."""
        keys = self.margins.copy()
        most = tol.CANDIDATES * self.full_size
        if keys.shape[1] > most:
            short = np.count_nonzero(keys < 1, axis=1)
            crowded = np.flatnonzero(short > most)
            lots = self.batch.lots[crowded]
            passed_over = lots > (most / short[crowded, None]).astype(np.float32)
            keys[crowded] += passed_over * (PADDING / 4 * lots)
        return keys

    def advance(self) -> None:
        """One Newton step, with an exact line search."""
        batch = self.batch
        shortfalls = 1 - gather(self.margins, self.working)
        rows, signs = batch.rows(self.working), batch.signs(self.working)
        lines = directions.WorkingLines(rows, signs, shortfalls)
        direction = directions.towards_fit(
            batch.resident, lines, self.weights, self.ridge, self.damping, self.memory
        )
        sound = np.abs(direction).sum(axis=1) < tol.LARGEST_STEP  # false for NaN too
        direction[~sound] = 0
        # A frozen working set takes in no line, so the other lines' margins can wait.
        waiting = self.frozen & self.may_wait & (self.working.shape[1] == self.full_size)
        change = batch.margins(direction, ~waiting)
        for k in np.flatnonzero(waiting).tolist():
            backend, stack = batch.resident.backend, batch.resident.stack(rows[k, None])
            scores = backend.scores(backend.put(direction[k, None]), stack[0, ...])
            change[k, self.working[k]] = signs[k] * scores[0]
        slopes = gather(change, self.working)
        pull = self.ridge * np.vecdot(self.weights, direction)
        stiffness = self.ridge * np.vecdot(direction, direction)
        length = hinge.step_length(shortfalls, slopes, pull, stiffness)
        self.weights += length[:, None] * direction
        change *= length[:, None]
        self.margins += change
        shortfalls, before = shortfalls - length[:, None] * slopes, _loss(shortfalls)
        self._adapt(sound, before, _loss(shortfalls), length)
        if (thawed := waiting & ~self.frozen).any():
            self.margins[thawed] = (batch.padding() + batch.margins(self.weights, thawed))[thawed]

    def _adapt(self, sound: Flags, before: Singles, loss: Singles, length: Singles) -> None:
        """Shrink each ridge, damp harder after a failed factorisation, and spot convergence."""
        penalty = self.ridge * np.vecdot(self.weights, self.weights)
        slight = penalty < tol.SLIGHT_PENALTY * loss
        settled = (before < tol.SETTLED_LOSS * loss) | (penalty < tol.NO_PENALTY * loss)
        steady = sound & (before - loss < tol.STEADY_LOSS * loss) & (length > 0.5)
        self.frozen = slight & settled
        self.converged = self.frozen & steady & (self.ridge <= tol.LAST_RIDGE * self.scale)
        shrink = np.where(self.frozen, self.ridge_shrink**2, self.ridge_shrink)
        floor = np.where(slight, tol.LAST_RIDGE * self.ridge_shrink, tol.LEAST_RIDGE) * self.scale
        self.ridge = np.minimum(self.ridge, np.maximum(self.ridge * shrink, floor), dtype="f4")
        self.damping[~sound] *= 10

    def retire(self, last: bool) -> Advance:
        """Take out the problems that are separated, have converged or have stalled."""
        # For a few steps, hold out for a gap that is wider than the data's own rounding.
        early = self.ridge > tol.LAST_RIDGE * self.scale
        wanted = np.abs(self.weights) @ self.rounding * early
        separated, planes = _separating(self.batch, self.weights, self.margins, wanted)
        self.idle_steps += self.ridge < 2 * tol.LEAST_RIDGE * self.scale
        stalled = self.idle_steps > tol.STEPS_AT_LEAST_RIDGE
        done = separated | self.converged | stalled | last
        unseparated = self._unseparated(np.flatnonzero(done & ~separated))
        step = Advance(self.numbers, self.numbers[separated], planes, unseparated)
        if done.any():
            self._keep(np.flatnonzero(~done))
        return step

    def _unseparated(self, problems: Index) -> list[Unseparated]:
        if not len(problems):
            return []
        rows, signs = self.batch.rows(self.working), self.batch.signs(self.working)
        shortfalls = 1 - gather(self.margins, self.working)
        found = []
        for k in problems.tolist():
            real = rows[k] != self.batch.resident.blank
            lines = rows[k, real], signs[k, real], shortfalls[k, real]
            found.append(Unseparated(int(self.numbers[k]), *lines, bool(self.converged[k])))
        return found

    def _keep(self, problems: Index) -> None:
        self.batch.keep(problems)
        self.memory = [self.memory[k] for k in problems.tolist()]
        for name in _PER_PROBLEM:
            setattr(self, name, getattr(self, name)[problems])


def _loss(shortfalls: Singles) -> Singles:
    positive = np.maximum(shortfalls, 0)
    return np.vecdot(positive, positive)
