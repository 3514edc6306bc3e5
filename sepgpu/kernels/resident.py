"""The one copy of the rows on a device."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray

SAMPLE_ROWS = 512
SAMPLE_ENTRIES = 1 << 19
BLOCK_ENTRIES = 1 << 22  # the most that the host hands to a device at a time
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1)
RARITIES = 0.5 ** np.arange(1, 11)


class Resident:
    """`rows`, (n + 1, d + 1), float32: (x - shift)·scale and a 1, then a `blank` row for padding.

    `fetch` gives the stored values of some of the n rows, and `each` maps over pieces of work.
    `class_starts` says where each class begins, and ends with n. The rows are `exact` if float32
    holds them with no rounding.
    """

    def __init__(
        self,
        backend: Backend,
        count: int,
        fetch: Callable[[slice], HostArray],
        shift: HostArray,
        scale: HostArray,
        each: Callable[[Callable[[int], None], Iterable[int]], Iterable[None]] = map,
        class_starts: Index | None = None,
    ) -> None:
        self.backend, self.blank, self.columns = backend, count, len(scale) + 1
        self._class_starts = np.array([0, count]) if class_starts is None else class_starts
        sampled = max(16, min(SAMPLE_ROWS, SAMPLE_ENTRIES // self.columns))
        stored = fetch(slice(0, count, max(1, count // sampled)))
        sample = (stored - shift) * scale
        self.mean_square = float(np.square(sample).sum()) / len(sample) + 1
        self._filled = np.count_nonzero(sample, axis=0) / len(sample)
        # A working set seldom needs all of the rarest columns.
        common = np.count_nonzero(self._filled > tol.RAREST_COLUMN)
        self.busy_columns = int(max(common, tol.BUSY_SHARE * np.count_nonzero(self._filled))) + 1

        self.rows = backend.xp.zeros((count + 1, self.columns), np.float32)
        rare_columns = np.count_nonzero(self._filled < tol.RARE_COLUMN) > self.columns // 20
        words = -(-self.columns // 64)
        self._patterns = np.zeros((count + 1, 8 * words), np.uint8) if rare_columns else None

        narrow = np.can_cast(stored.dtype, np.float32) and scale.max() < 2.0**100
        centred = shift.any()
        self.exact = bool(narrow and (stored.dtype.kind != "f" or not centred))
        work: Any = np.float32 if narrow else np.float64
        offsets, scales = (
            backend.put(np.append(a, b).astype(work)) for a, b in ((shift, 0), (scale, 1))
        )
        step = max(1, min(backend.stack_entries() // 2, BLOCK_ENTRIES) // self.columns)

        def fill(start: int) -> None:
            part = slice(start, min(start + step, count))
            values = fetch(part)
            if self._patterns is not None:
                bits = np.packbits(values != (shift if centred else 0), axis=1)
                self._patterns[part, : bits.shape[1]] = bits
            block = np.empty((len(values), self.columns), values.dtype)
            block[:, :-1], block[:, -1] = values, 1
            with backend.active():
                backend.fused(
                    _to_search_units, self.rows[part], backend.put(block), offsets, scales
                )

        list(each(fill, range(0, count, step)))

    def stack(self, rows: DeviceArray | HostArray) -> DeviceArray:
        """The rows with these numbers, (b, m), as (b, m, d + 1)."""
        return self.backend.take(self.rows, rows.reshape(-1)).reshape(*rows.shape, self.columns)

    def narrow_stack(self, rows: Index) -> DeviceArray:
        """The same, without columns that none of them touches."""
        stack, used = self.stack(rows), self.used_columns(rows)
        return stack if len(used) == self.columns else self.backend.take(stack, used, axis=2)

    def used_columns(self, rows: Index) -> Index:
        """Columns that include all those which some rows touch, in order."""
        if self._patterns is None:
            return np.arange(self.columns)
        patterns = self._patterns.view(np.uint64).take(rows.ravel(), axis=0)
        used = np.unpackbits(np.bitwise_or.reduce(patterns).view(np.uint8), count=self.columns)
        used[-1] = 1
        return np.flatnonzero(used)

    @cached_property
    def lots(self) -> DeviceArray:
        """A draw from [0, 1) for each row, spread evenly in each class, and lowest for common rows.

        A row is the commoner, the more rows fill the rarest column that it touches. A sample of
        common rows has fewer columns, and none that settle a row or two by themselves.
        """
        lots = np.arange(self.blank + 1) * GOLDEN % 1
        if self._patterns is not None:
            sizes = np.diff(self._class_starts)
            classes = np.arange(len(sizes)).repeat(sizes)
            order = np.argsort(classes * (len(RARITIES) + 1) + self._rarities() + lots[:-1])
            lots[order] = (np.arange(self.blank) - self._class_starts[classes]) / sizes[classes]
        return self.backend.put(lots.astype(np.float32))

    def _rarities(self) -> Index:
        """For each row: how many of the `RARITIES` some column that it touches is rarer than."""
        assert self._patterns is not None
        rarer = np.zeros((len(RARITIES), 8 * self._patterns.shape[1]), bool)
        rarer[:, : len(self._filled)] = self._filled < RARITIES[:, None]
        words = self._patterns[:-1].view(np.uint64).T.copy()
        masks = np.packbits(rarer, axis=1).view(np.uint64)[:, :, None]
        return np.sum([np.bitwise_or.reduce(words & mask) != 0 for mask in masks], axis=0)


def _to_search_units(xp: Any, out: Any, values: Any, shift: Any, scale: Any) -> None:
    out[...] = (values - shift) * scale
