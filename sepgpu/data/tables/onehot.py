"""Numeric and categorical columns side by side, sparse where one-hot coding makes them wide."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import limits
from sepgpu.data.matrix import Matrix

_SMALL_ENTRIES = 1 << 22  # a table of this size stays dense, whatever it holds
_MOST_GROWTH = 8  # and so does one that coding makes at most this many times wider,
_LARGE_ENTRIES = 1 << 24  # or, from this size on,
_MOST_LARGE_GROWTH = 3  # this many


class CodedColumn(NamedTuple):
    """A categorical column: `codes`, (n,), index `names`."""

    codes: NDArray[np.intp]
    names: tuple[str, ...]


def assemble(columns: Sequence[NDArray[Any] | CodedColumn]) -> Matrix:
    """One column for each numeric one, and one for each level of the others, in order."""
    first = columns[0]
    rows = len(first.codes if isinstance(first, CodedColumn) else first)
    starts = np.cumsum([0] + [len(c.names) if isinstance(c, CodedColumn) else 1 for c in columns])
    width = int(starts[-1])
    limits.require_shape(rows, width, "the coded table")
    growth = _MOST_GROWTH if rows * width < _LARGE_ENTRIES else _MOST_LARGE_GROWTH
    if rows * width <= _SMALL_ENTRIES or width <= growth * len(columns):
        limits.require_memory(9 * rows * width, "the coded table")
        return Matrix.from_columns([part for column in columns for part in _indicators(column)])

    from scipy.sparse import csr_array

    # Each row stores one entry for each column of the source: its number, or a 1 at its level.
    limits.require_memory(24 * rows * len(columns), "the coded table")
    ones = np.ones(rows, np.uint8)
    stored = Matrix.from_columns([ones if isinstance(c, CodedColumn) else c for c in columns])
    places = np.tile(starts[:-1], (rows, 1))
    for k, column in enumerate(columns):
        if isinstance(column, CodedColumn):
            places[:, k] += column.codes
    ends = np.arange(rows + 1) * len(columns)
    values = csr_array((stored.values.ravel(), places.ravel(), ends), (rows, width))
    values.eliminate_zeros()
    long = {int(starts[k]): column for k, column in stored.long.items()}
    return Matrix(values, np.repeat(stored.decimal, np.diff(starts)), long)


def _indicators(column: NDArray[Any] | CodedColumn) -> list[NDArray[Any]]:
    if isinstance(column, CodedColumn):
        return [column.codes == level for level in range(len(column.names))]
    return [column]
