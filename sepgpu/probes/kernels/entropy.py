"""The cross-entropy of many softmax layers on the same rows, by two products for all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray
from sepgpu.probes.kernels import tolerances as tol

FEWEST_BLOCK_ROWS = 512  # a shorter product does not repay packing the weights


class CrossEntropy:
    """Rows, (n, r), float32, held on a device, and their `codes`, (n,), among `classes`.

    `spreads`, (r,), are the columns' sums of squares. Sparse rows need the CPU. `each` maps over
    `workers` shares of the rows. `check` is called before each block of them, and raises to stop.
    """

    def __init__(
        self,
        backend: Backend,
        rows: Any,
        codes: Index,
        classes: int,
        workers: int = 1,
        each: Callable[..., Iterable[Any]] = map,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self.backend, self.codes, self.classes = backend, codes, classes
        self._dense = isinstance(rows, np.ndarray)
        self._rows = backend.put(rows) if self._dense else rows
        squares = np.einsum("ij,ij->j", rows, rows) if self._dense else (rows * rows).sum(axis=0)
        self.spreads = np.asarray(squares, np.float32)
        self._workers, self._each, self._check = workers, each, check
        self._ones = backend.put(np.ones((1, classes), np.float32))
        self._floor = backend.put(np.full(1, tol.LOWEST_SCORE, np.float32))

    def __call__(self, weights: HostArray, counted: HostArray) -> tuple[HostArray, HostArray]:
        """Each layer's loss on each row, (b, n), and the gradients of their weighted sums.

        `weights` and the gradients are (b, classes, r). `counted`, (b, n), weighs the rows.
        """
        losses = np.empty(counted.shape, np.float32)
        flat = self.backend.put(weights.reshape(-1, weights.shape[2]))
        blocks = self._blocks(flat.shape[0])
        shares = [blocks[k :: self._workers] for k in range(min(self._workers, len(blocks)))]
        first, *others = self._each(partial(self._gradient, flat, counted, losses), shares)
        return losses, sum(others, first).reshape(weights.shape)

    def scores(self, weights: HostArray, rows: Index) -> HostArray:
        """One layer's scores, (rows, classes)."""
        if not self._dense:
            return self._rows[rows] @ weights.T
        chosen = self.backend.take(self._rows, rows)
        return self.backend.get(chosen @ self.backend.put(weights).T)

    def _blocks(self, planes: int) -> list[slice]:
        n = len(self.codes)
        step = max(FEWEST_BLOCK_ROWS, self.backend.stack_entries() // (4 * planes))
        if not self._dense:  # each block's gradient is dense, and may be larger than the block
            step = max(step, self._rows.shape[1])
        return [slice(start, min(start + step, n)) for start in range(0, n, step)]

    def _gradient(
        self, flat: DeviceArray, counted: HostArray, losses: HostArray, blocks: list[slice]
    ) -> HostArray:
        total = None
        for part in blocks:
            self._check()
            rows = self._rows[part, :]
            scores = flat @ rows.T
            residuals, losses[:, part] = self._residuals(scores, self.codes[part], counted[:, part])
            if total is None:
                total = residuals @ rows
            else:
                total += residuals @ rows
        return self.backend.get(total)

    def _residuals(
        self, scores: DeviceArray, codes: Index, counted: HostArray
    ) -> tuple[DeviceArray, HostArray]:
        """From scores (b·classes, m): probabilities less the labels, weighted, and the losses."""
        backend, xp = self.backend, self.backend.xp
        count, m = counted.shape
        if not self._dense:
            scores = np.ascontiguousarray(scores)
        stack = xp.reshape(scores, (count, self.classes, m))
        stack -= xp.max(stack, axis=1, keepdims=True)
        places = codes * m + np.arange(m)
        own = backend.get(backend.take(xp.reshape(stack, (count, -1)), places, axis=1))
        stack = xp.exp(xp.maximum(stack, self._floor))
        totals = self._ones @ stack
        losses = np.log(backend.get(totals)[:, 0]) - own
        labels = np.zeros((self.classes, m), np.float32)
        labels.ravel()[places] = 1
        stack /= totals
        stack -= backend.put(labels)
        stack *= backend.put(np.ascontiguousarray(counted[:, None, :]))
        return xp.reshape(stack, (-1, m)), losses
