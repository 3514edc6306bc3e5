"""Excel workbooks. Text is always stored as text, so none of it is run as a formula."""

from __future__ import annotations

import io
import math
import re
import warnings
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell

from sepgpu.data.readers import spreadsheet
from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.times import duration_text
from sepgpu.report.tagging import sheet_xml, spelled
from sepgpu.report.tagging.arrays import coarsest, counts, doubles, is_text, plain
from sepgpu.report.tagging.frame import CannotHoldError, Frame, Variable, require_text, texts
from sepgpu.report.tagging.job import Job, Marks, Write

_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767
_UNWRITABLE = "[\0-\b\v\f\x0e-\x1f\ufffe\uffff]"
_DAYS = range(-25_508, 2_932_897)  # from 1970: March 1900, when Excel's calendar is right, to 9999


def _cells(job: Job) -> tuple[list[Any], list[tuple[Any, ...]]]:
    """The header, and the columns below it. A formula counts as its saved value."""
    assert job.table.sheet
    title, header, lines = job.table.sheet
    with (
        job.source.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        book[title].reset_dimensions()
        every = [[], *([spreadsheet.cell_value(c, book.epoch) for c in row] for row in book[title])]
    rows = [every[line] for line in (header, *lines)]
    width = max(j + 1 for row in rows for j, cell in enumerate(row) if not _is_blank(cell))
    names, *data = ([*row, *[None] * width][:width] for row in rows)
    return names, list(zip(*data, strict=True))


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def read(job: Job) -> Frame:
    used = [
        (name, column)
        for name, column in zip(*_cells(job), strict=True)
        if not all(map(_is_blank, (name, *column)))
    ]
    return Frame(
        [
            _variable("" if j < job.table.unnamed and any(n for n, _ in used) else name, column)
            for j, (name, (_, column)) in enumerate(zip(job.table.names, used, strict=True))
        ]
    )


def _variable(name: str, cells: tuple[Any, ...]) -> Variable:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {datetime} and all(cell is None or cell.time() == time() for cell in cells):
        return Variable(name, pa.array([cell and cell.date() for cell in cells]))
    if kinds == {time, timedelta}:
        cells = tuple(_since_midnight(c) if isinstance(c, time) else c for c in cells)
        kinds = {timedelta}
    if len(kinds) <= 1 and int not in kinds:
        return Variable(name, pa.array(cells))
    spelling = pa.array([None if cell is None else _text(cell) for cell in cells], pa.string())
    digits = any(isinstance(cell, str) and re.search(r"\d", cell) for cell in cells)
    if kinds <= {int, float, str} and not digits:  # numbers, and perhaps a word for a gap
        return replace(spelled.typed(name, spelling, Notation(".")), mixed=cells)
    return Variable(name, spelling, mixed=cells)


def _since_midnight(cell: time) -> timedelta:
    return datetime.combine(date.min, cell) - datetime.min


def _text(cell: Any) -> str:
    return duration_text(cell) if isinstance(cell, timedelta) else str(cell)


def extender(job: Job) -> Write | None:
    """None for a sheet that has no header to add to, or a workbook with macros."""
    assert job.table.sheet
    if not job.table.sheet.header or sheet_xml.has_macros(job.source):
        return None
    header, _ = _cells(job)
    _require_room(0, len(header), job)
    return sheet_xml.extender(job, [name if isinstance(name, str) else "" for name in header])


def _require_room(rows: int, columns: int, job: Job) -> None:
    if rows >= _ROWS or columns + len(job.marks) > _COLUMNS:
        raise CannotHoldError(
            f"a sheet has at most {_ROWS:,} rows and {_COLUMNS:,} columns; "
            "name a .parquet or .csv file"
        )


def writer(frame: Frame, job: Job) -> Write:
    _require_room(job.table.rows, len(frame.names), job)
    names = [re.sub(_UNWRITABLE, " ", name) for name in frame.names]
    columns = [_sheet_cells(job.bare(variable), job) for variable in frame.variables]

    def write(marks: Marks) -> bytes:
        book = Workbook(write_only=True)
        page = book.create_sheet("tagged")
        added = (marked.tolist() for marked in marks.values())
        for row in [(*names, *marks), *zip(*columns, *added, strict=True)]:
            page.append([_cell(page, value) for value in row])
        book.save(out := io.BytesIO())
        return out.getvalue()

    return write


def _cell(page: Any, value: Any) -> Any:
    """Left to itself, openpyxl takes text for formulas and errors, and drops a 17th digit."""
    if not isinstance(value, str | float) or value == "":
        return None if value == "" else value
    cell = WriteOnlyCell(page, value if isinstance(value, str) else repr(value))
    cell.data_type = "s" if isinstance(value, str) else "n"
    return cell


def _sheet_cells(variable: Variable, job: Job) -> list[Any]:
    values, written = plain(variable.values), texts(variable)
    text = Variable(variable.name, pa.array(written, pa.string()))
    require_text(text, _UNWRITABLE, "has a control character, which a sheet cannot hold")
    require_text(text, rf"(?s)\A.{{{_CHARACTERS + 1}}}", "is longer than a sheet's cell can be")
    if variable.mixed is None and is_text(values.type):
        return list(written)
    cells = _typed_cells(values) if variable.mixed is None else variable.mixed
    if cells is None:
        return job.as_text(variable).values.to_pylist()
    return [cell if _fits(cell) else word for cell, word in zip(cells, written, strict=True)]


def _fits(cell: Any) -> bool:
    """What does not, such as an infinity or `.a`, is written as its text."""
    if isinstance(cell, float):
        return math.isfinite(cell)
    return abs(cell) < 10**15 if isinstance(cell, int) else not isinstance(cell, list | dict | None)


def _typed_cells(values: Any) -> list[Any] | None:
    """None where Excel would change a cell: it shows 15 digits, milliseconds and no time zone."""
    kind = values.type
    if pa.types.is_temporal(kind):
        if not pa.types.is_date(kind):
            values = coarsest(values)
            if values.type.unit in ("us", "ns") or getattr(kind, "tz", None):
                return None
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            days = counts(values.cast(pa.date32(), safe=False)).drop_null().to_numpy()
            if ((days < _DAYS.start) | (days >= _DAYS.stop)).any():
                return None
        return values.to_pylist()
    numbers = doubles(values)
    if numbers is None or (pa.types.is_integer(kind) and (np.abs(numbers) >= 1e15).any()):
        return None
    exact = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    return values.to_pylist() if exact else numbers.tolist()
