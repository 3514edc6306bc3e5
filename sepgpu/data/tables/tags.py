"""Labels that give each row a set of tags: lists of them, or a column of marks for each.

A mark is 1 where the row carries the tag, 0 or -1 where it does not, and NaN where that is unknown.
"""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import labels, limits
from sepgpu.data.labels import Codes, RawLabels, TagSet
from sepgpu.data.tables import cells
from sepgpu.data.tables.columns import CellError, Column, ListColumn, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import describe, quote
from sepgpu.errors import InputError

_MARKS = (1, 0, -1)
_WORDS = {"true": 1, "false": 0, "t": 1, "f": 0, "yes": 1, "no": 0, "y": 1, "n": 0}
_PERHAPS_NO = ("none", "-", "–", "—")


def from_lists(column: ListColumn, trusted: bool = False) -> RawLabels:
    """Lists of tags. Lists of one length that hold only marks have a place for each tag."""
    items, width = column.items, column.common_length() or 0
    vectors = isinstance(items, NumberColumn) and column.ordered and width > 1
    if isinstance(items, NumberColumn):
        values = np.where(items.missing, 0, items.values)
        if vectors and np.isin(values, _MARKS).all():
            marks = np.full((len(column.missing), width), np.nan, np.float32)
            marks[~column.missing] = np.where(items.missing, np.nan, values).reshape(-1, width)
            return from_marks(marks)
        fractions = np.flatnonzero(values % 1)
        if len(fractions):
            row = int(column.rows_of(fractions)[0])
            raise CellError(row, "holds fractions, which are no tags: give classes, or use argmax")
    missing = column.missing.copy()
    missing[column.rows_of(np.flatnonzero(items.missing))] = True
    text = items.as_text()
    codes, sets = _distinct_sets(text.codes, column.lengths)
    if vectors:
        repeats = (np.array(list(map(len, sets)))[codes] < width) & ~missing
        if repeats.any():
            problem = "repeats a number, so it is no list of tags: give tags, or rows of 0 and 1"
            raise CellError(int(repeats.argmax()), problem)
    tag_sets = [TagSet(carried) for carried in sets]
    return RawLabels(np.where(missing, -1, codes), text.levels, trusted or text is items, tag_sets)


def from_columns(
    table: SourceTable, chosen: Sequence[int], categorical: Collection[int] = ()
) -> RawLabels:
    """A tag for each `chosen` column, or for each level of one that is `categorical`."""
    limits.require_memory(24 * table.rows * len(chosen), "the labels")
    names: list[str] = []
    marks: list[NDArray[Any]] = []
    for j in chosen:
        column = table.read(j, j in categorical)
        if j not in categorical:
            names.append(table.names[j])
            marks.append(_column_marks(column, table, j))
            continue
        with table.reporting(j):
            text = column.as_text()
        known = np.flatnonzero(~text.missing)
        what = f"the label, {describe(table.names[j])},"
        codes, levels = labels.encode(text.codes[known], text.levels, what, "", trusted=True)
        limits.require_memory(24 * table.rows * len(levels), "the labels")
        for code, level in enumerate(levels):
            names.append(f"{table.names[j]}={level}")
            marks.append(np.full(table.rows, np.nan, np.float32))
            marks[-1][known] = codes == code
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns of labels are named {quote(twice)}: give each its own name")
    return from_marks(np.column_stack(marks), names)


def _column_marks(column: Column, table: SourceTable, j: int) -> NDArray[np.float32]:
    """A column of numbers, truth values, or yes and no."""
    if isinstance(column, ListColumn):
        raise _not_a_tag(table.place(int(column.missing.argmin()), j), "a list")
    values = column.values if isinstance(column, NumberColumn) else _written_marks(column)
    missing = column.missing | (values != values)
    odd = np.flatnonzero(~(missing | np.isin(values, _MARKS)))
    if len(odd):
        text = column.as_text()
        raise _not_a_tag(table.place(odd[0], j), quote(text.levels[text.codes[odd[0]]]))
    return np.where(missing, np.nan, values).astype(np.float32)


