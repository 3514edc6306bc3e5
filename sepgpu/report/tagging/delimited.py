"""CSV and TSV."""

from __future__ import annotations

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import pyarrow as pa
from pyarrow import csv

from sepgpu.data.readers import csv_rows, layout, streams, text
from sepgpu.data.tables import cells, roles
from sepgpu.data.wording import numbered
from sepgpu.report.tagging import spelled
from sepgpu.report.tagging.arrays import is_text
from sepgpu.report.tagging.frame import Frame, Variable, texts
from sepgpu.report.tagging.job import AS_TEXT, Job, Marks, Write

_FORMULA = re.compile(r"\s*(=.|[-+@].*([A-Za-z]\(|\|.*!))", re.DOTALL)  # a spreadsheet runs it
_BYTE_ORDERS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16"}


@dataclass(frozen=True)
class _Lines:
    """A text file's header, and each row of data as it was written, with as many cells."""

    header: list[str]
    rows: list[str]
    delimiter: str
    encoding: str
    ending: str

    def columns(self) -> list[pa.Array]:
        padded = re.compile(f'(^|[{self.delimiter}]) +"')  # Arrow takes that quote for text
        rows = (_unpadded(row, self.delimiter) if padded.search(row) else row for row in self.rows)
        data, names = "\n".join([*rows, ""]).encode(), numbered(len(self.header))
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=min(len(data) + 1, 1 << 28)),
            csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return [column.combine_chunks() for column in table.columns]


def _unpadded(row: str, delimiter: str) -> str:
    return re.sub(rf'(?<![^{delimiter}]) *("(?:[^"]|"")*")', r"\1", row)


def _lines(job: Job) -> _Lines:
    file = text.survey(job.source)
    delimiter = csv_rows.find_delimiter(file)
    top = layout.first_rows(csv_rows.rows(file, delimiter), attrgetter("width"))
    found = layout.find_layout(csv_rows.cells(top, delimiter), job.options, "line")
    with file.open() as stream:
        lines = list(stream)
    rows, width = [], len(found.header)
    for row in csv_rows.rows(file, delimiter, found.data_after):
        written = row.text  # it has lost the spaces that open a cell
        if delimiter != " ":
            breaks = written.count("\n") + written.count("\r") - written.count("\r\n")
            written = "".join(lines[row.line - 1 - breaks : row.line]).rstrip("\r\n")
        rows.append(written.rsplit(delimiter, max(row.width - width, 0))[0])
    with streams.open_bytes(job.source) as stream:
        start = stream.read(3)
    marked = (name for mark, name in _BYTE_ORDERS.items() if start.startswith(mark))
    ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
    header = found.header if any(found.header) else numbered(width)
    return _Lines(header, rows, delimiter, next(marked, file.encoding), ending)


def _delimiter(job: Job, own: str = ",") -> str:
    """Where the comma is a decimal mark, a .csv file has semicolons."""
    if job.suffix not in (".csv", ""):
        return "\t"
    return own if own in ";|" else ","


def read(job: Job) -> Frame:
    lines = _lines(job)
    columns = [
        (name, column)
        for name, column in zip(lines.header, lines.columns(), strict=True)
        if name or any(cell.strip() for cell in column.drop_null().unique().to_pylist())
    ]
    kept = roles.find(job.options.categorical, job.table.names, "--categorical")
    variables = []
    for j, (name, column) in enumerate(columns):
        variable = Variable(name, column)
        if j not in kept:
            variable = spelled.typed(name, column, job.table.notation)
            first = column.drop_null()[:20].to_pylist()
            if is_text(variable.values.type) and 2 * sum(map(cells.is_number, first)) > len(first):
                job.note(AS_TEXT, name)
        variables.append(variable)
    return Frame(variables)


def extender(job: Job) -> Write:
    """The source's own rows, in its own encoding. They are cut up only to change the delimiter."""
    lines = _lines(job)
    delimiter, rows = _delimiter(job, lines.delimiter), lines.rows
    if delimiter != lines.delimiter:
        rows = _joined([column.to_pylist() for column in lines.columns()], delimiter)
    return _writer(
        _Lines(job.make_room(lines.header), rows, delimiter, lines.encoding, lines.ending)
    )


def writer(frame: Frame, job: Job) -> Write:
    """Text that was inert in its source must not become a formula here."""

    def inert(cell: str | None, name: str) -> str | None:
        if not cell or not _FORMULA.match(cell):
            return cell
        job.note(
            "Text that a spreadsheet would run has an apostrophe in front, in {}. "
            "An .xlsx file needs none.",
            name,
        )
        return "'" + cell

    columns = [[inert(cell, v.name) for cell in texts(job.bare(v))] for v in frame.variables]
    header = [inert(name, name) or "" for name in frame.names]
    delimiter = _delimiter(job)
    return _writer(_Lines(header, _joined(columns, delimiter), delimiter, "utf-8", "\n"))


def _joined(columns: Sequence[Sequence[str | None]], delimiter: str) -> list[str]:
    special = re.compile(f'["\r\n{delimiter}]').search

    def written(cell: str | None) -> str:
        if cell is None:
            return ""
        return '"' + cell.replace('"', '""') + '"' if not cell or special(cell) else cell

    return [delimiter.join(map(written, row)) for row in zip(*columns, strict=True)]


def _writer(lines: _Lines) -> Write:
    def write(marks: Marks) -> bytes:
        header = _joined([[name or None] for name in (*lines.header, *marks)], lines.delimiter)
        added = [map(str, marked.tolist()) for marked in marks.values()]
        rows = map(lines.delimiter.join, zip(lines.rows, *added, strict=True))
        return lines.ending.join([*header, *rows, ""]).encode(lines.encoding)

    return write
