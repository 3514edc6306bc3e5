"""Identical rows that carry different labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix, chunks


def conflicting(matrix: Matrix, rows: Index, labels: NDArray[Any]) -> list[Index]:
    """Each group of identical rows, among `rows`, whose `labels` differ; as positions in `rows`."""
    keys = _keys(matrix, rows)
    order = np.argsort(keys, kind="stable")
    order = order[_in_mixed_run(keys[order], labels[order])]
    # Different rows may share a key, so each is compared with the first that has its key.
    firsts = order[keys[order].searchsorted(keys[order])]
    order = order[_equal(matrix, rows[order], rows[firsts])]
    order = order[_in_mixed_run(keys[order], labels[order])]
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
    return sorted(groups, key=lambda group: group[0])


def distinct(matrix: Matrix, rows: Index) -> tuple[Index, Index]:
    """All but certainly: one position in `rows` for each different row, and how often it comes."""
    return np.unique(_keys(matrix, rows), return_index=True, return_counts=True)[1:]


def _in_mixed_run(keys: NDArray[np.uint64], labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of these sorted keys come with more than one label."""
    clashing = (np.diff(keys) == 0) & (np.diff(labels) != 0)
    return np.isin(keys, keys[1:][clashing])


def _equal(matrix: Matrix, rows: Index, others: Index) -> NDArray[np.bool_]:
    """Whether each of `rows` equals the one of `others` in its place."""
    same = np.empty(len(rows), bool)
    for part in chunks(len(rows), 0 if matrix.sparse else matrix.shape[1]):
        unlike = matrix.values[rows[part]] != matrix.values[others[part]]
        same[part] = unlike.sum(axis=1) == 0
    for column in matrix.long.values():
        same &= column[rows] == column[others]
    return same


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
