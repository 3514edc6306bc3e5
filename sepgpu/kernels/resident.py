"""The one copy of the data on the device, and the batches of problems that share it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.matrix import Index
from sepgpu.kernels.backend import Array, Backend
from sepgpu.kernels.scaling import Scaling


class Resident:
    """`rows`, (n, d + 1): float32, in search units, with a column of ones, sorted by class."""

    def __init__(
        self,
        backend: Backend,
        dataset: Dataset,
        scaling: Scaling,
        each: Callable[[Callable[[int], None], Iterable[int]], Iterable[None]] = map,
    ) -> None:
        self.backend, xp = backend, backend.xp
        self.order, self.starts = dataset.by_class
        matrix = dataset.matrix
        n, d = matrix.shape
        self.rows = xp.empty((n, d + 1), dtype=xp.float32, **backend.placing)
        narrow = np.can_cast(matrix.values.dtype, np.float32) and scaling.scale.max() < 2.0**100
        work = xp.float32 if narrow else xp.float64
        shift, scale = (xp.astype(backend.put(a), work) for a in (scaling.shift, scaling.scale))
        self.rounding = backend.put(np.append(scaling.rounding * scaling.scale, 0).astype("f4"))
        centred = scaling.shift.any()
        step = max(1, backend.entries("stack") // (2 * d))

        def fill(start: int) -> None:
            part = slice(start, min(start + step, n))
            block = xp.astype(backend.put(matrix.dense(self.order[part])), work, copy=False)
            if centred:
                block -= shift
            block *= scale
            self.rows[part, :d] = xp.astype(block, xp.float32, copy=False)
            self.rows[part, d] = 1.0

        list(each(fill, range(0, n, step)))
        sample = self.rows[:: max(1, n // 256), :]
        self.mean_square = float(xp.sum(sample * sample)) / sample.shape[0]
        self.busy_columns = int(xp.sum(xp.astype(xp.any(sample != 0, axis=0), xp.int32)))

    @cached_property
    def sums(self) -> Array:
        """The sum of each class's rows, (classes, d + 1)."""
        xp, spans = self.backend.xp, pairwise(self.starts.tolist())
        return xp.stack([xp.sum(self.rows[start:stop, :], axis=0) for start, stop in spans])


class Batch:
    """Problems that advance together: all pairs, or all one-vs-rest.

    Arrays of shape (problems, width) hold one number for each row of each problem. A pair has its
    positive rows from position 0 and its negative rows from `half`; one-vs-rest has all the
    resident rows in order. `signs` is 1, -1, or 0 for padding.
    """

    def __init__(self, resident: Resident, positive: Index, negative: Index) -> None:
        self.resident, self.positive, self.negative = resident, positive, negative
        backend, starts = resident.backend, resident.starts
        xp, counts = backend.xp, np.diff(starts)
        self.pairs = bool(negative[0] != REST)
        if self.pairs:
            self.half = int(counts[positive].max())
            self.width = self.half + int(counts[negative].max())
            self.sizes = counts[positive] + counts[negative]
            self._offsets = np.stack([starts[positive], starts[negative] - self.half], axis=1)
            spans = [0 * positive, counts[positive], self.half + counts[negative]]
        else:
            self.half = self.width = int(starts[-1])
            self.sizes = np.full(len(positive), self.width)
            self._offsets = np.zeros((len(positive), 2), np.intp)
            spans = [starts[positive], starts[positive + 1], self.sizes]
        first, last, end = (backend.put(span)[:, None] for span in spans)
        place = xp.arange(self.width, **backend.placing)[None, :]
        plus = (place >= first) & (place < last)
        minus = (place >= self.half) & (place < end) if self.pairs else ~plus
        self.signs = xp.astype(plus, xp.float32) - xp.astype(minus, xp.float32)

    def resident_rows(self, problems: Index, positions: Array) -> Array:
        """The resident row at each of `positions`, (problems, m). Padding gives some valid row."""
        backend = self.resident.backend
        xp, offsets = backend.xp, backend.put(self._offsets[problems])
        rows = positions + xp.where(positions < self.half, offsets[:, :1], offsets[:, 1:])
        last = int(self.resident.starts[-1]) - 1
        return xp.where(rows > last, backend.put(np.intp(last)), rows)

    def scores(self, problems: Index, weights: Array) -> Array:
        """w·x + b on every row of `problems`, for their `weights`, (problems, d + 1)."""
        backend, rows = self.resident.backend, self.resident.rows
        if not self.pairs:
            return backend.scores(weights, rows)
        # One product for each class serves every problem that it takes part in.
        count = len(problems)
        classes = np.concatenate([self.positive[problems], self.negative[problems]])
        order = np.argsort(classes, kind="stable")
        candidates = backend.take(weights, order % count)
        out = backend.full((2 * count, max(self.half, self.width - self.half)), 0)
        present, firsts = np.unique(classes[order], return_index=True)
        ends = [*firsts.tolist(), 2 * count]
        for c, low, high in zip(present.tolist(), ends, ends[1:], strict=False):
            start, stop = self.resident.starts[c : c + 2].tolist()
            out[low:high, : stop - start] = backend.scores(
                candidates[low:high, :], rows[start:stop, :]
            )
        back = np.argsort(order)
        sides = (
            (out[:, : self.half], back[:count]),
            (out[:, : self.width - self.half], back[count:]),
        )
        return backend.xp.concat([backend.take(*side) for side in sides], axis=1)

    def spread(self, problems: Index, count: int) -> NDArray[np.intp]:
        """`count` positions in each problem, spread evenly over each of its two sides."""
        starts, positive = self.resident.starts, self.positive[problems]
        plus = (starts[positive + 1] - starts[positive])[:, None]
        minus = self.sizes[problems][:, None] - plus
        share = np.clip(count // 2, count - minus, None).clip(None, plus)
        k = np.arange(count)
        inside = k * plus // share
        outside = (k - share) * np.maximum(minus, count - share) // np.maximum(count - share, 1)
        if self.pairs:
            return np.where(k < share, inside, np.minimum(self.half + outside, self.width - 1))
        first = starts[positive][:, None]
        return np.where(k < share, first + inside, outside + plus * (outside >= first))

    def mean_differences(self) -> Any:
        """Each pair's difference of class means, (problems, d + 1)."""
        backend = self.resident.backend
        counts = np.maximum(np.diff(self.resident.starts), 1).astype(np.float32)
        means = self.resident.sums / backend.put(counts)[:, None]
        return backend.take(means, self.positive) - backend.take(means, self.negative)
