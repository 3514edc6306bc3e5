"""Some lines of each problem in a batch, as Newton's method takes them.

Its direction is a ridge regression on those that fall short, which is solved by a Cholesky factor
of their Gram matrix: that of the columns or, if they are few, that of the lines.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import lapack
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray
from sepgpu.kernels.batch import Batch, signed
from sepgpu.kernels.resident import Resident

ALIKE = 0.75  # of a stack's most lines: a problem with fewer starts another stack,
STACK_CALLS = 4  # unless this one is not yet worth so many calls


@dataclass
class Remembered:
    """The Gram matrix, (1, k, k), of some resident `rows`, on the `columns` in that order.

    `changes` counts the rows that have been added to it or taken from it.
    """

    rows: HostArray
    columns: Index
    gram: HostArray
    changes: int = 0


class WorkingLines:
    """The lines at `positions`, (problems, m), each times its one of `roots`, if those are given.

    On the host, a problem that fills a stack by itself keeps its Gram matrix in `memory`, since the
    next step often changes few of its lines. `times` leaves its product with all the batch's lines
    in `change`, except for the problems that are `waiting`.
    """

    def __init__(
        self,
        batch: Batch,
        positions: DeviceArray,
        damping: DeviceArray,
        roots: DeviceArray | None = None,
        memory: HostArray | None = None,
        waiting: HostArray | None = None,
    ) -> None:
        self.batch, self.backend, self.positions = batch, batch.backend, positions
        self.places = self.backend.flat(batch.rows, positions)
        self.rows = self.backend.gather(batch.rows, self.places)
        self.change: DeviceArray = None
        self._damping, self._roots, self._memory, self._waiting = damping, roots, memory, waiting

    def times(self, weights: DeviceArray) -> DeviceArray:
        batch, waiting = self.batch, self._waiting
        self.change = batch.margins(weights, None if waiting is None else ~waiting)
        if waiting is not None:
            own = (a[waiting] for a in (self.rows, self.positions, weights, batch.splits))
            self.change.reshape(-1)[self.places[waiting]] = batch.margins_at(*own)
        slopes = self.backend.gather(self.change, self.places)
        return slopes if self._roots is None else slopes * self._roots

    def solve(self, shortfalls: DeviceArray, weights: DeviceArray, ridge: DeviceArray) -> Any:
        backend, resident = self.backend, self.batch.resident
        blank, splits = np.int64(resident.blank), self.batch.splits
        short, *lines = backend.fused(_short, shortfalls, self.rows, blank, self.positions, splits)
        counts = np.maximum(backend.get(backend.dot(short, short)).ravel().astype(np.intp), 1)
        ranks = backend.ones_last(short)
        order = np.argsort(-counts)
        steps = backend.xp.empty(weights.shape, np.float32)
        for part in _stacks(backend, counts[order], resident.columns):
            own = backend.put(order[part])
            last = backend.take(ranks, own)[:, -counts[order[part.start]] :]
            chosen = last + backend.put(short.shape[1] * order[part, None])
            fit = _Fit(
                resident,
                _Short(*(backend.gather(array, chosen) for array in lines)),
                *(backend.take(array, own) for array in (weights, ridge, self._damping)),
            )
            if self._roots is not None:
                steps[part] = fit.weighted(backend.gather(self._roots, chosen))
            elif self._memory is not None and 2 * fit.stack[0].size > backend.stack_entries():
                steps[part], self._memory[own[0]] = fit.remembering(self._memory[own[0]])
            else:
                steps[part] = fit.afresh()
        return backend.take(steps, np.argsort(order))


class _Short(NamedTuple):
    """Lines, (problems, m): each one's row, its y, and y·shortfall. The others are blank and 0."""

    rows: DeviceArray
    signs: DeviceArray
    targets: DeviceArray


def _short(xp: Any, shortfalls: Any, rows: Any, blank: Any, positions: Any, splits: Any) -> Any:
    """1 for each line that falls short, and then the fields of `_Short`."""
    short = (shortfalls > 0).astype(np.float32)
    signs = signed(xp, short, positions, splits)
    return short, xp.where(shortfalls > 0, rows, blank), signs, signs * shortfalls


