"""Labels that give each row a set of tags: lists of them, or a 0/1 column for each."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.labels import RawLabels
from sepgpu.data.tables.columns import CellError, ListColumn, NumberColumn
from sepgpu.data.wording import describe
from sepgpu.errors import InputError


def from_lists(column: ListColumn, trusted: bool = False) -> RawLabels:
    """Lists of tags. Lists of one length that hold only 0 and 1 are multi-hot rows."""
    items, width = column.items, column.common_length() or 0
    missing = column.missing.copy()
    missing[column.rows_of(np.flatnonzero(items.missing))] = True
    vectors = isinstance(items, NumberColumn) and column.ordered and width > 1
    if isinstance(items, NumberColumn):
        values = np.where(items.missing, 0, items.values)
        if vectors and np.isin(values, (0, 1)).all():
            ones = np.flatnonzero(values)
            lengths = np.bincount(column.rows_of(ones), minlength=len(missing))
            return _sets(ones % width, lengths, missing, [str(j) for j in range(width)], True)
        fractions = np.flatnonzero(values % 1)
        if len(fractions):
            row = int(column.rows_of(fractions)[0])
            raise CellError(row, "holds fractions, which are no tags: give classes, or use argmax")
    text = items.as_text()
    raw = _sets(text.codes, column.lengths, missing, text.levels, trusted or text is items)
    if vectors and raw.tag_sets:
        sizes = np.array([len(held) for held in raw.tag_sets])[raw.codes]
        repeats = (sizes < width) & ~missing
        if repeats.any():
            problem = "repeats a number, so it is no list of tags: give tags, or rows of 0 and 1"
            raise CellError(int(repeats.argmax()), problem)
    return raw


def from_multi_hot(marks: Any, names: Sequence[str] = ()) -> RawLabels:
    """A dense or canonical CSR array, (n, tags), of 0 and 1. NaN makes a row's label missing."""
    if marks.dtype.kind not in "biuf":
        raise _not_multi_hot(f"has shape {marks.shape} and type {marks.dtype}")
    rows, columns = marks.nonzero()
    values = np.asarray(marks[rows, columns]) if len(rows) else np.zeros(0)
    gaps = np.isnan(values)
    odd = np.flatnonzero((values != 1) & ~gaps)
    if len(odd):
        row, j = rows[odd[0]], columns[odd[0]]
        column = describe(names[j]) if names else f"column {j}"
        raise _not_multi_hot(f"has {values[odd[0]]} in row {row}, {column}")
    missing = np.zeros(marks.shape[0], bool)
    missing[rows[gaps]] = True
    lengths = np.bincount(rows, minlength=len(missing))
    return _sets(columns, lengths, missing, names or [str(j) for j in range(marks.shape[1])], True)


def _not_multi_hot(problem: str) -> InputError:
    return InputError(
        f"y {problem}: give one label a row (for scores, use argmax), "
        "a list of tags a row, or a column of 0 and 1 for each tag"
    )


def _sets(
    members: NDArray[np.intp],
    lengths: NDArray[np.intp],
    missing: NDArray[np.bool_],
    levels: Sequence[str],
    trusted: bool,
) -> RawLabels:
    """Each row holds the next `lengths[row]` of `members`, which index `levels`."""
    flat = members.tolist()
    index: dict[frozenset[int], int] = {}
    codes = [
        index.setdefault(frozenset(flat[start:end]), len(index))
        for start, end in pairwise([0, *np.cumsum(lengths).tolist()])
    ]
    return RawLabels(np.where(missing, -1, codes), levels, trusted, list(index))
