"""The one copy of the rows on a device."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray

SAMPLE_ROWS = 512
SAMPLE_ENTRIES = 1 << 19
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1)
RARITIES = 0.5 ** np.arange(1, 11)


class Resident:
    """`rows`, (n + 1, d + 1), float32: (x - shift)·scale and a 1, then a `blank` row for padding.

    `fetch` gives the stored values of some of the n rows, and `each` maps over pieces of work.
    """

    def __init__(
        self,
        backend: Backend,
        count: int,
        fetch: Callable[[slice], HostArray],
        shift: HostArray,
        scale: HostArray,
        each: Callable[[Callable[[int], None], Iterable[int]], Iterable[None]] = map,
    ) -> None:
        self.backend, self.blank, self.columns = backend, count, len(scale) + 1
        xp = backend.xp
        sampled = max(16, min(SAMPLE_ROWS, SAMPLE_ENTRIES // self.columns))
        stored = fetch(slice(0, count, max(1, count // sampled)))
        sample = (stored - shift) * scale
        self.mean_square = float(np.square(sample).sum()) / len(sample) + 1
        filled = np.count_nonzero(sample, axis=0) / len(sample)
        # A working set seldom needs all of the rarest columns.
        common = np.count_nonzero(filled > tol.RAREST_COLUMN)
        self.busy_columns = int(max(common, tol.BUSY_SHARE * np.count_nonzero(filled))) + 1

        self.rows = xp.empty((count + 1, self.columns), dtype=xp.float32, **backend.placing)
        self.rows[count, :] = backend.put(np.zeros(self.columns, np.float32))
        rare_columns = np.count_nonzero(filled < tol.RARE_COLUMN) > self.columns // 20
        words = -(-self.columns // 64)
        self._patterns = np.zeros((count + 1, 8 * words), np.uint8) if rare_columns else None

        rarer = np.zeros((len(RARITIES), 64 * words), bool)
        rarer[:, : len(filled)] = filled < RARITIES[:, None]
        self._rarer_columns = np.packbits(rarer, axis=1).view(np.uint64)
        self._lots: dict[tuple[int, int], NDArray[np.float32]] = {}

        narrow = np.can_cast(stored.dtype, np.float32) and scale.max() < 2.0**100
        work: Any = np.float32 if narrow else np.float64
        on_device = [backend.put(array.astype(work)) for array in (shift, scale)]
        centred = shift.any()
        step = max(1, min(backend.stack_entries(), 1 << 24) // (2 * self.columns))

        def fill(start: int) -> None:
            part = slice(start, min(start + step, count))
            values = fetch(part)
            if self._patterns is not None:
                bits = np.packbits(values != (shift if centred else 0), axis=1)
                self._patterns[part, : bits.shape[1]] = bits
            with backend.active():
                block = xp.astype(backend.put(values), on_device[0].dtype, copy=False)
                if centred:
                    block -= on_device[0]
                block *= on_device[1]
                self.rows[part, :-1] = xp.astype(block, xp.float32, copy=False)
                self.rows[part, -1] = backend.put(np.ones(len(values), np.float32))

        list(each(fill, range(0, count, step)))

    def stack(self, rows: HostArray) -> DeviceArray:
        """The rows with these numbers, (b, m), as (b, m, d + 1)."""
        taken = self.backend.take(self.rows, rows.ravel().astype(np.intp))
        return self.backend.xp.reshape(taken, (*rows.shape, self.columns))

    def used_columns(self, rows: Index) -> Index:
        """Columns that include all those which some rows touch, in order."""
        if self._patterns is None:
            return np.arange(self.columns)
        patterns = self._patterns.view(np.uint64).take(rows.ravel(), axis=0)
        used = np.unpackbits(np.bitwise_or.reduce(patterns).view(np.uint8), count=self.columns)
        used[-1] = 1
        return np.flatnonzero(used)

    def lots(self, run: slice) -> NDArray[np.float32]:
        """A draw from [0, 1) for each row of a run, spread evenly, and lowest for common rows.

        A row is the commoner, the more rows fill the rarest column that it touches. A sample of
        common rows has fewer columns, and none that settle a row or two by themselves.
        """
        key = run.start, run.stop
        if key not in self._lots:
            size = run.stop - run.start
            lots = np.arange(size) * GOLDEN % 1
            if self._patterns is not None:
                words = self._patterns[run].view(np.uint64).T.copy()
                touched = np.bitwise_or.reduce(words & self._rarer_columns[:, :, None], axis=1)
                rarity = np.count_nonzero(touched, axis=0)
                lots[np.argsort(rarity + lots)] = np.arange(size) / size
            self._lots[key] = lots.astype(np.float32)
        return self._lots[key]
