"""A table of named columns as a data set: the label, gaps, and the coding of text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import gaps, labels, limits
from sepgpu.data.dataset import Dataset
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import cells, onehot, roles
from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.columns import NumberColumn, TextColumn
from sepgpu.data.tables.roles import find
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import describe, fold, listing, quote
from sepgpu.errors import InputError

_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|index|row|rownames|unnamed: 0))|.*[a-z]I[dD]")
_FEWEST_ID_ROWS = 8  # a shorter run of integers is as likely to be a measurement
_MOST_NOTICES = 8


def to_dataset(
    table: SourceTable,
    options: ReadingOptions,
    given: tuple[labels.Codes, list[str], bool] | None = None,
) -> Dataset:
    """Read a table. The labels are one of its columns unless `given` (codes, levels, trusted)."""
    names, notices = table.names, list(table.notices)
    limits.require_shape(table.rows, len(names), "the table")
    categorical = set(find(options.categorical, names, "--categorical"))
    if given is None:
        label = roles.label(names, options)
        if options.label is None:
            notices.append(
                f"Using {describe(names[label])} as the label; choose another with --label."
            )
        what, trusted = f"the label, {describe(names[label])},", label in categorical
        fix = "choose another with --label, or name it with --categorical if it holds classes"
    else:
        label, what, trusted, fix = None, "y", given[2], labels.VOUCH_BY_TEXT
    features = roles.features(names, options, [] if label is None else [label])
    limits.require_memory(8 * table.rows * len(features), "the table")
    read = {j: _feature(table, j, j in categorical, options) for j in features}
    y = TextColumn(*given[:2]) if given else _label(table, label or 0, trusted)

    kept, dropped = _complete_rows(table, read, y, label, options)
    rows = slice(None) if kept is None else kept
    codes, classes = labels.encode(y.codes[rows], y.levels, what, fix, trusted=trusted)
    notices += dropped + _alike(classes)

    coded: list[NDArray[Any] | onehot.CodedColumn] = []
    columns: list[str] = []
    remarks = []
    for j, column in read.items():
        if isinstance(column, NumberColumn):
            coded.append(values := column.values[rows])
            columns.append(names[j])
            remark = column.note or _id_remark(names[j], values)
        else:
            coded.append(
                levels := onehot.CodedColumn(*labels.classify(column.codes[rows], column.levels))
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


def _feature(
    table: SourceTable, j: int, categorical: bool, options: ReadingOptions
) -> NumberColumn | TextColumn:
    column = table.read(j, categorical)
    if categorical:
        return column.as_text()
    if isinstance(column, TextColumn) and not column.declared:
        notation = Notation(options.decimal, table.notation.seen, table.notation.doubtful)
        with table.reporting(j, column):
            column = cells.interpret(column, notation)
    return _without_markers(column) if table.written and isinstance(column, TextColumn) else column


def _label(table: SourceTable, j: int, verbatim: bool) -> TextColumn:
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


def _without_markers(text: TextColumn) -> TextColumn:
    return text.renamed([None if v.lower() in cells.MISSING else v for v in text.levels])


def _complete_rows(
    table: SourceTable,
    read: dict[int, NumberColumn | TextColumn],
    y: TextColumn,
    label: int | None,
    options: ReadingOptions,
) -> tuple[NDArray[np.intp] | None, list[str]]:
    incomplete = y.missing
    for j, column in read.items():
        if (missing := column.missing).all():
            name = describe(table.names[j])
            raise InputError(f"{name} has only missing values: leave it out with --drop")
        incomplete |= missing
    if not incomplete.any():
        return None, []
    row = int(incomplete.argmax())
    first = next((j for j, column in read.items() if column.missing[row]), label)
    if first is None:
        return gaps.complete_rows(incomplete, options, f"the label of row {row} is missing")
    value, fix = "", ""
    if table.written and isinstance(raw := table.read(first), TextColumn) and raw.codes[row] >= 0:
        value = f" ({quote(raw.levels[raw.codes[row]])})"
        if isinstance(read.get(first, y), TextColumn):
            fix = "; if that is a category, name the column with --categorical"
    problem = f"{table.place(row, first)} is missing or infinite{value}"
    return gaps.complete_rows(incomplete, options, problem, fix)


def _refuse_identifiers(name: str, levels: onehot.CodedColumn) -> None:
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