def _stacks(backend: Backend, counts: Index, columns: int) -> Iterator[slice]:
    """Runs of problems that have about as many lines, from their `counts`, which descend."""
    start, room, fewer = 0, backend.stack_entries(), -counts
    while start < len(counts):
        entries = int(counts[start]) * columns
        alike = int(np.searchsorted(fewer, ALIKE * fewer[start], "right")) - start
        size = min(max(alike, STACK_CALLS * backend.call_entries // entries), room // entries) or 1
        yield slice(start, start + size)
        start += size


class _Fit:
    """One stack of problems, with the same number of lines.

    On the host it leaves out the columns that none of them touches.
    """

    def __init__(
        self,
        resident: Resident,
        lines: _Short,
        weights: DeviceArray,
        ridge: DeviceArray,
        damping: DeviceArray,
    ) -> None:
        self.resident, self.backend = resident, resident.backend
        self.lines, self.weights, self.ridge, self.damping = lines, weights, ridge, damping
        self.stack = resident.stack(lines.rows)
        on_host = self.backend.on_host
        self.used = resident.used_columns(lines.rows) if on_host else np.arange(resident.columns)
        touched = len(self.used) if on_host else resident.busy_columns
        self.few_lines = lines.rows.shape[1] < tol.DUAL_ROWS * touched

    def afresh(self) -> DeviceArray:
        if not self.few_lines:
            return self._in_columns(self._gram(), self.used)
        backend = self.backend  # solve in the lines' dimension
        solve = backend.cholesky(self._gram(dual=True), self.damping, self.ridge)
        return backend.combine(solve(self.lines.signs), self.stack) - self.weights

    def weighted(self, roots: DeviceArray) -> DeviceArray:
        self.stack *= roots.reshape(*roots.shape, 1)
        return self._in_columns(self._gram(), self.used)

    def remembering(self, last: Remembered | None) -> tuple[HostArray, Remembered | None]:
        rows = np.sort(self.lines.rows[0])
        if last is None or not self._update(last, rows):
            if self.few_lines:
                return self.afresh(), None
            last = Remembered(rows, self.used, self._gram())
        steps = self._in_columns(last.gram.copy(), last.columns)
        return steps, last if np.isfinite(steps).all() else None

    def _update(self, last: Remembered, rows: HostArray) -> bool:
        """Bring a Gram matrix up to date, if that is quicker than making it again."""
        entering, leaving = _absent(rows, last.rows), _absent(last.rows, rows)
        changes = len(entering) + len(leaving)
        worn = last.changes + changes > tol.MOST_UPDATED * len(rows)
        distinct = np.diff(rows).all() and np.diff(last.rows).all()  # a row may be on both sides
        if worn or not distinct or changes > tol.WORTH_UPDATING * len(rows):
            return False
        if len(added := _absent(self.used, np.sort(last.columns))):
            last.gram = np.pad(last.gram, [(0, 0), (0, len(added)), (0, len(added))])
            last.columns = np.append(last.columns, added)
        for some, sign in ((entering, 1.0), (leaving, -1.0)):
            if len(some):
                block = self.backend.take(self.resident.stack(some), last.columns, axis=1)
                lapack.add_gram(last.gram[0], block, sign)
        last.rows, last.changes = rows, last.changes + changes
        return True

    def _gram(self, dual: bool = False) -> DeviceArray:
        stack = self.stack
        if len(self.used) < self.resident.columns * (tol.WORTH_NARROWING if dual else 1):
            stack = self.backend.take(stack, self.used, axis=2)
        return self.backend.gram(stack, dual)

    def _in_columns(self, gram: DeviceArray, columns: Index) -> DeviceArray:
        backend = self.backend
        gradient = backend.combine(self.lines.targets, self.stack) - self.weights * self.ridge
        solve = backend.cholesky(gram, self.damping, self.ridge)
        if not backend.on_host:
            return solve(gradient)
        steps = -self.weights  # only the ridge acts on a column that no line touches
        steps[:, columns] = solve(gradient.take(columns, axis=1))
        return steps


def _absent(numbers: HostArray, others: HostArray) -> HostArray:
    """Those of `numbers` that are not among the sorted `others`."""
    return numbers[others.take(np.searchsorted(others, numbers), mode="clip") != numbers]
