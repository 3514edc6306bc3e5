"""A table of named columns as a data set: the label, gaps, and the coding of text."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import classes, gaps, labels, limits
from sepgpu.data.dataset import Dataset
from sepgpu.data.labels import RawLabels
from sepgpu.data.matrix import Matrix
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import cells, onehot, roles, tags
from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.columns import ListColumn, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import describe, fold, listing, quote
from sepgpu.data.written_times import is_surely_time
from sepgpu.errors import InputError

_FEWEST_ID_ROWS = 8  # a shorter run of integers is as likely to be a measurement
_MOST_NOTICES = 8


class Feature(NamedTuple):
    """A column in use. `source` is its number in the table, which a list's elements share."""

    source: int
    name: str
    column: NumberColumn | TextColumn


def to_dataset(
    table: SourceTable, options: ReadingOptions, given: RawLabels | None = None
) -> Dataset:
    """Read a table. The labels are one of its columns unless they are `given`."""
    names, notices = table.names, list(table.notices)
    limits.require_shape(table.rows, len(names), "the table")
    categorical = set(roles.find(options.categorical, names, "--categorical"))
    label, what, fix = None, "y", labels.VOUCH_BY_TEXT
    labelling: list[int] = []
    if given is None:
        label = roles.label(names, options)
        labelling = roles.labels(names, options) or [label]
        what = f"the label, {describe(names[label])},"
        fix = "choose another with --label, or name it with --categorical if it holds classes"
        if options.label is None:
            notices.append(
                f"Using {describe(names[label])} as the label; choose another with --label."
            )
    ids = roles.identifier(names, options)
    naming = [j for j in roles.row_names(table, options) if j != label and j not in ids]
    if naming:
        which = (
            "The first column has" if len(naming) == 1 else f"The first {len(naming)} columns have"
        )
        notices.append(f"{which} no name: left out as row names. For data, use --keep-row-names.")
    chosen = roles.features(names, options, [*naming, *labelling])
    limits.require_memory(8 * table.rows * len(chosen), "the table")
    features = [part for j in chosen for part in read_features(table, j, j in categorical, options)]
    y = gaps.with_unknown_tags(given or _labels(table, labelling, categorical), options)

    kept, dropped = _complete_rows(table, features, y, label, options)
    rows = slice(None) if kept is None else kept
    found = classes.encode(y, rows, what, fix)
    notices += dropped + found.notices + alike(list(found.tags) or found.names)
    matrix, columns, remarks = _coded(features, rows, categorical)
    return Dataset(
        matrix,
        found.codes,
        found.names,
        columns=tuple(columns),
        notices=(*notices, *remarks),
        row_numbers=kept,
        reading=options.record(),
        row_names=row_names(table, ids or naming)[rows] if ids or naming else None,
        tags=found.tags,
        unknown=found.unknown,
    )


def _coded(
    features: Sequence[Feature], rows: slice | labels.Codes, categorical: Collection[int]
) -> tuple[Matrix, list[str], list[str]]:
    """The matrix, its columns' names, and notices."""
    coded: list[NDArray[Any] | onehot.CodedColumn] = []
    names: list[str] = []
    notices, remarks = [], []
    for source, name, column in features:
        if isinstance(column, NumberColumn):
            values = column.values[rows]
            coded.append(values)
            names.append(name)
            remark = column.note or _id_remark(name, values)
        else:
            levels = onehot.CodedColumn(*labels.classify(column.codes[rows], column.levels))
            if source not in categorical and not column.declared:
                _refuse_identifiers(name, levels)
            coded.append(levels)
            names += [f"{name}={level}" for level in levels.names]
            remark = f"is one-hot coded, with a column for each of {listing(levels.names, 5)}"
            notices += alike(levels.names)
        if remark:
            remarks.append(f"Column{describe(name).removeprefix('column')} {remark}.")
    if len(remarks) > _MOST_NOTICES:
        remarks.sort(key=lambda remark: "row id" not in remark)
        more = len(remarks) - _MOST_NOTICES + 1
        remarks[_MOST_NOTICES - 1 :] = [f"{more:,} more columns are coded or converted."]
    return onehot.assemble(coded), names, notices + remarks


def read_features(
    table: SourceTable, j: int, categorical: bool, options: ReadingOptions
) -> list[Feature]:
    """A column or, where it holds lists, one for each element."""
    name, column = table.names[j], table.read(j, categorical)
    with table.reporting(j):
        if categorical:
            return [Feature(j, name, column.as_text())]
        if isinstance(column, ListColumn):
            return [Feature(j, f"{name}[{k}]", part) for k, part in enumerate(column.elements())]
    if isinstance(column, TextColumn) and not column.declared:
        notation = Notation(options.decimal, table.notation.seen, table.notation.doubtful)
        with table.reporting(j, column):
            column = cells.interpret(column, notation)
    if table.written and isinstance(column, TextColumn):
        column = _without_markers(column)
    return [Feature(j, name, column)]


