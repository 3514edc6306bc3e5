"""Two-sided problems that advance together, on rows that they share or each have to themselves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sepgpu.data.matrix import Index
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray, Singles
from sepgpu.kernels.cpu import CPU
from sepgpu.kernels.resident import Resident

PADDING = np.float32(1e30)  # the margin of a position that holds no line
PRODUCTS_PER_ENTRY = 32  # that a matrix product makes in the time that an entry takes to read


class Spans(NamedTuple):
    """Runs of resident rows, as columns: problem `owners[k]` has run k, with y = `signs[k]`."""

    owners: Index
    starts: Index
    sizes: Index
    signs: Index

    def only(self, which: HostArray) -> Spans:
        return Spans(*(column[which] for column in self))


class Batch:
    """Arrays of shape (problems, width) hold one number for each line of each problem.

    A problem has its `positives` first, then its negative lines up to its size, then padding.
    `rows` has each line's resident row, and the blank one for padding. It is on the device, as are
    the `splits`, (problems, 1), which repeat the `positives`.
    """

    def __init__(self, resident: Resident, spans: Spans) -> None:
        self.resident, self.backend = resident, resident.backend
        spans = spans.only(np.lexsort((-spans.signs, spans.owners)))
        self.sizes = np.bincount(spans.owners, spans.sizes).astype(np.intp)
        self.positives = np.bincount(spans.owners, spans.sizes * (spans.signs > 0)).astype(np.intp)
        self.width = int(self.sizes.max())
        before = np.cumsum(spans.sizes) - spans.sizes
        offsets = before - (np.cumsum(self.sizes) - self.sizes)[spans.owners]
        # Problems that have the same run of rows are neighbours, so one product serves them all.
        order = np.lexsort((spans.sizes, spans.starts))
        self._spans, self._offsets = spans.only(order), offsets[order]
        rows = np.full((len(self), self.width), resident.blank)
        runs, places = _shared(self._spans), self._places
        for run, shared in runs:
            CPU.write_runs(rows, places[shared], np.arange(run.start, run.stop))
        self.rows = self.backend.put(rows)
        self.splits = self.backend.put(self.positives[:, None])
        self._positions = self.backend.put(np.arange(self.width)[None])
        self._score = self._quickest_scoring(len(runs))

    def _quickest_scoring(self, runs: int) -> Callable[[Batch, Any, Any], DeviceArray]:
        """The way to score that takes the least time, counted in entries that are read."""
        backend, (count, columns) = self.backend, self.resident.rows.shape
        lines, score = self.rows.size, columns / PRODUCTS_PER_ENTRY + 1
        costs = {
            Batch._by_runs: lines * score + 3 * runs * backend.call_entries,
            Batch._from_copies: 3 * lines * columns,
        }
        if len(self) * count <= backend.stack_entries():
            costs[Batch._on_all_rows] = count * (len(self) * score + backend.on_host * columns)
        return min(costs, key=costs.__getitem__)

    @classmethod
    def of_stack(cls, backend: Backend, rows: HostArray, signs: HostArray) -> Batch:
        """Problems that each have their own `rows`, (b, m, d), in search units.

        Their `signs`, (b, m), are ±1, or 0 for a row that is left out. Each needs both sides.
        """
        count, m, d = rows.shape
        order = (np.argsort(-signs, axis=1) + m * np.arange(count)[:, None]).ravel()
        flat = rows.reshape(-1, d)
        resident = Resident(
            backend, len(flat), lambda part: flat[order[part]], np.zeros(d), np.ones(d)
        )
        sizes = np.column_stack([(signs > 0).sum(axis=1), (signs < 0).sum(axis=1)])
        starts = m * np.arange(count)[:, None] + (m - sizes) * [0, 1]
        owners, sides = np.arange(count).repeat(2), np.tile([1, -1], count)
        return cls(resident, Spans(owners, starts.ravel(), sizes.ravel(), sides))

    def __len__(self) -> int:
        return len(self.sizes)

    def keep(self, problems: Index) -> None:
        """Drop all but these problems, given in order."""
        renumbered = np.full(len(self), -1)
        renumbered[problems] = np.arange(len(problems))
        spans = self._spans._replace(owners=renumbered[self._spans.owners])
        kept = spans.owners >= 0
        self._spans, self._offsets = spans.only(kept), self._offsets[kept]
        self.sizes, self.positives = self.sizes[problems], self.positives[problems]
        self.rows = self.backend.take(self.rows, problems)
        self.splits = self.backend.put(self.positives[:, None])

    @property
    def _places(self) -> Index:
        """Where each span begins in a flattened array."""
        return self._spans.owners * self.width + self._offsets

    def everywhere(self) -> DeviceArray:
        """Every position, for each problem."""
        return self.backend.xp.broadcast_to(self._positions, self.rows.shape)

    def padding(self) -> DeviceArray:
        """The margins of weights that are 0."""
        by_row = np.zeros(self.resident.blank + 1, np.float32)
        by_row[-1] = PADDING
        return self.backend.take(self.backend.put(by_row), self.rows)

    def margins(self, weights: DeviceArray, wanted: HostArray | None = None) -> DeviceArray:
        """y·(w·x + b) on every line, for `weights`, (problems, d + 1).

        It is 0 on the padding, and may be 0 on the problems that a mask says are not `wanted`.
        """
        return self._score(self, weights, wanted)

    def _on_all_rows(self, weights: DeviceArray, wanted: HostArray | None) -> DeviceArray:
        """One product, of which each problem keeps its own part. This suits few classes."""
        backend = self.backend
        scores = backend.scores(weights, self.resident.rows)
        own = backend.gather(scores, backend.flat(scores, self.rows))
        return backend.fused(signed, own, self.everywhere(), self.splits)

    def _from_copies(self, weights: DeviceArray, wanted: HostArray | None) -> DeviceArray:
        """No call for each run. This suits many short runs, and problems that share no rows."""
        return self.margins_at(self.rows, self.everywhere(), weights, self.splits)

    def _by_runs(self, weights: DeviceArray, wanted: HostArray | None) -> DeviceArray:
        """One product for each run of rows, with all the problems that have it."""
        backend, spans, places = self.backend, self._spans, self._places
        if wanted is not None:
            spans, places = spans.only(wanted[spans.owners]), places[wanted[spans.owners]]
        signs = backend.put(spans.signs.astype(np.float32)[:, None])
        signed, starts = backend.take(weights, spans.owners) * signs, backend.put(places)
        out = backend.xp.zeros(self.rows.shape, np.float32)
        for run, shared in _shared(spans):
            products = backend.scores(signed[shared], self.resident.rows[run])
            backend.write_runs(out, starts[shared], products)
        return out

    def margins_at(
        self, rows: DeviceArray, positions: DeviceArray, weights: DeviceArray, splits: DeviceArray
    ) -> DeviceArray:
        """The margins of some problems' lines, from copies of their `rows`."""
        backend, resident = self.backend, self.resident
        scores = backend.xp.empty(rows.shape, np.float32)
        step = max(1, backend.stack_entries() // (rows.shape[1] * resident.columns))
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            scores[part] = backend.times(resident.stack(rows[part]), weights[part])
        return backend.fused(signed, scores, positions, splits)

    def spread(self, count: int) -> Index:
        """`count` distinct positions in each problem, spread evenly over each of its two sides."""
        sides, kinds = np.unique(self.positives + 1j * self.sizes, return_inverse=True)
        positives = sides.real.astype(np.intp)[:, None]
        negatives = sides.imag.astype(np.intp)[:, None] - positives
        share = np.minimum(np.maximum(count // 2, count - negatives), positives)
        place = np.arange(count)
        inside = place * positives // share
        others = np.maximum(count - share, 1)
        outside = (place - share) * np.maximum(negatives, others) // others
        return np.where(place < share, inside, positives + outside)[kinds]

    def mean_differences(self) -> Singles:
        """Each problem's mean positive row less its mean negative row, (problems, d + 1)."""
        backend, spans, runs = self.backend, self._spans, _shared(self._spans)
        ones = backend.put(np.ones((1, spans.sizes.max()), np.float32))
        sums = backend.xp.empty((len(runs), self.resident.columns), np.float32)
        for k, (run, _) in enumerate(runs):
            sums[k : k + 1] = ones[:, : run.stop - run.start] @ self.resident.rows[run]
        sides = self.positives, self.sizes - self.positives
        shares = spans.signs / np.where(spans.signs > 0, *(n[spans.owners] for n in sides))
        own_runs = np.arange(len(runs)).repeat([shared.stop - shared.start for _, shared in runs])
        return csr_array((shares.astype(np.float32), (spans.owners, own_runs))) @ backend.get(sums)


def signed(xp: Any, values: Any, positions: Any, splits: Any) -> Any:
    """Each line's value times its y."""
    return xp.where(positions < splits, values, -values)


def _shared(spans: Spans) -> list[tuple[slice, slice]]:
    """Each distinct run of resident rows, and the spans that are that run."""
    starts, sizes = spans.starts, spans.sizes
    firsts = np.flatnonzero(np.diff(starts, prepend=-1) | np.diff(sizes, prepend=-1))
    ends = np.append(firsts, len(starts))[1:].tolist()
    runs = zip(starts[firsts].tolist(), sizes[firsts].tolist(), strict=True)
    return [
        (slice(start, start + size), slice(first, end))
        for (start, size), first, end in zip(runs, firsts.tolist(), ends, strict=True)
    ]
