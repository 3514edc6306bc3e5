"""Newton directions for a batch: each a ridge regression on the lines that fall short."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import DeviceArray, HostArray
from sepgpu.kernels.batch import Singles, gather
from sepgpu.kernels.resident import Resident


class WorkingLines(NamedTuple):
    """Working sets, (problems, m): each line's resident row, its y, and 1 - its margin."""

    rows: HostArray
    signs: Singles
    shortfalls: Singles


@dataclass
class Remembered:
    """The Gram matrix, (1, k, k), of some resident `rows`, on the `columns` in that order.

    `changes` counts the rows that have been added to it or taken from it.
    """

    rows: HostArray
    columns: Index
    gram: DeviceArray
    changes: int = 0


def towards_fit(
    resident: Resident,
    lines: WorkingLines,
    weights: Singles,
    ridge: Singles,
    damping: Singles,
    memory: list[Remembered | None],
) -> Singles:
    """The steps from `weights`, (problems, d + 1), to the fits, or NaN where one fails.

    Problems with about as many lines that fall short share a stack. One that fills a stack by
    itself keeps its Gram matrix in `memory`, since the next step often changes few of its lines.
    """
    short = lines.shortfalls > 0
    counts = np.maximum(np.count_nonzero(short, axis=1), 1)
    first = np.argsort(~short, axis=1, kind="stable")[:, : counts.max()]
    short = gather(short, first)
    rows = np.where(short, gather(lines.rows, first), resident.blank)
    signs = gather(lines.signs, first) * short
    shortfalls = gather(lines.shortfalls, first) * short

    steps = np.empty_like(weights)
    waiting = np.argsort(-counts)
    room = resident.backend.stack_entries() // resident.columns
    while len(waiting):
        m = counts[waiting[0]]
        size = max(1, room // m)
        own, waiting = waiting[:size], waiting[size:]
        stacked = WorkingLines(rows[own, :m], signs[own, :m], shortfalls[own, :m])
        fit = _Fit(resident, stacked, weights[own], ridge[own], damping[own])
        if size == 1:
            steps[own], memory[own[0]] = fit.remembering(memory[own[0]])
        else:
            steps[own] = fit.afresh()
    return steps


class _Fit:
    """One stack of problems, with the same number of lines."""

    def __init__(
        self,
        resident: Resident,
        lines: WorkingLines,
        weights: Singles,
        ridge: Singles,
        damping: Singles,
    ) -> None:
        self.resident, self.backend = resident, resident.backend
        self.lines, self.weights, self.ridge, self.damping = lines, weights, ridge, damping
        self.stack = resident.stack(lines.rows)
        self.used = resident.used_columns(lines.rows)
        self.few_lines = lines.rows.shape[1] < tol.DUAL_ROWS * len(self.used)

    def afresh(self) -> Singles:
        if not self.few_lines:
            return self._in_columns(self._gram(), self.used)
        backend = self.backend  # solve in the lines' dimension
        factors = backend.cholesky(self._gram(dual=True), self.damping, self.ridge)
        return backend.combine(backend.solve(factors, self.lines.signs), self.stack) - self.weights

    def remembering(self, last: Remembered | None) -> tuple[Singles, Remembered | None]:
        rows = np.sort(self.lines.rows[0])
        if last is None or not self._update(last, rows):
            if self.few_lines:
                return self.afresh(), None
            last = Remembered(rows, self.used, self._gram())
        steps = self._in_columns(self.backend.xp.asarray(last.gram, copy=True), last.columns)
        return steps, last if np.isfinite(steps).all() else None

    def _update(self, last: Remembered, rows: HostArray) -> bool:
        """Bring a Gram matrix up to date, if that is quicker than making it again."""
        entering, leaving = _absent(rows, last.rows), _absent(last.rows, rows)
        changes = len(entering) + len(leaving)
        worn = last.changes + changes > tol.MOST_UPDATED * len(rows)
        repeated = not (
            np.diff(rows).all() and np.diff(last.rows).all()
        )  # a row that has a line on each side
        if worn or repeated or changes > tol.WORTH_UPDATING * len(rows):
            return False
        backend, known = self.backend, len(last.columns)
        if len(added := _absent(self.used, np.sort(last.columns))):
            size = known + len(added)
            grown = backend.put(np.zeros((1, size, size), np.float32))
            grown[:, :known, :known] = last.gram
            last.gram, last.columns = grown, np.append(last.columns, added)
        for some, sign in ((entering, 1.0), (leaving, -1.0)):
            if len(some):
                stack = backend.take(self.resident.stack(some[None]), last.columns, axis=2)
                backend.add_gram(last.gram, stack[0, ...], sign)
        last.rows, last.changes = rows, last.changes + changes
        return True

    def _gram(self, dual: bool = False) -> DeviceArray:
        stack = self.stack
        if len(self.used) < self.resident.columns * (tol.WORTH_NARROWING if dual else 1):
            stack = self.backend.take(stack, self.used, axis=2)
        return self.backend.gram(stack, dual)

    def _in_columns(self, gram: DeviceArray, columns: Index) -> Singles:
        gradient = self.backend.combine(self.lines.signs * self.lines.shortfalls, self.stack)
        gradient -= self.ridge[:, None] * self.weights
        factors = self.backend.cholesky(gram, self.damping, self.ridge)
        steps = -self.weights  # only the ridge acts on a column that no line touches
        steps[:, columns] = self.backend.solve(factors, gradient.take(columns, axis=1))
        return steps


def _absent(numbers: HostArray, others: HostArray) -> HostArray:
    """Those of `numbers` that are not among the sorted `others`."""
    return numbers[others.take(np.searchsorted(others, numbers), mode="clip") != numbers]
