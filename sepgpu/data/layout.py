"""Where the table lies among the rows of a text file or a sheet, and what its columns are named."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from sepgpu.data import cells, labels, limits
from sepgpu.data.cells import Notation
from sepgpu.data.columns import Text
from sepgpu.data.options import LABEL_NAMES, Options, numbered, quote
from sepgpu.data.tables import Table
from sepgpu.errors import InputError

Record = tuple[int, list[str]]  # the line that it ends on, from 1, and its stripped cells
_HEAD_ROWS = 200
_CHECK_EVERY = 1 << 22  # cells read between looks at the free memory
_CELL_BYTES = 100


@dataclass(frozen=True)
class Layout:
    """`header` has a name or "" for each column. `head` holds the first rows of data."""

    header: list[str]
    head: list[Record]
    data_after: int  # the last line that is not data
    notices: list[str]

    def named(self, empty: Sequence[bool]) -> tuple[list[int], list[str]]:
        """The columns that have a name or any value, and their names."""
        kept = [j for j, name in enumerate(self.header) if name or not empty[j]]
        return kept, [
            self.header[j] or name for j, name in zip(kept, numbered(len(kept)), strict=True)
        ]


def filled(records: Iterable[tuple[int, Iterable[str]]]) -> Iterator[Record]:
    """Records with their cells stripped, without those that hold nothing."""
    stripped = ((line, [cell.strip() for cell in row]) for line, row in records)
    return (record for record in stripped if any(record[1]))


def find_layout(records: Iterator[Record], options: Options, unit: str) -> Layout:
    """Read the first records, pass over any title, and tell a header from data."""
    head = list(islice(records, 20))
    if not head:
        raise InputError("it is empty: give a header and rows of data")
    head += islice(records, min(_HEAD_ROWS, 20_000 // len(head[-1][1])))
    rows = [row for _, row in head]
    sizes = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(sizes[len(sizes) // 2 :]).items(), key=lambda item: item[::-1])[0]
    # A header is as full as the data, but for the name that pandas and R leave off their index.
    start = next(
        i
        for i, row in enumerate(rows)
        if sizes[i] >= usual or (sizes[i] + 1 == usual > 2 and not row[0])
    )
    if start and not _stands_out(rows[start], rows[start + 1 :]):
        start = next(
            i
            for i, row in enumerate(rows)
            if i == start or sizes[i] > 1 or any(map(cells.is_number, row))
        )
    line, first = head[start]
    notices = [
        f"Skipped the title above {unit} {line}: {quote(' '.join(rows[0]).strip())}."
    ] * bool(start)
    below = rows[start + 1 :]
    width = max([_used(first), *(_used(row[: len(first)]) for row in below)])
    limits.require_shape(1, width, "it")
    if _is_header(first, below, options):
        if sum(map(cells.is_number, first)) * 2 >= width:
            notices.append(f"Took {unit} {line} for the header, though it holds numbers.")
        return Layout(first[:width], head[start + 1 :], line, notices)
    notices.append(f"Found no header, so {unit} {line} is data and the columns count from 0.")
    return Layout([""] * width, head[start:], head[start - 1][0] if start else 0, notices)


def _used(row: list[str]) -> int:
    return next((j + 1 for j in reversed(range(len(row))) if row[j]), 0)


def _below(rows: list[list[str]], j: int) -> list[str]:
    return [row[j] for row in rows if j < len(row) and not cells.is_gap(row[j])]


def _numeric(column: list[str]) -> bool:
    return 2 * sum(map(cells.is_number, column[:9])) > len(column[:9])


def _names_numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether a word stands above a column of numbers."""
    words = (
        j for j, cell in enumerate(row) if not cells.is_gap(cell) and not cells.is_number(cell)
    )
    return any(_numeric(_below(below, j)) for j in words)


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is surely no data: it names numbers, or holds only words that never recur."""
    new = (not cells.is_number(cell) and cell not in _below(below, j) for j, cell in enumerate(row))
    return _names_numbers(row, below) or all(new)


def _is_header(row: list[str], below: list[list[str]], options: Options) -> bool:
    counted = [cell for cell in row if cell]
    if not any(map(cells.is_number, row)) or _names_numbers(row, below):
        return True
    by_default = counted == [str(j) for j in range(len(counted))]  # as pandas names columns
    if by_default and (len(counted) > 3 or row[-1] not in _below(below, len(row) - 1)):
        return len(counted) > 2 or not all(map(str.isdigit, _below(below, 0)))
    for j, cell in enumerate(row):  # numbers may be names, as years are: ask the text columns
        if not cells.is_gap(cell) and not cells.is_number(cell):
            column = _below(below, j)
            known = cell.lower() in (*LABEL_NAMES, str(options.label).lower())
            if cell not in column and (known or 2 * len(set(column)) <= len(column)):
                return True
    return False


def to_table(
    layout: Layout, rest: Iterable[Record], notation: Notation, unit: str, ragged: bool = False
) -> Table:
    """Read every record. Where rows may be `ragged`, as a sheet's are, short ones have gaps."""
    width = len(layout.header)
    lines, rows = [], []
    for line, row in checked(chain(layout.head, rest), width, unit, ragged):
        lines.append(line)
        rows.append(row)
        if len(rows) % (_CHECK_EVERY // width + 1) == 0:
            limits.require_shape(len(rows), width, "it")
            limits.require_memory(_CELL_BYTES * _CHECK_EVERY, "reading more of it")
    limits.require_shape(len(rows), width, "it")
    every = list(zip(*rows, strict=True))
    kept, names = layout.named([not any(column) for column in every])

    def column(j: int, _: bool) -> Text:
        return Text(*labels.factorise([cell or None for cell in every[kept[j]]]))

    return Table(
        names, len(rows), column, True, notation, lambda row: f"{unit} {lines[row]}", layout.notices
    )


def checked(
    records: Iterable[Record], width: int, unit: str, ragged: bool = False
) -> Iterator[Record]:
    """Records of `width` cells. Empty cells after the last column are no fault."""
    for row, (line, values) in enumerate(records):
        if len(values) != width:
            if any(values[width:]) or (len(values) < width and not ragged):
                hint = "; if the rows have names, as R writes them, name that column too"
                raise InputError(
                    f"row {row} ({unit} {line}) has {len(values)} values, and the table has "
                    f"{width} columns: give each row and the header one value a column"
                    + hint
                    * (row == 0 and len(values) == width + 1)
                )
            values = (values + [""] * width)[:width]
        yield line, values
