"""A table of named columns as a data set: the label, gaps, and the coding of text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import cells, labels, limits, onehot
from sepgpu.data.cells import Notation
from sepgpu.data.columns import CellError, Numbers, Text
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import Options, describe, find, fold, listing, quote
from sepgpu.errors import InputError

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|row|rownames|unnamed: 0))|.*[a-z]I[dD]")
_FEWEST_ID_ROWS = 8  # a shorter run of integers is as likely to be a measurement
_MOST_NOTICES = 8


@dataclass(frozen=True)
class Table:
    """Columns that are read on demand.

    `column(j, as_text)` gives one; `as_text` asks for labels, not measurements. A `written` table
    is a text file or a sheet, which has no way but a word such as NA to mark a gap. `line` finds a
    data row in the file, for messages.
    """

    names: Sequence[str]
    rows: int
    column: Callable[[int, bool], Numbers | Text]
    written: bool = False
    notation: Notation = field(default_factory=Notation)
    line: Callable[[int], str] | None = None
    notices: Sequence[str] = ()

    def place(self, row: int, j: int) -> str:
        line = f" ({self.line(row)})" if self.line else ""
        return f"row {row}{line}, {describe(self.names[j])}"

    def read(self, j: int, as_text: bool = False) -> Numbers | Text:
        with self.reporting(j):
            return self.column(j, as_text)

    @contextmanager
    def reporting(self, j: int, text: Text | None = None) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            value = quote(text.levels[text.codes[error.index]]) if text else "the value"
            raise InputError(f"{self.place(error.index, j)}: {value} {error.problem}") from None


def to_dataset(
    table: Table, options: Options, given: tuple[labels.Codes, list[str], bool] | None = None
) -> Dataset:
    """Read a table. The labels are one of its columns unless `given` (codes, levels, trusted)."""
    names, notices = table.names, list(table.notices)
    limits.require_shape(table.rows, len(names), "the table")
    categorical = set(find(options.categorical, names, "--categorical"))
    if given is None:
        label, guessed = options.label_column(names)
        notices += guessed
        what, trusted = f"the label, {describe(names[label])},", label in categorical
        fix = "choose another with --label, or name it with --categorical if it holds classes"
    else:
        label, what, trusted, fix = None, "y", given[2], labels.VOUCH_BY_TEXT
    features = options.features(names, label)
    limits.require_memory(8 * table.rows * len(features), "the table")
    read = {j: _feature(table, j, j in categorical, options) for j in features}
    y = Text(*given[:2]) if given else _label(table, label or 0, trusted)

    kept, dropped = _complete_rows(table, read, y, label, options)
    rows = slice(None) if kept is None else kept
    codes, classes = labels.encode(y.codes[rows], y.levels, what, fix, trusted=trusted)
    notices += dropped + _alike(classes)

    coded: list[NDArray[Any] | onehot.Levels] = []
    columns: list[str] = []
    remarks = []
    for j, column in read.items():
        if isinstance(column, Numbers):
            coded.append(values := column.values[rows])
            columns.append(names[j])
            remark = column.note or _id_remark(names[j], values)
        else:
            coded.append(
                levels := onehot.Levels(*labels.classify(column.codes[rows], column.levels))
            )
            if j not in categorical and not column.declared:
                _refuse_identifiers(names[j], levels)
            columns += [f"{names[j]}={level}" for level in levels.names]
            remark = f"is one-hot coded, with a column for each of {listing(levels.names, 5)}"
            notices += _alike(levels.names)
        if remark:
            remarks.append(f"C{describe(names[j])[1:]} {remark}.")
    if len(remarks) > _MOST_NOTICES:
        remarks.sort(key=lambda remark: "row id" not in remark)
        more = len(remarks) - _MOST_NOTICES + 1
        remarks[_MOST_NOTICES - 1 :] = [f"{more:,} more columns are coded or converted."]
    matrix = onehot.assemble(coded)
    return Dataset(
        matrix, codes, classes, columns=(*columns,), notices=(*notices, *remarks), row_numbers=kept
    )


def _feature(table: Table, j: int, categorical: bool, options: Options) -> Numbers | Text:
    column = table.read(j, categorical)
    if categorical:
        return column.as_text()
    if isinstance(column, Text) and not column.declared:
        notation = Notation(options.decimal, table.notation.seen, table.notation.doubtful)
        with table.reporting(j, column):
            column = cells.interpret(column, notation)
    return _without_markers(column) if table.written and isinstance(column, Text) else column


def _label(table: Table, j: int, verbatim: bool) -> Text:
    text = table.read(j, as_text=True).as_text()
    if not table.written or verbatim:
        return text
    text = _without_markers(text)
    numeric = [level for level in text.levels if not cells.is_gap(level)]
    if len(numeric) < 2 or not all(map(cells.is_number, numeric)):
        return text
    comma = (table.notation.mark or cells.decimal_mark(numeric)) == ","
    swap = str.maketrans(",.", ".,") if comma and cells.decimal_mark(numeric) != "." else {}
    return text.renamed([None if cells.is_gap(v) else v.translate(swap) for v in text.levels])


def _without_markers(text: Text) -> Text:
    return text.renamed([None if v.lower() in cells.MISSING else v for v in text.levels])


def _complete_rows(
    table: Table, read: dict[int, Numbers | Text], y: Text, label: int | None, options: Options
) -> tuple[NDArray[np.intp] | None, list[str]]:
    gaps = y.missing
    for j, column in read.items():
        if (missing := column.missing).all():
            name = describe(table.names[j])
            raise InputError(f"{name} has only missing values: leave it out with --drop")
        gaps |= missing
    if not gaps.any():
        return None, []
    row = int(gaps.argmax())
    first = next((j for j, column in read.items() if column.missing[row]), label)
    if first is None:
        return options.complete_rows(gaps, f"the label of row {row} is missing")
    value, fix = "", ""
    if table.written and isinstance(raw := table.read(first), Text) and raw.codes[row] >= 0:
        value = f" ({quote(raw.levels[raw.codes[row]])})"
        if isinstance(read.get(first, y), Text):
            fix = "; if that is a category, name the column with --categorical"
    problem = f"{table.place(row, first)} is missing or infinite{value}"
    return options.complete_rows(gaps, problem, fix)


def _refuse_identifiers(name: str, levels: onehot.Levels) -> None:
    count, rows = len(levels.names), len(levels.codes)
    if count == rows > 1 or (count > 20 and count > 0.9 * rows):
        raise InputError(
            f"{describe(name)} is text with {count:,} distinct values in {rows:,} rows, such as "
            f"{quote(levels.names[0])}, and coding it would make anything separable: "
            "leave it out with --drop, or insist with --categorical"
        )


def _id_remark(name: str, values: NDArray[Any]) -> str:
    head = values[:64]
    if values.dtype.kind == "b" or (head % 1).any() or len(set(head.tolist())) < len(head):
        return ""
    counts = (
        len(values) >= _FEWEST_ID_ROWS
        and int(values.max()) - int(values.min()) < len(values)
        and values[0] < 1e9
    )
    if (counts or _ID_NAME.fullmatch(name)) and (np.diff(np.sort(values)) >= 1).all():
        return "looks like a row id, and is kept: leave it out with --drop if it is one"
    return ""


def _alike(levels: Sequence[str]) -> list[str]:
    """A notice about two levels that differ only in letter case or spacing."""
    seen: dict[str, str] = {}
    for level in levels:
        if (twin := seen.setdefault(fold(level), level)) != level:
            return [f"{quote(twin)} and {quote(level)} are kept apart, though they look alike."]
    return []
