"""The rank of rows (x, 1), as floats show it: a direction that is only rounding does not count."""

from __future__ import annotations

from typing import Any

import numpy as np

from sepgpu.data.matrix import Index, Matrix
from sepgpu.data.sparse import toward_zero
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import lapack
from sepgpu.kernels import tolerances as tol

LARGEST_GRAM = 2500  # a larger rank is estimated
MOST_PASSES = 20


def bound_rows(block: Any) -> Index:
    """The rows that are left once those with a column to themselves are set aside, repeatedly."""
    filled, left = block != 0, np.arange(block.shape[0])
    for _ in range(MOST_PASSES):
        lone = np.flatnonzero(np.ravel(filled.sum(axis=0)) == 1)
        if not len(lone):
            break
        kept = np.flatnonzero(np.ravel(filled[:, lone].sum(axis=1)) == 0)
        filled, left = filled[kept], left[kept]
    return left


def at_most(matrix: Matrix, rows: Index, limit: int) -> int:
    """The rank of some rows, or at least `limit`. An even sample of them usually shows it."""
    count, columns = len(rows), matrix.shape[1]
    enough = min(limit, columns + 1)
    for wanted in (enough + 8, 8 * enough):
        sample = np.linspace(0, count - 1, min(wanted, count)).astype(np.intp)
        block = matrix.values[rows[sample]]
        bound = bound_rows(block)
        free = len(sample) - len(bound)
        found = free if free >= enough else free + rank(block[bound])
        if found >= enough:
            break
    return found


def rank(block: Any) -> int:
    """Of dense or sparse rows, (n, d), beside a column of ones."""
    count = block.shape[0]
    if count < 2:
        return count
    dense = isinstance(block, np.ndarray)
    if not dense:
        block = block[:, np.unique(block.indices)]
    most = min(count, block.shape[1] + 1)
    if most > LARGEST_GRAM:
        # Rows that are independent in a sample are taken to go on being so.
        found = rank(block[np.linspace(0, count - 1, LARGEST_GRAM).astype(np.intp)])
        return most if found > 0.9 * LARGEST_GRAM else found
    if not block.shape[1]:
        return 1
    gram = _dense_gram(block) if dense else _sparse_gram(block)
    lengths = np.sqrt(np.diagonal(gram)) + tol.TINY
    return len(lapack.pivoted_cholesky(gram / lengths / lengths[:, None], steer.FLAT)[1]) + dense


def _dense_gram(block: Any) -> np.ndarray:
    """The smaller one, of the rows' differences from a typical row, in each column's own units."""
    rows = block.astype(np.float64)
    np.ldexp(rows, -np.frexp(_largest(rows))[1], out=rows)  # exactly, so that nothing overflows
    sample = rows[:: max(1, len(rows) // 16)]
    centre = np.abs(sample - sample.mean(axis=0)).sum(axis=1).argmin()
    rows -= sample[centre].copy()
    rows /= np.maximum(_largest(rows), tol.TINY)
    return lapack.gram(rows[None], dual=len(rows) <= rows.shape[1])[0]


def _largest(rows: np.ndarray) -> np.ndarray:
    return np.maximum(rows.max(axis=0), -rows.min(axis=0))


def _sparse_gram(block: Any) -> np.ndarray:
    from scipy.sparse import csr_array, hstack

    block = toward_zero(block)[0]
    block.data /= np.ravel(abs(block).max(axis=0).toarray())[block.indices]
    rows = hstack([block, csr_array(np.ones((block.shape[0], 1)))], format="csr")
    gram = rows @ rows.T if rows.shape[0] <= rows.shape[1] else rows.T @ rows
    return np.ascontiguousarray(gram.toarray())