def _written_marks(column: TextColumn) -> NDArray[np.float64]:
    """Each row's number, NaN for a gap, and infinity for a word that is no mark.

    A value label that is no mark counts as the code that it stands for.
    Among yes and no, or as a category, `none` or a dash may well mean no, so it is no gap.
    """
    levels = [level.strip().lower() for level in column.levels]
    worded = column.declared or not {"yes", "no", "y", "n"}.isdisjoint(levels)
    marks: list[Any] = []
    for k, level in enumerate(levels):
        parsed = cells.number(level.replace(",", "."), ".")
        number = parsed[0] if parsed and not parsed[1] else _WORDS.get(level)
        if number is None and column.numbers is not None:
            number = column.numbers[k]
        gap = cells.is_gap(level) and not (worded and level in _PERHAPS_NO)
        marks.append(number if number in _MARKS else np.nan if gap else np.inf)
    return np.array([*marks, np.nan], np.float64)[column.codes]


def _not_a_tag(place: str, value: str) -> InputError:
    return InputError(
        f"{place} is {value}, and each of several label columns is a tag, of 0 and 1, -1 and 1, or "
        "no and yes: recode it, check it as the only label, or, in a table with --label, name it "
        "with --categorical for a tag a level"
    )


def from_marks(marks: Any, names: Sequence[str] = ()) -> RawLabels:
    """A dense or canonical CSR array, (n, tags). A row with no known tag has no label."""
    if marks.dtype.kind not in "biuf":
        raise _not_marks(f"has shape {marks.shape} and type {marks.dtype}")
    count, width = marks.shape
    rows, columns = marks.nonzero()
    values = np.asarray(marks[rows, columns]) if len(rows) else np.zeros(0)
    unknown, carried, negative = ~np.isfinite(values), values == 1, values == -1

    def name(j: int) -> str:
        return describe(names[j]) if names else f"column {j}"

    if len(odd := np.flatnonzero(~(unknown | carried | negative))):
        raise _not_marks(f"has {values[odd[0]]} in row {rows[odd[0]]}, {name(columns[odd[0]])}")
    has_zero = np.bincount(columns, minlength=width) < count
    if len(mixed := np.flatnonzero(negative & has_zero[columns])):
        raise InputError(
            f"the labels' {name(columns[mixed[0]])} has both 0 and -1, and either could mean "
            "unknown: write no as one of them throughout, and unknown as NaN or an empty cell"
        )
    (carrying, carried_sets), (lacking, unknown_sets) = (
        _distinct_sets(columns[own], np.bincount(rows[own], minlength=count))
        for own in (carried, unknown)
    )
    _, firsts, codes = np.unique(
        carrying * len(unknown_sets) + lacking, return_index=True, return_inverse=True
    )
    pairs = zip(carrying[firsts].tolist(), lacking[firsts].tolist(), strict=True)
    tag_sets = [TagSet(carried_sets[i], unknown_sets[j]) for i, j in pairs]
    codes[np.bincount(rows[unknown], minlength=count) == width] = -1
    levels = names or [str(j) for j in range(width)]
    return RawLabels(codes, levels, trusted=True, tag_sets=tag_sets, in_columns=True)


def _not_marks(problem: str) -> InputError:
    return InputError(
        f"y {problem}: give one label a row (for scores, use argmax), "
        "a list of tags a row, or a column of 0 and 1, or of -1 and 1, for each tag"
    )


def _distinct_sets(members: Codes, lengths: Codes) -> tuple[Codes, list[frozenset[int]]]:
    """Each row's index in a list of the distinct sets. It holds the next `lengths[row]` members."""
    if not len(members):
        return np.zeros(len(lengths), np.intp), [frozenset()]
    flat = members.tolist()
    index: dict[frozenset[int], int] = {}
    codes = [
        index.setdefault(frozenset(flat[start:end]), len(index))
        for start, end in pairwise([0, *np.cumsum(lengths).tolist()])
    ]
    return np.array(codes, np.intp), list(index)