def row_names(table: SourceTable, naming: Sequence[int]) -> NDArray[Any]:
    """The rows' names, from some columns. Whole numbers stay so, being seldom looked at."""
    first = table.read(naming[0], as_text=True)
    whole = isinstance(first, NumberColumn) and first.values.dtype.kind in "iu"
    if isinstance(first, NumberColumn) and whole and len(naming) == 1 and not first.missing.any():
        return first.values
    parts = []
    for j in naming:
        with table.reporting(j):
            text = table.read(j, as_text=True).as_text()
        parts.append(np.array([*text.levels, ""], object)[text.codes])
    return reduce(lambda left, right: left + " " + right, parts)


def _labels(table: SourceTable, chosen: Sequence[int], categorical: Collection[int]) -> RawLabels:
    if len(chosen) > 1:
        return tags.from_columns(table, chosen, categorical)
    j, verbatim = chosen[0], chosen[0] in categorical
    column = table.read(j, as_text=True)
    if isinstance(column, ListColumn):
        with table.reporting(j):
            return tags.from_lists(column, verbatim)
    text = column.as_text()
    if table.written and not verbatim:
        text = _with_decimal_points(_without_markers(text), table.notation)
        _refuse_written_lists(text.levels)
    return RawLabels(text.codes, text.levels, verbatim)


def _refuse_written_lists(levels: Sequence[str]) -> None:
    """Lists of tags that were saved as text would make a class of each order of the same tags."""
    seen: dict[frozenset[str], str] = {}
    for level in levels:
        if level[:1] + level[-1:] in ("[]", "{}"):
            items = frozenset(item.strip() for item in level[1:-1].split(","))
            if (other := seen.setdefault(items, level)) != level:
                raise InputError(
                    f"the labels {quote(other)} and {quote(level)} look like one list of tags: "
                    "save the table as JSON Lines or Parquet, which keep lists, or name the label "
                    "with --categorical if they are two classes"
                )


def _with_decimal_points(text: TextColumn, notation: Notation) -> TextColumn:
    """Labels that are all numbers, as Python would write them."""
    numeric = [level for level in text.levels if not cells.is_gap(level)]
    if len(numeric) < 2 or not all(map(cells.is_number, numeric)):
        return text
    own_mark = cells.decimal_mark(numeric)
    comma = (notation.mark or own_mark) == "," and own_mark != "."
    swap = str.maketrans(",.", ".,") if comma else {}
    return text.renamed([None if cells.is_gap(v) else v.translate(swap) for v in text.levels])


def _without_markers(text: TextColumn) -> TextColumn:
    return text.renamed([None if v.lower() in cells.MISSING else v for v in text.levels])


def _complete_rows(
    table: SourceTable,
    features: Sequence[Feature],
    y: RawLabels,
    label: int | None,
    options: ReadingOptions,
) -> tuple[NDArray[np.intp] | None, list[str]]:
    incomplete = y.codes < 0
    for _, name, column in features:
        missing = column.missing
        if missing.all():
            raise InputError(f"{describe(name)} has only missing values: leave it out with --drop")
        incomplete |= missing
    if not incomplete.any():
        return None, []
    row = int(incomplete.argmax())
    feature = next((feature for feature in features if feature.column.missing[row]), None)
    j = feature.source if feature else label
    if j is None:
        return gaps.complete_rows(incomplete, options, f"the label of row {row} is missing")
    problem, fix = f"{table.place(row, j)} is missing or infinite", ""
    written = table.read(j) if table.written or feature else None
    if isinstance(written, TextColumn) and written.codes[row] >= 0:
        problem += f" ({quote(written.levels[written.codes[row]])})"
        among_times = any(is_surely_time(level.strip()) for level in written.levels)
        if feature is None or isinstance(feature.column, TextColumn) or among_times:
            fix = "; if that is a category, name the column with --categorical"
    return gaps.complete_rows(incomplete, options, problem, fix)


def _refuse_identifiers(name: str, levels: onehot.CodedColumn) -> None:
    count, rows = len(levels.names), len(levels.codes)
    if count == rows > 1 or (count > 20 and count > 0.9 * rows):
        raise InputError(
            f"{describe(name)} is text with {count:,} distinct values in {rows:,} rows, such as "
            f"{quote(levels.names[0])}, and coding it would make anything separable: "
            "leave it out with --drop or --id, or insist with --categorical"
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
    if (counts or roles.ID_NAME.fullmatch(name)) and (np.diff(np.sort(values)) >= 1).all():
        return "looks like a row id, and is kept: name it with --id if it is one"
    return ""


def alike(levels: Sequence[str]) -> list[str]:
    """A notice about two levels that differ only in letter case or spacing."""
    seen: dict[str, str] = {}
    for level in levels:
        if (twin := seen.setdefault(fold(level), level)) != level:
            return [f"{quote(twin)} and {quote(level)} are kept apart, though they look alike."]
    return []
