"""CSV, TSV and their relatives, as a table."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import limits
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import csv_rows, foreign, layout
from sepgpu.data.readers.csv_columns import ColumnParser, UnevenRowsError
from sepgpu.data.readers.layout import HeaderLayout
from sepgpu.data.readers.text import TextFile
from sepgpu.data.tables import cells, roles
from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.columns import NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable

SMALL_BYTES = 1 << 18  # a smaller file keeps every cell's spelling, for messages to show


def read(file: TextFile, options: ReadingOptions) -> SourceTable:
    delimiter = csv_rows.find_delimiter(file)
    top = layout.first_rows(csv_rows.rows(file, delimiter), attrgetter("width"))
    found = layout.find_layout(csv_rows.cells(top, delimiter), options, "line")
    limits.require_shape(len(found.head), len(found.header), "it")
    foreign.refuse_brackets([row for _, row in found.head])
    seen = cells.decimal_mark(cell for _, row in found.head for cell in row[:1000])
    notation = Notation(options.decimal, seen, doubtful=delimiter == ";")
    parser, every = _parse(file, delimiter, found, notation.mark, options)

    blank = _blank(every)
    used = np.flatnonzero(~blank) if blank.any() else slice(None)
    kept, names = found.named([bool(column.missing.all()) for column in every])

    def column(j: int, as_text: bool) -> NumberColumn | TextColumn:
        parsed = every[kept[j]]
        if as_text and isinstance(parsed, NumberColumn):
            (parsed,) = parser.read_text([kept[j]])
        return parsed.take(used)

    def line(row: int) -> str:
        data = csv_rows.rows(file, delimiter, found.data_after)
        return f"line {next(islice(data, row, None)).line}"

    rows = int(np.count_nonzero(~blank))
    return SourceTable(
        names, rows, column, True, notation, line, found.notices, found.unnamed(kept)
    )


def _parse(
    file: TextFile, delimiter: str, found: HeaderLayout, mark: str | None, options: ReadingOptions
) -> tuple[ColumnParser, list[NumberColumn | TextColumn]]:
    """The columns, and their parser. A large file is parsed as it is, if its rows are even."""
    width = len(found.header)
    small = file.size < SMALL_BYTES
    as_text = range(width) if small else _text_columns(found, mark, options)
    first_width = max(width, len(found.head[0][1]))  # rows may end in a delimiter
    parser = ColumnParser(file, delimiter, found.data_after, first_width, mark)
    if not small and delimiter != " ":
        with suppress(UnevenRowsError):
            every = _columns(parser, as_text)
            if all(column.missing.all() for column in every[width:]):
                return parser, every[:width]
    data = csv_rows.rows(file, delimiter, found.data_after)
    parser = replace(parser, width=width, evened=csv_rows.evened(data, delimiter, width))
    return parser, _columns(parser, as_text)


def _text_columns(found: HeaderLayout, mark: str | None, options: ReadingOptions) -> set[int]:
    """Labels and categories keep their spelling, and so does whatever is not a plain number."""
    tops = [[row[j] for _, row in found.head if j < len(row)] for j in range(len(found.header))]
    kept, names = found.named([not any(top) for top in tops])
    chosen = [roles.label(names, options), *roles.find(options.categorical, names, "--categorical")]
    plain = [all(cells.is_plain(cell, mark) for cell in top[:3]) for top in tops]
    return {kept[j] for j in chosen} | {j for j in range(len(tops)) if not plain[j]}


def _columns(parser: ColumnParser, as_text: Collection[int]) -> list[NumberColumn | TextColumn]:
    every = parser.read(as_text)
    if _blank(every).any():  # a row of NA is not an empty row
        return replace(parser, gaps=("",)).read(as_text)
    return every


def _blank(columns: list[NumberColumn | TextColumn]) -> NDArray[np.bool_]:
    return reduce(np.logical_and, (column.missing for column in columns))
