"""The batched search: Newton's method on the squared hinge loss, in float32.

Each problem minimises Σ max(0, 1 - margin)² + ridge·|w|² over a working set of its worst rows,
while the ridge shrinks towards 0. If the classes are separable, the margins soon all turn
positive. If not, the shortfalls 1 - margin tend to weights under which the rows cancel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Array, memory_errors
from sepgpu.kernels.resident import Batch

MAX_STEPS = 30
LINE_SEARCH_STEPS = 4
MEANS_FIRST = 64  # from this many pairs on, class means settle many before any Newton step
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1)
PADDING = 1e30  # the margin of a position that holds no row


@dataclass(frozen=True)
class Lead:
    """Where the search left a problem that it did not separate.

    `rows` index the data set, and `shortfalls` are their 1 - margin. `conflict` says that the
    search converged, so that the positive shortfalls nearly cancel the rows.
    """

    problem: int
    rows: Index
    shortfalls: NDArray[np.float64]
    conflict: bool


@dataclass(frozen=True)
class Step:
    """What one step finished. `weights`, in search units, seem to separate `separated`."""

    worked: Index
    separated: Index
    weights: NDArray[np.float32]
    leads: list[Lead]


def working_size(columns: int) -> int:
    """Enough rows for a conflict to show: random labels stop being separable at 2 rows a column."""
    return max(int(tol.WORKING_ROWS_PER_COLUMN * columns), min(4 * columns, 512), 128)


def search(batch: Batch) -> Iterator[Step]:
    """Advance all of the batch's problems, yielding after each step."""
    with memory_errors():
        yield from _steps(_State(batch))


def _steps(state: _State) -> Iterator[Step]:
    batch = state.batch
    if batch.pairs and len(state.live) >= MEANS_FIRST:
        weights = batch.mean_differences()
        margins = state.margins + state.signs * batch.scores(state.live, weights)
        yield state.retire(weights, margins, state.converged)
    for step in range(MAX_STEPS):
        if not len(state.live):
            return
        state.choose_working_set(step)
        state.newton_step()
        stalled = (state.ridge < tol.LEAST_RIDGE * state.scale) | (step == MAX_STEPS - 1)
        yield state.retire(state.weights, state.margins, state.converged | stalled)


