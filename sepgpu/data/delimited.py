"""CSV, TSV and their relatives.

The standard library's reader defines what a file means, and reads a small one before Arrow could
be imported. Arrow reads a large one, and hands back whatever it might read differently.
"""

from __future__ import annotations

import csv
import io
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import cells, layout, limits, stored
from sepgpu.data.cells import Notation
from sepgpu.data.columns import Numbers, Text
from sepgpu.data.layout import Layout, Record
from sepgpu.data.options import Options, find
from sepgpu.data.tables import Table
from sepgpu.errors import InputError

SMALL_BYTES = _START_BYTES = 1 << 18
_DELIMITERS = "\t;|, "  # on a tie the earlier wins, since a comma may be a decimal mark
_NON_ASCII = bytes(range(128, 256))


@dataclass(frozen=True)
class _File:
    path: Path
    encoding: str
    delimiter: str = ","

    def lines(self) -> Any:
        encoding = "utf-8-sig" if self.encoding == "utf_8" else self.encoding
        return io.TextIOWrapper(stored.open_bytes(self.path), encoding, newline="")

    def records(self) -> Any:
        with self.lines() as lines:
            yield from _records(lines, self.delimiter)


def read(path: Path, options: Options) -> Table:
    with stored.open_bytes(path) as binary:
        start = binary.read(_START_BYTES)
    small = len(start) < SMALL_BYTES
    encoding = _encoding(start.rstrip(_NON_ASCII) if len(start) == _START_BYTES else start)
    try:
        with _File(path, encoding).lines() as lines:
            top = list(islice(filter(str.strip, lines), 30))
        file = _File(path, encoding, _delimiter(top))
        with closing(file.records()) as records:
            found = layout.find_layout(records, options, "line")
            seen = cells.decimal_mark(cell for _, row in found.head for cell in row[:1000])
            notation = Notation(options.decimal, seen, doubtful=file.delimiter == ";")
            if not small and file.delimiter != " ":
                if table := _read_large(file, found, notation, options):
                    return table
                deque(layout.checked(_data(file, found), len(found.header), "line"), maxlen=0)
            return layout.to_table(found, records, notation, "line")
    except UnicodeError:
        raise InputError(f"it is not all {encoding} text: save it as CSV in UTF-8") from None


def _encoding(start: bytes) -> str:
    from charset_normalizer import from_bytes

    usual = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(start, threshold=1e9, cp_isolation=usual, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise InputError(
            "it is not text, nor any format that sepgpu reads: save it as CSV in UTF-8"
        )
    return text.encoding


def _records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    return layout.filled(_rows(lines, delimiter))


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    # The blank line added at the end comes back as an empty row, unless a quote swallowed it.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    start = end = 0
    with suppress(csv.Error):
        for row in reader:
            start, end = end + 1, reader.line_num
            yield end, row
        if not row:
            return
        end = start - 1
    raise InputError(f"line {end + 1} opens a quote that is not closed: close or remove it")


def _delimiter(lines: list[str]) -> str:
    """The one that cuts most lines into the same number of cells."""

    def agreement(delimiter: str) -> int:
        widths = Counter[int]()
        with suppress(InputError):
            widths.update(len(row) for _, row in _records(lines, delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    scores = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    scores[" "] //= 2  # spaces also stand inside values and after delimiters
    return max(scores, key=scores.__getitem__)


def _data(file: _File, found: Layout) -> Iterator[Record]:
    with closing(file.records()) as records:
        yield from (record for record in records if record[0] > found.data_after)


def _blank(columns: list[Numbers | Text]) -> NDArray[np.bool_]:
    return reduce(np.logical_and, (column.missing for column in columns))


def _read_large(file: _File, found: Layout, notation: Notation, options: Options) -> Table | None:
    """The table as Arrow reads it, or `None` where its rows are irregular."""
    from sepgpu.data.arrow_csv import ArrowCsv

    head = [row for _, row in found.head]
    width = len(head[0]) if head else 0
    if width < len(found.header) or any(len(row) != width for row in head):
        return None
    # A rough count, halved so that only a file that surely cannot fit is refused.
    size = file.path.stat().st_size
    rows = size * len(head) // sum(len(",".join(row)) + 1 for row in head) // 2
    limits.require_shape(max(rows, 1), width, "going by its size, it")
    limits.require_memory(size + 16 * rows * width, "it")

    # Labels and categories keep their spelling, and so does whatever is not a plain number.
    tops = list(zip(*head, strict=True))
    kept, names = found.named([not any(top) for top in tops])
    words = {
        j
        for j, top in enumerate(tops)
        if not all(cells.is_plain(c, notation.mark) for c in top[:3])
    }
    words.add(kept[options.label_column(names)[0]])
    words.update(kept[j] for j in find(options.categorical, names, "--categorical"))
    parser = ArrowCsv(
        file.path, file.encoding, file.delimiter, found.data_after, width, notation.mark
    )
    every = parser.read(words)
    if every and _blank(every).any():  # a row of NA is not an empty row
        every = replace(parser, gaps=("",)).read(words)
    if every is None:
        return None
    empty = [bool(column.missing.all()) for column in every]
    if not all(empty[len(found.header) :]):
        return None
    blank = _blank(every)
    used = np.flatnonzero(~blank) if blank.any() else slice(None)
    kept, names = found.named(empty)

    def column(j: int, _: bool) -> Numbers | Text:
        return every[kept[j]].take(used)

    def line(row: int) -> str:
        return f"line {next(islice(_data(file, found), row, None))[0]}"

    return Table(names, len(blank) - int(blank.sum()), column, True, notation, line, found.notices)
