"""Pack classes of any sizes into few array shapes, because every new shape costs a compilation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.errors import InputError
from sepgpu.parts.cuts import Cut
from sepgpu.parts.kernels import tolerances as tol
from sepgpu.parts.kernels.eigen import block_size
from sepgpu.parts.kernels.linear import PackedImages, Route

BATCH_BYTES = {"cpu": 1 << 22, "gpu": 1 << 29}  # on a CPU, a batch should stay in the cache
CUTS_BYTES = 1 << 28
COMPILE_FLOPS = 4e10  # the arithmetic that a further compilation must save
MOVE_FLOPS = 200  # what copying one pixel about costs
PRODUCTS = 16  # how often the eigensolver multiplies, on typical images


@dataclass(frozen=True, eq=False)
class Group:
    """One class's images: `rows` of `matrix`, of which the last `held_out` are kept for scoring.

    Only the `live` columns vary. Kernels see them as (x - `centre`) * `scale`, which float32 holds
    well whatever the units.
    """

    label: str | None
    matrix: Matrix
    rows: Index
    held_out: int
    live: Index
    centre: NDArray[Any]
    scale: float

    @classmethod
    def survey(cls, label: str | None, matrix: Matrix, rows: Index, held_out: int) -> Group:
        low = high = matrix.dense(rows[:1])[0]
        for part in chunks(len(rows), matrix.shape[1] * low.itemsize // 4):
            block = matrix.dense(rows[part])
            low, high = np.minimum(low, block.min(0)), np.maximum(high, block.max(0))
        live = np.flatnonzero(low < high)
        trained = len(rows) - held_out
        some = matrix.dense(rows[: trained : 1 + trained // 32]).take(live, axis=1)
        centre = (some / len(some)).sum(0, dtype=float)
        spread = float(np.max(high / 2 - low / 2))
        # Whole centres and a power of two keep the products of integer pixels exact.
        centre = centre if low.dtype.kind == "f" else centre.round()
        scale = 2.0 ** -int(np.clip(np.frexp(spread)[1], -1000, 1000))
        narrow = low.dtype.itemsize <= 4 and 1 / tol.FLOAT32_SCALE < scale < tol.FLOAT32_SCALE
        dtype = np.result_type(low.dtype, np.float32) if narrow else np.float64
        return cls(label, matrix, rows, held_out, live, centre.astype(dtype), scale)

    @property
    def trained(self) -> int:
        return len(self.rows) - self.held_out

    def error(self, text: str) -> InputError:
        return InputError(text if self.label is None else f"class {self.label}: {text}")

    def fill(self, out: NDArray[Any], rows: slice | Index = slice(None)) -> None:
        """Write some of the rows, as kernels see them, into the corner of `out`."""
        chosen, whole = self.rows[rows], len(self.live) == self.matrix.shape[1]
        centre = self.centre.astype(np.result_type(self.centre, out))
        for part in chunks(len(chosen), self.matrix.shape[1]):
            block = self.matrix.dense(chosen[part])
            block = (block if whole else block.take(self.live, axis=1)).astype(centre.dtype)
            block -= centre
            block *= self.scale
            out[part, : len(self.live)] = block

    def columns(self, cut: Cut) -> tuple[Index, Index]:
        """The two parts, as positions among the live columns."""
        first = cut.first.ravel()[self.live]
        return np.flatnonzero(first), np.flatnonzero(~first)


@dataclass(frozen=True)
class Padding:
    """The padded sizes that a compiled program is made for."""

    classes: int
    cuts: int
    train: int
    test: int
    width: int
    part: int
    block: int
    route: Route

    def pack(self, groups: Sequence[Group], cuts: Sequence[Cut], dtype: Any) -> PackedImages:
        """A short batch is filled up with its last class and its last cut."""
        train = zeros((self.classes, self.train, self.width), dtype)
        test = zeros((self.classes, self.test, self.width), dtype)
        counts = np.empty((self.classes, 2), np.int32)
        pixels = np.full((self.classes, 2 * self.cuts, self.part), self.width - 1, np.int32)
        places = np.full((self.classes, 2 * self.cuts, self.width), self.part - 1, np.int32)
        for i, group in enumerate(_filled(groups, self.classes)):
            group.fill(train[i], slice(group.trained))
            group.fill(test[i], slice(group.trained, None))
            counts[i] = group.trained, group.held_out
            sides = (own for cut in _filled(cuts, self.cuts) for own in group.columns(cut))
            for j, own in enumerate(sides):
                pixels[i, j, : len(own)], places[i, j, own] = own, np.arange(len(own))
        return PackedImages(train, test, counts, pixels, places)  # type: ignore[arg-type]


def plan(
    groups: Sequence[Group], cuts: Sequence[Cut], depth: int, platform: str
) -> list[tuple[Padding, list[Group]]]:
    """Batches of classes, largest first. They share a padding while padding beats compiling."""
    block = block_size(depth)
    width = padded(max(len(group.live) for group in groups) + 1)
    longest = max(len(own) for group in groups for cut in cuts for own in group.columns(cut))
    part = padded(max(longest + 1, block))

    def flops(rows: int) -> dict[Route, float]:
        parts, products = 2 * len(cuts), 4 * PRODUCTS * block
        return {
            "pixels": rows * width * (1.3 * width + MOVE_FLOPS) + 3 * parts * products * part**2,
            "images": parts * rows * (rows * (1.3 * part + 3 * products) + MOVE_FLOPS * part),
            "implicit": parts * rows * part * (3 * products + MOVE_FLOPS),
        }

    waiting = sorted(groups, key=lambda group: -len(group.rows))
    batches = []
    while waiting:
        costs = np.array([min(flops(len(group.rows)).values()) for group in waiting])
        # savings[i] is what a smaller padding, from class i on, would save.
        savings = (costs[0] - costs) * np.arange(len(costs), 0, -1)
        count = int(savings.argmax()) if savings.max() > COMPILE_FLOPS else len(waiting)
        if np.sum(costs[0] - costs[:count]) > 4 * COMPILE_FLOPS:
            count = int(np.sum(costs[:count] > costs[0] / 2))
        alike, waiting = waiting[:count], waiting[count:]
        train, test = padded(max(alike[0].trained, block)), padded(alike[0].held_out)
        rows = train + test
        route = min((cost, route) for route, cost in flops(rows).items())[1]
        cut_bytes = 32 * part**2 if route == "pixels" else 8 * (rows + 8 * block) * part
        together = even_share(len(cuts), CUTS_BYTES // cut_bytes)
        size = 4 * rows * width + together * cut_bytes + 32 * together * depth**3
        classes = even_share(count, BATCH_BYTES[platform] // size)
        padding = Padding(classes, together, train, test, width, part, block, route)
        batches += [(padding, alike[i : i + classes]) for i in range(0, count, classes)]
    return batches


def padded(size: int) -> int:
    """Round up a little, to whole vector registers and so that similar sizes coincide."""
    step = max(16, 1 << max(size.bit_length() - 6, 0))
    return -(-size // step) * step


def even_share(total: int, most: int) -> int:
    """The size of the fewest equal batches, of at most `most` but at least 1, that hold `total`."""
    return -(-total // -(-total // max(most, 1)))


def zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros on a 64-byte boundary, which JAX on a CPU reads in place instead of copying."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def starting_vectors(block: int, length: int, dtype: Any) -> NDArray[Any]:
    """Where the eigensolver starts: the same for every run and device."""
    return np.random.default_rng(0).standard_normal((block, length)).astype(dtype)


def _filled(items: Sequence[Any], length: int) -> list[Any]:
    return [*items, *[items[-1]] * (length - len(items))]
