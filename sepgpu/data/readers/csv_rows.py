"""The rows of delimited text, as Arrow cuts them, and how to even them out.

Arrow makes columns only of rows that have one width, and takes a quote after a space for part of a
value. People's files have titles, stray delimiters and padding, which are dealt with here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import csv

from sepgpu.data import limits
from sepgpu.data.readers import layout
from sepgpu.data.readers.layout import CellRow
from sepgpu.data.readers.text import TextFile
from sepgpu.errors import InputError

_DELIMITERS = "\t;|, "  # on a tie the earlier wins, since a comma may be a decimal mark
_BLOCK = 1 << 16  # characters cut at a time
_QUOTED = r'"(?:[^"]++|"")*+"?'
_EMPTY_CELL = re.compile(r'\s*("\s*"\s*)?')


class RawRow(NamedTuple):
    """A row's text, its number of cells, and the line that it ends on, from 1."""

    text: str
    width: int
    line: int


def find_delimiter(file: TextFile) -> str:
    """The one that cuts most of the first lines into the same number of cells."""
    with file.open() as lines:
        top = "".join(islice(filter(str.strip, lines), 30))
    scores = {}
    for delimiter in _DELIMITERS:
        cut = _cut(top, delimiter, 0)[:-1] if delimiter in top else []
        widths = Counter(row.width for row in cut if not _is_blank(row.text, delimiter))
        del widths[1]
        scores[delimiter] = max(widths.values(), default=0)
    scores[" "] //= 2  # spaces also stand inside values and after delimiters
    return max(scores, key=scores.__getitem__)


def rows(file: TextFile, delimiter: str, after: int = 0) -> Iterator[RawRow]:
    """The rows that hold anything, and end below line `after`."""
    line, unclosed = 0, ""
    with file.open() as stream:
        while len(unclosed) <= limits.MAX_LINE_BYTES:
            block = stream.read(max(_BLOCK, len(unclosed))) + stream.readline()
            if not block:
                break
            *whole, last = _cut(unclosed + block, delimiter, line)
            unclosed = last.text
            for row in whole:
                line = row.line
                if line > after and not _is_blank(row.text, delimiter):
                    yield row
    if unclosed:
        raise InputError(f"line {line + 1} opens a quote that is not closed: close or remove it")


def cells(some: Sequence[RawRow], delimiter: str) -> list[CellRow]:
    """The stripped cells of a few rows of any widths."""
    if not some:
        return []
    widest = max(row.width for row in some)
    limits.require_shape(1, widest, "it")
    padded = "".join(row.text + delimiter * (widest - row.width) + "\n" for row in some)
    columns = _strings(padded, delimiter, widest)
    return [
        (row.line, [cell.strip() for cell in values[: row.width]])
        for row, values in zip(some, zip(*columns, strict=True), strict=True)
    ]


def evened(data: Iterable[RawRow], delimiter: str, width: int) -> bytearray:
    """Rows of `width` cells each, in UTF-8. Empty cells after the last column are no fault."""
    even = bytearray()
    for number, row in enumerate(data):
        text, *extra = row.text.rsplit(delimiter, max(row.width - width, 0))
        if row.width < width or not all(map(_is_empty, extra)):
            raise layout.wrong_width(number, f"line {row.line}", row.width, width)
        even += f"{text}\n".encode()
    return even


def _cut(text: str, delimiter: str, line: int) -> list[RawRow]:
    """The rows of whole lines that follow `line`. The last holds what an open quote took, or ""."""
    if delimiter == " " or ' "' in text:
        spaces_that_open_a_cell = rf"(?<![^{delimiter}\r\n])(?: *+({_QUOTED})| +)"
        text = re.sub(spaces_that_open_a_cell, r"\1", text)
    if not text.endswith(("\n", "\r")):
        text += "\n"

    # Asked for one column, Arrow reports the text and the width of every row that has more.
    wider = {}

    def report(row: Any) -> str:
        wider[row.number] = row.text, row.actual_columns
        return "skip"

    # The mark comes back as a row of its own, unless an open quote takes it in.
    mark = "."
    (lone_cells,) = _strings(text + mark, delimiter, 1, report)
    narrow = ((_quoted(cell), 1) for cell in lone_cells)
    found = []
    for number in range(1, len(wider) + len(lone_cells) + 1):
        raw, width = wider.get(number) or next(narrow)
        line += 1 + raw.count("\n") + raw.count("\r") - raw.count("\r\n")
        found.append(RawRow(raw, width, line))
    last = found.pop()
    taken = "" if last.text == _quoted(mark) else last.text.removesuffix('"').removesuffix(mark)
    return [*found, last._replace(text=taken)]


def _strings(text: str, delimiter: str, width: int, report: Any = None) -> list[list[str]]:
    """Columns of cells. Rows of another `width` go to `report`."""
    names = [str(j) for j in range(width)]
    data = text.encode()
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=report,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [column.to_pylist() for column in table.columns]


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _is_empty(raw_cell: str) -> bool:
    return bool(_EMPTY_CELL.fullmatch(raw_cell))


def _is_blank(text: str, delimiter: str) -> bool:
    return not text[:1].isalnum() and all(map(_is_empty, text.split(delimiter)))
