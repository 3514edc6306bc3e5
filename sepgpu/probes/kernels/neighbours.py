"""Each of a few rows' nearest others."""

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels.backend import Backend, HostArray

MOST_AXES = 128
MOST_CANDIDATES = 100_000  # rows that may be a neighbour
BLOCK_ENTRIES = 1 << 21
FAINT_AXIS = 0.01  # of the largest deviation: a fainter axis is not magnified any further


def nearest(backend: Backend, rows: HostArray, asked: Index, count: int) -> Index:
    """The `count` nearest other rows, (asked, count), nearest first.

    `rows`, (n, r), are centred. Each of their strongest axes is shrunk by the root of its
    deviation, which is halfway to whitening: a few strong axes then do not drown the others.
    """
    deviations = np.sqrt(np.einsum("ij,ij->j", rows, rows))
    axes = np.argsort(-deviations)[:MOST_AXES]
    scales = 1 / np.sqrt(deviations[axes] + FAINT_AXIS * deviations.max())
    candidates = np.arange(len(rows))
    if len(rows) > MOST_CANDIDATES:
        candidates = np.random.default_rng(0).choice(candidates, MOST_CANDIDATES, replace=False)
    points = rows[np.ix_(candidates, axes)] * scales
    half_squares = np.einsum("ij,ij->i", points, points) / 2
    placed = backend.put(points)
    found = np.empty((len(asked), count), np.intp)
    step = max(1, BLOCK_ENTRIES // len(candidates))
    for start in range(0, len(asked), step):
        own = asked[start : start + step]
        queries = backend.put(rows[np.ix_(own, axes)] * scales)
        distances = half_squares - backend.get(queries @ placed.T)  # up to a constant for each
        distances[own[:, None] == candidates] = np.inf
        close = np.argpartition(distances, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(distances, close, 1), axis=1)
        found[start : start + step] = candidates[np.take_along_axis(close, order, 1)]
    return found
