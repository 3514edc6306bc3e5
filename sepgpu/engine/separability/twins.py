"""Identical rows that carry different labels."""

import numpy as np

from sepgpu.data.matrix import Index, Matrix, chunks


def conflicting(matrix: Matrix, rows: Index, labels: Index) -> list[Index]:
    """Each group of identical rows, among `rows`, whose `labels` differ; as positions in `rows`."""
    d = matrix.shape[1]
    mixer = np.random.default_rng(0).integers(0, 2**63, d, np.uint64) * np.uint64(2) + np.uint64(1)
    keys = np.empty(len(rows), np.uint64)
    for part in chunks(len(rows), 0 if matrix.sparse else d):
        block = matrix.values[rows[part]].astype(np.float64)
        # Integer sums wrap around, so equal rows get equal keys in any order of summation.
        bits = ((block.data if matrix.sparse else block) + 0.0).view(np.uint64)
        bits = bits ^ (bits >> np.uint64(32))
        if matrix.sparse:
            running = np.append(np.uint64(0), np.cumsum(bits * mixer[block.indices]))
            keys[part] = np.diff(running[block.indptr])
        else:
            keys[part] = bits @ mixer
    order = np.lexsort((labels, keys))
    clash = (np.diff(keys[order]) == 0) & (np.diff(labels[order]) != 0)
    groups: dict[object, list[int]] = {}
    for position in np.flatnonzero(np.isin(keys, keys[order[1:][clash]])).tolist():
        columns, values = matrix.touched(rows[position : position + 1])
        long = tuple(column[rows[position]] for column in matrix.long.values())
        groups.setdefault((columns.tobytes(), values.tobytes(), long), []).append(position)
    return [np.array(group) for group in groups.values() if np.ptp(labels[group])]
