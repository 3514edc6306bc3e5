"""Identical rows that carry different labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix, chunks


def conflicting(matrix: Matrix, rows: Index, labels: NDArray[Any]) -> list[Index]:
    """Each group of identical rows, among `rows`, whose `labels` differ; as positions in `rows`."""
    keys = _keys(matrix, rows)
    order = np.argsort(keys)
    keys = keys[order]
    clashes = np.unique(keys[1:][(np.diff(keys) == 0) & (np.diff(labels[order]) != 0)])
    groups = []
    starts, stops = keys.searchsorted(clashes), keys.searchsorted(clashes, "right")
    for start, stop in zip(starts, stops, strict=True):
        group = np.sort(order[start:stop])
        block = matrix.touched(rows[group])[1]
        same = (block == block[0]).all(axis=1)
        for column in matrix.long.values():
            same &= column[rows[group]] == column[rows[group[0]]]
        if np.ptp(labels[group[same]]):
            groups.append(group[same])
    return sorted(groups, key=lambda group: group[0])


def distinct(matrix: Matrix, rows: Index) -> tuple[Index, Index]:
    """All but certainly: one position in `rows` for each different row, and how often it comes."""
    return np.unique(_keys(matrix, rows), return_index=True, return_counts=True)[1:]


def _keys(matrix: Matrix, rows: Index) -> NDArray[np.uint64]:
    """A hash of each row. Integer sums wrap around, so the order of summation does not matter."""
    d = matrix.shape[1]
    mixer = np.random.default_rng(0).integers(0, 2**64, d, np.uint64) | np.uint64(1)
    keys = np.empty(len(rows), np.uint64)
    for part in chunks(len(rows), 0 if matrix.sparse else d):
        block = matrix.values[rows[part]].astype(np.float64)
        bits = ((block.data if matrix.sparse else block) + 0.0).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        if matrix.sparse:
            running = np.append(np.uint64(0), np.cumsum(bits * mixer[block.indices]))
            keys[part] = np.diff(running[block.indptr])
        else:
            keys[part] = bits @ mixer
    for j, column in matrix.long.items():
        keys += (column[rows].astype(object) % 2**64).astype(np.uint64) * mixer[j]
    return keys
