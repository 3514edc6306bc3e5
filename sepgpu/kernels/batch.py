"""Two-sided problems that advance together, on rows that they share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sepgpu.data.matrix import Index
from sepgpu.kernels.backend import HostArray
from sepgpu.kernels.resident import Resident

PADDING = np.float32(1e30)  # the margin of a position that holds no line

Singles = NDArray[np.float32]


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
    """

    def __init__(self, resident: Resident, spans: Spans) -> None:
        self.resident = resident
        spans = spans.only(np.lexsort((-spans.signs, spans.owners)))
        self.sizes = np.bincount(spans.owners, spans.sizes).astype(np.intp)
        self.positives = np.bincount(spans.owners, spans.sizes * (spans.signs > 0)).astype(np.intp)
        self.width = int(self.sizes.max())
        before = np.cumsum(spans.sizes) - spans.sizes
        offsets = before - (np.cumsum(self.sizes) - self.sizes)[spans.owners]
        # Problems that have the same run of rows are neighbours, so one product serves them all.
        order = np.lexsort((spans.sizes, spans.starts))
        self._spans, self._offsets = spans.only(order), offsets[order]
        self._rows = np.full((len(self), self.width), resident.blank, np.int32)
        self.lots = np.zeros((len(self), self.width), np.float32)
        places = self._places
        for run, shared in _shared(self._spans):
            _windows(self.lots, run.stop - run.start)[places[shared]] = resident.lots(run)
            numbers = np.arange(run.start, run.stop, dtype=np.int32)
            _windows(self._rows, len(numbers))[places[shared]] = numbers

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
        self._rows, self.lots = self._rows[problems], self.lots[problems]

    @property
    def _places(self) -> Index:
        """Where each span begins in a flattened array."""
        return self._spans.owners * self.width + self._offsets

    def rows(self, positions: Index) -> NDArray[np.int32]:
        """The resident row at each of `positions`, (problems, m). Padding gives the blank row."""
        return gather(self._rows, positions)

    def signs(self, positions: Index) -> Singles:
        return np.where(positions < self.positives[:, None], np.float32(1), np.float32(-1))

    def padding(self) -> Singles:
        """The margins of weights that are 0."""
        return (self._rows == self.resident.blank) * PADDING

    def margins(self, weights: Singles, wanted: HostArray | None = None) -> Singles:
        """y·(w·x + b) on every line, for `weights`, (problems, d + 1).

        It is 0 on the padding, and on the problems that a mask says are not `wanted`.
        """
        backend, spans, places = self.resident.backend, self._spans, self._places
        if wanted is not None:
            spans, places = spans.only(wanted[spans.owners]), places[wanted[spans.owners]]
        signed = backend.put(weights[spans.owners] * spans.signs.astype(np.float32)[:, None])
        out = np.zeros((len(self), self.width), np.float32)
        for run, shared in _shared(spans):
            products = backend.scores(signed[shared, :], self.resident.rows[run, :])
            _windows(out, run.stop - run.start)[places[shared]] = products
        return out

    def lowest(self, margins: Singles) -> Singles:
        """The least margin on each problem's positive and negative side, (2, problems)."""
        starts = self.width * np.arange(len(self))
        sides = np.column_stack([starts, starts + self.positives]).ravel()
        return np.minimum.reduceat(margins.ravel(), sides).reshape(-1, 2).T

    def spread(self, count: int) -> Index:
        """`count` distinct positions in each problem, spread evenly over each of its two sides."""
        positives = self.positives[:, None]
        negatives = self.sizes[:, None] - positives
        share = np.minimum(np.maximum(count // 2, count - negatives), positives)
        place = np.arange(count)
        inside = place * positives // share
        others = np.maximum(count - share, 1)
        outside = (place - share) * np.maximum(negatives, others) // others
        return np.where(place < share, inside, positives + outside)

    def mean_differences(self) -> Singles:
        """Each problem's mean positive row less its mean negative row, (problems, d + 1)."""
        backend, spans = self.resident.backend, self._spans
        sums = np.empty((len(spans.owners), self.resident.columns), np.float32)
        for run, shared in _shared(self._spans):
            ones = np.ones((1, run.stop - run.start), np.float32)
            sums[shared] = backend.combine(ones, self.resident.rows[run, :][None, ...])
        sides = np.where(spans.signs > 0, *(n[spans.owners] for n in self._side_sizes()))
        sums *= (spans.signs / sides).astype(np.float32)[:, None]
        owned = np.ones(len(sums), np.float32), (spans.owners, np.arange(len(sums)))
        return csr_array(owned) @ sums

    def _side_sizes(self) -> tuple[Index, Index]:
        return self.positives, self.sizes - self.positives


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


def gather(array: HostArray, positions: Index) -> HostArray:
    """Each row's entries at its own `positions`."""
    return array.ravel().take(positions + array.shape[1] * np.arange(len(array))[:, None])


def _windows(array: HostArray, size: int) -> HostArray:
    """A view whose row k is the `size` entries of the flattened array from its k-th on."""
    shape = (array.size - size + 1, size)
    return np.ndarray(shape, array.dtype, array, strides=(array.itemsize, array.itemsize))
