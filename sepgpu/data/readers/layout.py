"""Where the table lies among the rows of a text file or a sheet, and what its columns are named."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from sepgpu.data import limits
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import cells
from sepgpu.data.tables.roles import LABEL_NAMES
from sepgpu.data.wording import numbered, quote
from sepgpu.errors import InputError

CellRow = tuple[int, list[str]]  # the line that it ends on, from 1, and its stripped cells
_HEAD_ROWS = 200
Row = TypeVar("Row")


@dataclass(frozen=True)
class HeaderLayout:
    """`header` has a name or "" for each column. `head` holds the first rows of data."""

    header: list[str]
    head: list[CellRow]
    data_after: int  # the last line that is not data
    notices: list[str]

    def named(self, empty: Sequence[bool]) -> tuple[list[int], list[str]]:
        """The columns that have a name or any value, and their names."""
        kept = [j for j, name in enumerate(self.header) if name or not empty[j]]
        numbers = numbered(len(kept))
        return kept, [self.header[j] or number for j, number in zip(kept, numbers, strict=True)]

    def unnamed(self, kept: Sequence[int]) -> int:
        """How many of the `kept` columns come before the header's first name."""
        return next((count for count, j in enumerate(kept) if self.header[j]), 0)


def first_rows(rows: Iterator[Row], width: Callable[[Row], int]) -> list[Row]:
    """Enough rows to tell the layout from: fewer where they are wide."""
    top = list(islice(rows, 20))
    if top:
        top += islice(rows, min(_HEAD_ROWS, 20_000 // width(top[-1])))
    return top


def find_layout(top: list[CellRow], options: ReadingOptions, unit: str) -> HeaderLayout:
    """Pass over any title, and tell a header from data. `unit` is what a row's number counts."""
    if not top:
        raise InputError("it is empty: give a header and rows of data")
    rows = [row for _, row in top]
    start = _title_rows(rows)
    line, first = top[start]
    notices = []
    if start:
        notices.append(
            f"Skipped the title above {unit} {line}: {quote(' '.join(rows[0]).strip())}."
        )
    below = rows[start + 1 :]
    if _lacks_first_name(first, below) and _is_header(["", *first], below, options):
        first = ["", *first]
    width = max([_used(first), *(_used(row[: len(first)]) for row in below)])
    limits.require_shape(1, width, "it")
    if _is_header(first, below, options):
        if sum(map(cells.is_number, first)) * 2 >= width:
            notices.append(f"Took {unit} {line} for the header, though it holds numbers.")
        return HeaderLayout(first[:width], top[start + 1 :], line, notices)
    notices.append(f"Found no header, so {unit} {line} is data and the columns count from 0.")
    title_end = top[start - 1][0] if start else 0
    return HeaderLayout([""] * width, top[start:], title_end, notices)


def wrong_width(row: int, place: str, values: int, width: int) -> InputError:
    return InputError(
        f"row {row} ({place}) has {values} values, and the table has {width} columns: "
        "give each row and the header one value a column"
    )


def _title_rows(rows: list[list[str]]) -> int:
    """How many rows stand above the table."""
    sizes = [sum(map(bool, row)) for row in rows]
    counts = Counter(sizes[len(sizes) // 2 :])
    usual = max(counts, key=lambda size: (counts[size], size))

    def full(i: int) -> bool:
        """A header is as full as the data, but for the name that pandas leaves off its index."""
        unnamed_index = (
            sizes[i] + 1 == usual and not rows[i][0] and (usual > 2 or len(rows[i]) == 2)
        )
        return sizes[i] >= usual or unnamed_index

    start = next(filter(full, range(len(rows))))
    if start and not _stands_out(rows[start], rows[start + 1 :]):
        for i in range(start):
            if sizes[i] > 1 or any(map(cells.is_number, rows[i])):
                return i
    return start


def _lacks_first_name(header: list[str], below: list[list[str]]) -> bool:
    """Whether each row starts with a name that has no cell in the header, as R writes tables."""
    width = len(header) + 1
    if not below or not all(header) or any(len(row) != width for row in below):
        return False
    names = {row[0] for row in below}
    measured = all(map(cells.is_number, names)) and not any(map(str.isdigit, names))
    return len(names) == len(below) and not measured and any(row[-1] for row in below)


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


def _is_header(row: list[str], below: list[list[str]], options: ReadingOptions) -> bool:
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
