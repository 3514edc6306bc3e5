"""The CPU, through NumPy and LAPACK."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sepgpu.data.limits import available_memory
from sepgpu.kernels import lapack, small_cholesky
from sepgpu.kernels.backend import Backend, DeviceArray, HostArray, Solver, damp, diagonals

POSITION_BITS = 14  # of a float32's 24, which a key can spare
SMALL_GRAM = 128  # rows, up to which NumPy's loop over a stack is quicker than ours


class Cpu(Backend):
    on_host = True
    call_entries = 1 << 12
    name = "cpu"
    xp = np

    def free_memory(self) -> int:
        return available_memory()

    def stack_entries(self) -> int:
        return 1 << 19  # what a core's cache holds

    def put(self, host: HostArray) -> DeviceArray:
        return host

    def get(self, array: DeviceArray) -> HostArray:
        return array

    def fused(self, function: Callable[..., Any], *arrays: Any) -> Any:
        return function(np, *arrays)

    def take(self, array: DeviceArray, index: HostArray, axis: int = 0) -> Any:
        return array.take(index, axis, mode="wrap")  # the quickest mode

    def write_runs(self, array: DeviceArray, starts: DeviceArray, runs: DeviceArray) -> None:
        size, step = runs.shape[-1], array.itemsize
        # Row k of this view is the `size` entries from the array's k-th on.
        windows = np.ndarray((array.size - size + 1, size), array.dtype, array, 0, (step, step))
        windows[starts] = runs

    def smallest(self, keys: DeviceArray, count: int) -> DeviceArray:
        width = keys.shape[1]
        if width > 1 << POSITION_BITS:
            return np.argpartition(keys, count - 1, axis=1)[:, :count]
        # A partition of the keys alone is three times as quick, so each carries its position.
        bits, mask = keys.view(np.int32), (1 << (width - 1).bit_length()) - 1
        bits &= ~mask
        bits |= np.arange(width, dtype=np.int32)
        keys.partition(count - 1, axis=1)
        return (bits[:, :count] & mask).astype(np.intp)

    def ones_last(self, flags: DeviceArray) -> DeviceArray:
        return np.argsort(flags > 0, axis=1, kind="stable")

    def least_on_sides(self, values: DeviceArray, splits: DeviceArray) -> tuple[Any, Any]:
        starts = self.flat(values, splits * [0, 1])
        least = np.minimum.reduceat(values.ravel(), starts.ravel()).reshape(-1, 2)
        return least[:, :1], least[:, 1:]

    def dot(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        return np.vecdot(left, right)[..., None]

    def scores(self, weights: DeviceArray, rows: DeviceArray) -> DeviceArray:
        # For a few candidates OpenBLAS spends longer packing the rows than multiplying. It does
        # not pack a small product, so many small ones are up to three times as quick.
        (count, d), n = weights.shape, len(rows)
        block = min(1200 // count, 1_000_000 // (count * d)) // 16 * 16
        if count == 1 or block < 48 or n < 4 * block:
            return weights @ rows.T
        whole, out = n - n % block, np.empty((count, n), rows.dtype)
        pieces = out[:, :whole].reshape(count, -1, block).swapaxes(0, 1)
        np.matmul(weights, rows[:whole].reshape(-1, block, d).swapaxes(1, 2), out=pieces)
        out[:, whole:] = weights @ rows[whole:].T
        return out

    def subtract_product(self, target: DeviceArray, left: DeviceArray, right: DeviceArray) -> None:
        if target[0].size >= 4 * self.call_entries:
            lapack.subtract_product(target, left, right)
        elif left.shape[2] == 1:
            target -= np.einsum("bik,bkj->bij", left, right)
        else:
            target -= left @ right

    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        if stack.shape[1 if dual else 2] > SMALL_GRAM:
            return lapack.gram(stack, dual)
        return stack @ stack.mT if dual else stack.mT @ stack

    def cholesky(self, gram: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> Solver:
        damp(np, diagonals(gram), damping, ridge)
        if small_cholesky.suits(gram):
            return partial(small_cholesky.solve, small_cholesky.factor(gram))
        gram[lapack.cholesky(gram)] = np.nan
        return partial(lapack.cho_solve, gram)


CPU = Cpu()