class _State:
    """The unfinished problems `live`, and for each its weights, margins and working set."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.backend = batch, batch.resident.backend
        xp = self.xp = self.backend.xp
        count, columns = len(batch.positive), batch.resident.rows.shape[1]
        self.live = np.arange(count)
        self.size = min(batch.width, working_size(batch.resident.busy_columns))
        self.signs = batch.signs
        self.weights = self.backend.full((count, columns), 0)
        self.margins = xp.astype(self.signs == 0, xp.float32) * PADDING
        self.members = xp.zeros_like(self.signs, dtype=xp.bool)
        self.working = self.backend.full((count, 1), 0, xp.int64)
        self.lots = self.backend.put((np.arange(batch.width) * GOLDEN % 1).astype(np.float32))
        self.scale = batch.resident.mean_square
        self.ridge = np.full(count, tol.FIRST_RIDGE * self.scale, np.float32)
        self.damping = np.full(count, tol.FLOAT32_DAMPING, np.float32)
        self.frozen, self.converged = np.zeros((2, count), bool)

    def choose_working_set(self, step: int) -> None:
        """Keep the members that still fall short, and fill up with the worst other rows.

        A set that seems to be in conflict is left as it is, so that the search can converge on it.
        """
        xp, backend = self.xp, self.backend
        size = self.size
        if size < self.batch.width:
            size = int(size * min(1, tol.FIRST_ROWS * tol.GROWTH**step))
        if step == 0 and size < self.batch.width:
            count = min(size, int(self.batch.sizes[self.live].min()))
            self.working = backend.put(self.batch.spread(self.live, count))
            return
        # Members map to (-2, -1) and others to (-1, 1], each in the order of their margins.
        rank = self.margins / (xp.abs(self.margins) + 1)
        short = self.margins < 1
        kept = self.members & (short | backend.put(self.frozen)[:, None])
        if self.batch.width > tol.CANDIDATES * self.size:
            # The very worst of many rows are all alike, so take the worst of a fixed sample.
            count = xp.sum(xp.astype(short, xp.float32), axis=1, keepdims=True)
            passed_over = short & (self.lots * count > tol.CANDIDATES * self.size)
            rank = rank + 2 * xp.astype(passed_over & ~kept, xp.float32)
        keys = xp.where(kept, rank / 2 - 1.5, rank)
        self.working = backend.smallest(keys, size)
        self.members = keys <= xp.take_along_axis(keys, self.working[:, -1:], axis=1)

    def newton_step(self) -> None:
        xp, backend = self.xp, self.backend
        signs = xp.take_along_axis(self.signs, self.working, axis=1)
        shortfalls = 1 - xp.take_along_axis(self.margins, self.working, axis=1)
        ridge = backend.put(self.ridge)
        direction = self._directions(signs, shortfalls)
        sound = xp.sum(xp.abs(direction), axis=1) < tol.LARGEST_STEP  # false for NaN too
        direction = xp.where(sound[:, None], direction, xp.zeros_like(direction))
        change = self.signs * self.batch.scores(self.live, direction)
        slopes = xp.take_along_axis(change, self.working, axis=1)
        length = self._line_search(shortfalls, slopes, direction, ridge)[:, None]
        self.weights = self.weights + length * direction
        self.margins = self.margins + length * change
        before, after = _positive(shortfalls), _positive(shortfalls - length * slopes)
        penalty = ridge * xp.sum(self.weights**2, axis=1)
        summary = [xp.sum(before**2, axis=1), xp.sum(after**2, axis=1), penalty, length[:, 0]]
        self._adapt(backend.get(sound), *backend.get(xp.stack(summary)))

    def _adapt(self, sound: NDArray[np.bool_], *summary: NDArray[np.float32]) -> None:
        """Shrink each ridge, damp harder after a failed factorisation, and spot convergence."""
        before, loss, penalty, length = summary
        slight = penalty < tol.SLIGHT_PENALTY * loss
        settled = (before < tol.SETTLED_LOSS * loss) | (penalty < tol.NO_PENALTY * loss)
        steady = sound & (before - loss < tol.STEADY_LOSS * loss) & (length > 0.5)
        self.frozen = slight & settled
        self.converged = self.frozen & steady & (self.ridge <= tol.LAST_RIDGE * self.scale)
        shrink = np.where(self.frozen, tol.RIDGE_SHRINK**2, tol.RIDGE_SHRINK)
        floor = slight * tol.LAST_RIDGE * tol.RIDGE_SHRINK * self.scale
        self.ridge = np.minimum(self.ridge, np.maximum(self.ridge * shrink, floor), dtype="f4")
        self.damping[~sound] *= 10

    def _directions(self, signs: Array, shortfalls: Array) -> Array:
        """Newton directions, in stacks of problems with about as many rows that fall short."""
        xp, backend, resident = self.xp, self.backend, self.batch.resident.rows
        short = shortfalls > 0  # a prefix of each working set
        counts = np.maximum(backend.get(xp.sum(xp.astype(short, xp.int32), axis=1)), 1)
        rows = self.batch.resident_rows(self.live, self.working)
        mask = xp.astype(short, xp.float32)
        per_problem = xp.stack([backend.put(self.damping), backend.put(self.ridge)], axis=1)
        order = np.argsort(-counts)
        rows, mask, targets, residuals, weights, settings = (
            backend.take(array, order)
            for array in (
                rows,
                mask,
                signs,
                signs * _positive(shortfalls),
                self.weights,
                per_problem,
            )
        )
        directions, start, room = [], 0, backend.entries("stack") // resident.shape[1]
        while start < len(order):
            m = int(counts[order[start]])
            part = slice(start, min(start + max(1, room // m), len(order)))
            stack = xp.take(resident, xp.reshape(rows[part, :m], (-1,)), axis=0)
            stack = xp.reshape(stack, (part.stop - start, m, -1))
            if counts[order[part.stop - 1]] < m or m == 1:
                stack *= mask[part, :m, None]
            directions.append(
                self._direction(
                    stack,
                    targets[part, :m],
                    residuals[part, :m],
                    weights[part, :],
                    settings[part, :],
                )
            )
            start = part.stop
        return backend.take(xp.concat(directions), np.argsort(order))

    def _direction(
        self, stack: Array, targets: Array, residuals: Array, weights: Array, settings: Array
    ) -> Array:
        """The step from `weights` to the ridge regression of `targets` on `stack`, (b, m, d)."""
        xp, backend = self.xp, self.backend
        damping, ridge = settings[:, :1], settings[:, 1:]
        _, m, columns = stack.shape
        used = np.arange(columns)
        if m * columns > tol.WORTH_COMPACTING and 2 * m > columns:
            used = np.flatnonzero(backend.get(xp.any(stack != 0, axis=(0, 1))))
        if m < 1.1 * len(used):  # solve in the rows' dimension
            factors = backend.cholesky(backend.gram(stack, dual=True), damping, ridge)
            return (backend.cho_solve(factors, targets)[:, None, :] @ stack)[:, 0, :] - weights
        gradient = (residuals[:, None, :] @ stack)[:, 0, :] - ridge * weights
        if len(used) == columns:
            return backend.cho_solve(
                backend.cholesky(backend.gram(stack), damping, ridge), gradient
            )
        factors = backend.cholesky(backend.gram(backend.take(stack, used, 2)), damping, ridge)
        step = backend.cho_solve(factors, backend.take(gradient, used, 1))
        # Only the ridge acts on a column that the stack does not touch, so its weight goes to 0.
        source = len(used) + np.arange(columns)
        source[used] = np.arange(len(used))
        return backend.take(xp.concat([step, -weights], axis=1), source, 1)

    def _line_search(
        self, shortfalls: Array, slopes: Array, direction: Array, ridge: Array
    ) -> Array:
        """Minimise the piecewise quadratic along `direction`, by Newton's method again."""
        xp = self.xp
        pull = ridge * xp.sum(self.weights * direction, axis=1)
        stiffness = ridge * xp.sum(direction * direction, axis=1) + tol.TINY
        length = xp.ones_like(ridge)
        for _ in range(LINE_SEARCH_STEPS):
            acting = slopes * xp.astype(shortfalls > length[:, None] * slopes, xp.float32)
            gain, curvature = (xp.sum(acting * other, axis=1) for other in (shortfalls, slopes))
            best = (gain - pull) / (curvature + stiffness)
            length = xp.minimum(xp.maximum(best, length / 8), length * 4)
        return length

    def retire(self, weights: Array, margins: Array, finished: NDArray[np.bool_]) -> Step:
        """Take out the problems that are separated or otherwise `finished`."""
        xp, backend, worked = self.xp, self.backend, self.live
        plus = xp.min(margins + xp.astype(self.signs < 0, xp.float32) * PADDING, axis=1)
        minus = xp.min(margins + xp.astype(self.signs > 0, xp.float32) * PADDING, axis=1)
        sizes = xp.abs(weights)
        summary = [plus, minus, xp.sum(sizes, axis=1), sizes @ self.batch.resident.rounding]
        plus, minus, length, rounding = backend.get(xp.stack(summary))
        # For a few steps, hold out for a gap that is wider than the data's own rounding.
        wanted = 2 * rounding * (self.ridge > tol.LAST_RIDGE * self.scale)
        separated = plus + minus > tol.FLOAT32_GAP * length + wanted
        done = separated | finished
        found = np.flatnonzero(separated)
        planes = backend.get(backend.take(weights, found))
        planes[:, -1] += (minus - plus)[found] / 2  # midway between the classes
        leads = self._leads(np.flatnonzero(done & ~separated))
        if done.any():
            self._keep(np.flatnonzero(~done))
        return Step(worked, worked[found], planes, leads)

    def _leads(self, which: Index) -> list[Lead]:
        if not len(which):
            return []
        xp, backend = self.xp, self.backend
        working = backend.take(self.working, which)
        margins = backend.get(
            xp.take_along_axis(backend.take(self.margins, which), working, axis=1)
        )
        rows = self.batch.resident.order[
            backend.get(self.batch.resident_rows(self.live[which], working))
        ]
        real = margins < PADDING / 2
        return [
            Lead(int(self.live[k]), rows[i, real[i]], 1.0 - margins[i, real[i]], self.converged[k])
            for i, k in enumerate(which)
        ]

    def _keep(self, which: Index) -> None:
        self.live, self.frozen = self.live[which], self.frozen[which]
        self.ridge, self.damping = self.ridge[which], self.damping[which]
        self.signs, self.weights, self.margins, self.members, self.working = (
            self.backend.take(array, which)
            for array in (self.signs, self.weights, self.margins, self.members, self.working)
        )


def _positive(values: Array) -> Array:
    return (values + abs(values)) / 2
