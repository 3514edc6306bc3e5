"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.datetime import to_excel

from sepgpu.data import labels, limits
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import layout
from sepgpu.data.readers.layout import CellRow
from sepgpu.data.tables.cells import Notation, decimal_mark
from sepgpu.data.tables.columns import TextColumn
from sepgpu.data.tables.table import Sheet, SourceTable
from sepgpu.data.tables.times import duration_text
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError

_CHECK_EVERY = 1 << 22  # cells read between looks at the free memory
_CELL_BYTES = 100
_LITERALS = re.compile(r'"[^"]*"|\[[^]]*\]|\\.')  # in a cell's format


def read(path: Path, options: ReadingOptions) -> SourceTable:
    """The named sheet, or else the first visible one that holds a table."""
    sheet = options.sheet
    with (
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),  # about styles and extensions, which are not read
        closing(load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        titles = [page.title for page in book.worksheets]
        visible = [page.title for page in book.worksheets if page.sheet_state == "visible"]
        wanted = visible or titles
        if sheet is not None:
            wanted = [title for title in titles if title.lower() == sheet.lower()]
        if not wanted:
            raise InputError(
                f"--sheet: no sheet {quote(sheet or '')}; choose from {listing(titles)}"
            )
        for title in wanted:
            page = book[title]
            page.reset_dimensions()  # some writers state them wrongly
            rows = enumerate(([cell_value(cell, book.epoch) for cell in row] for row in page), 1)
            used = ((line, row) for line, row in rows if any(v is not None for v in row))
            top = list(islice(used, 50))
            if any(len(row) - row.count(None) > 1 for _, row in top):
                break
        # Only numbers that were typed as text have a decimal mark.
        seen = decimal_mark(v.strip() for _, row in top for v in row if isinstance(v, str))
        notation = Notation(options.decimal, seen)
        width = max((len(row) for _, row in top), default=0)
        written = (
            (
                line,
                [_text(value, notation.mark).strip() for value in row] + [""] * (width - len(row)),
            )
            for line, row in chain(top, used)
        )
        table = _to_table((row for row in written if any(row[1])), title, notation, options)
    if sheet is not None or len(titles) == 1:
        return table
    hidden = [name for name in titles if name not in wanted]
    others = f" (hidden: {listing(hidden)})" if hidden else ""
    notice = (
        f"Reading sheet {quote(title)} of {listing(wanted)}{others}; choose another with --sheet."
    )
    return replace(table, notices=[notice, *table.notices])


def _to_table(
    rows: Iterator[CellRow], title: str, notation: Notation, options: ReadingOptions
) -> SourceTable:
    top = layout.first_rows(rows, lambda row: len(row[1]))
    found = layout.find_layout(top, options, "sheet row")
    width = len(found.header)
    lines: list[int] = []
    data: list[list[str]] = []
    for line, row in chain(found.head, rows):
        if any(row[width:]):
            raise layout.wrong_width(len(data), f"sheet row {line}", len(row), width)
        lines.append(line)
        data.append(row[:width] + [""] * (width - len(row)))
        if len(data) % (_CHECK_EVERY // width + 1) == 0:
            limits.require_memory(_CELL_BYTES * _CHECK_EVERY, "reading more of it")
    limits.require_shape(len(data), width, "it")
    every = list(zip(*data, strict=True))
    kept, names = found.named([not any(column) for column in every])

    def column(j: int, _: bool) -> TextColumn:
        return TextColumn(*labels.factorise([cell or None for cell in every[kept[j]]]))

    def place(row: int) -> str:
        return f"sheet row {lines[row]}"

    table = SourceTable(
        names, len(data), column, True, notation, place, found.notices, found.unnamed(kept)
    )
    return replace(table, sheet=Sheet(title, found.data_after if any(found.header) else 0, lines))


def cell_value(cell: Any, epoch: datetime) -> Any:
    """A formula counts as its saved value. openpyxl takes 26 hours, shown as h:mm, for a date."""
    value = cell.value
    if isinstance(value, datetime) and value.year <= epoch.year + 2:
        shown = _LITERALS.sub("", cell.number_format.lower())
        if re.search("[hs]", shown) and not re.search("[dy]", shown):
            return timedelta(milliseconds=round(to_excel(value, epoch) * 86_400_000))
    return value


def _text(value: Any, mark: str | None) -> str:
    """A cell as a CSV file would hold it; a float keeps all its digits."""
    if isinstance(value, float):
        return repr(value).replace(".", mark or ".")
    if isinstance(value, timedelta):
        return duration_text(value)
    return "" if value is None else str(value)
