"""An NVIDIA GPU, through CuPy."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sepgpu.kernels.backend import Backend, DeviceArray, HostArray, Solver, damp, diagonals

_OUT_OF_MEMORY = ("ALLOC_FAILED", "NOT_INITIALIZED", "cudaErrorMemoryAllocation")


def load() -> tuple[Any, Callable[..., DeviceArray]]:
    """CuPy, which is slow to import, and its batched triangular solve."""
    import cupy
    from cupyx.scipy.linalg import solve_triangular

    # Precompiled headers nearly halve the time of compiling. CuPy reads its own switch for them
    # only as it is imported, which the caller may have done already.
    if "CUPY_NVRTC_USE_PCH" not in os.environ:
        cupy.cuda.compiler._use_pch = True
    return cupy, solve_triangular


def stack_entries(free_bytes: int) -> int:
    """A step keeps about 6 arrays of that size."""
    return min(free_bytes // 64, 1 << 28)


@dataclass(eq=False)
class Cuda(Backend):
    """`xp` is CuPy, or a test's simulation of it."""

    on_host = False
    call_entries = 1 << 22
    xp: Any
    name: str
    solve_triangular: Callable[..., DeviceArray]
    memory: Callable[[], int]
    card: Callable[[], AbstractContextManager[Any]] = nullcontext
    _kernels: dict[Callable[..., Any], Callable[..., Any]] = field(default_factory=dict)
    _counts: dict[int, DeviceArray] = field(default_factory=dict)

    @classmethod
    def open(cls, number: int = 0) -> Cuda:
        cupy, solve_triangular = load()
        card = partial(cupy.cuda.Device, number)
        pool = cupy.get_default_memory_pool()
        name = cupy.cuda.runtime.getDeviceProperties(number)["name"].decode()

        def memory() -> int:
            with card():
                free = card().mem_info[0] + pool.free_bytes()
                return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

        return cls(cupy, f"cuda ({name})", solve_triangular, memory, card)

    @contextmanager
    def active(self) -> Iterator[None]:
        """The current card is per thread. Where a CUDA library runs out, raise MemoryError."""
        try:
            with self.card():
                yield
        except RuntimeError as error:
            if any(sign in str(error) for sign in _OUT_OF_MEMORY):
                raise MemoryError(str(error)) from None
            raise

    def free_memory(self) -> int:
        return self.memory()

    def stack_entries(self) -> int:
        return stack_entries(self.memory())

    def put(self, host: HostArray) -> DeviceArray:
        return self.xp.asarray(np.ascontiguousarray(host))

    def get(self, array: DeviceArray) -> HostArray:
        return self.xp.asnumpy(array)

    def fused(self, function: Callable[..., Any], *arrays: Any) -> Any:
        if function not in self._kernels:
            fuse = self.xp.fuse(kernel_name=f"sepgpu_{function.__name__.strip('_')}")
            self._kernels[function] = fuse(partial(function, self.xp))
        return self._kernels[function](*arrays)

    def take(self, array: DeviceArray, index: DeviceArray | HostArray, axis: int = 0) -> Any:
        index = self.put(index) if isinstance(index, np.ndarray) else index
        if axis or array.itemsize != 8 or not array.flags.c_contiguous:
            return array.take(index, axis)
        # Only bits are moved, so the kernel for rows of float32 can serve.
        words = array.reshape(len(array), -1).view(np.float32)
        taken = words.take(index.reshape(-1), 0).view(array.dtype)
        return taken.reshape(*index.shape, *array.shape[1:])

    def _count_to(self, size: int) -> DeviceArray:
        """0, 1, …, as (1, size). One array serves all sizes up to a power of 2."""
        room = 1 << size.bit_length()
        if room not in self._counts:
            self._counts[room] = self.put(np.arange(room)[None])
        return self._counts[room][:, :size]

    def write_runs(self, array: DeviceArray, starts: DeviceArray, runs: DeviceArray) -> None:
        places = self._count_to(runs.shape[1]) + starts.reshape(-1, 1)
        array.reshape(-1)[places.reshape(-1)] = runs.reshape(-1)

    def smallest(self, keys: DeviceArray, count: int) -> DeviceArray:
        order = self.xp.argsort(keys, axis=1)  # CuPy's partition sorts too
        return self.gather(order, self.flat(order, self._count_to(count)))

    def ones_last(self, flags: DeviceArray) -> DeviceArray:
        return self.xp.argsort(flags, axis=1)

    def least_on_sides(self, values: DeviceArray, splits: DeviceArray) -> tuple[Any, Any]:
        positions = self._count_to(values.shape[1])
        before, after = (
            self.fused(_least_on_side, values, positions, splits, np.bool_(side)).reshape(-1, 1)
            for side in (True, False)
        )
        return before, after

    def dot(self, left: DeviceArray, right: DeviceArray) -> DeviceArray:
        return self.combine(left, right.reshape(*right.shape, 1))

    def subtract_product(self, target: DeviceArray, left: DeviceArray, right: DeviceArray) -> None:
        if left.shape[2] == 1:
            self.fused(_subtract_product, target, left, right)
        else:
            target -= left @ right

    def gram(self, stack: DeviceArray, dual: bool = False) -> DeviceArray:
        flipped = stack.transpose(0, 2, 1)
        return stack @ flipped if dual else flipped @ stack

    def cholesky(self, gram: DeviceArray, damping: DeviceArray, ridge: DeviceArray) -> Solver:
        self.fused(damp, diagonals(gram), damping, ridge)
        # cuSOLVER's batched routine is made for many small matrices.
        factors = self.xp.linalg.cholesky(gram if len(gram) > 1 else gram[0])
        return partial(self._solve, factors.reshape(gram.shape))

    def _solve(self, factors: DeviceArray, right: DeviceArray) -> DeviceArray:
        solved = self.fused(_nan_unless_factored, right, diagonals(factors))
        for trans in "NT":
            solved = self.solve_triangular(factors, solved, trans, lower=True, overwrite_b=True)
        return solved


def _least_on_side(xp: Any, values: Any, positions: Any, splits: Any, before: Any) -> Any:
    return xp.min(xp.where((positions < splits) == before, values, np.float32(3e38)), axis=1)


def _subtract_product(xp: Any, target: Any, left: Any, right: Any) -> None:
    target -= left * right


def _nan_unless_factored(xp: Any, right: Any, pivots: Any) -> Any:
    """CuPy reports no failure, but a factorisation stops at a pivot that is not positive."""
    return right / (pivots > 0)
