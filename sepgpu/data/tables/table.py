"""Named columns, as every reader of tables gives them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.columns import CellError, Column, TextColumn
from sepgpu.data.wording import describe, quote
from sepgpu.errors import InputError

_INDEX = "__index_level_"  # how pandas begins the name of a stored index that has none


class Sheet(NamedTuple):
    """Where a table lies in a workbook: the lines, from 1, of its header (or 0) and of its rows."""

    title: str
    header: int
    lines: Sequence[int]


@dataclass(frozen=True)
class SourceTable:
    """Columns that are read on demand.

    `column(j, as_text)` gives one; `as_text` asks for labels, not measurements. A `written` table
    is a text file or a sheet, which has no way but a word such as NA to mark a gap. `line` finds a
    data row in the file, for messages. The header gave the first `unnamed` columns no name.
    `index` holds the rows' names, where they are kept apart from the columns.
    `path` and `sheet` say where the table is stored, for `--tag` to copy it.
    """

    names: Sequence[str]
    rows: int
    column: Callable[[int, bool], Column]
    written: bool = False
    notation: Notation = field(default_factory=Notation)
    line: Callable[[int], str] | None = None
    notices: Sequence[str] = ()
    unnamed: int = 0
    index: SourceTable | None = None
    splits: Mapping[str, range] = field(default_factory=dict)
    path: Path | None = None
    sheet: Sheet | None = None

    def without_index(self) -> SourceTable:
        """The table with the columns that pandas made of an unnamed index moved to `index`."""

        def part(index: bool) -> SourceTable:
            kept = [j for j, name in enumerate(self.names) if name.startswith(_INDEX) == index]
            names = [self.names[j] for j in kept]
            return replace(self, names=names, column=lambda j, text: self.column(kept[j], text))

        data, index = part(False), part(True)
        return replace(data, index=index) if data.names and index.names else self

    def place(self, row: int, j: int) -> str:
        line = f" ({self.line(row)})" if self.line else ""
        return f"row {row}{line}, {describe(self.names[j])}"

    def read(self, j: int, as_text: bool = False) -> Column:
        with self.reporting(j):
            return self.column(j, as_text)

    @contextmanager
    def reporting(self, j: int, text: TextColumn | None = None) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            value = quote(text.levels[text.codes[error.index]]) if text else "the value"
            raise InputError(f"{self.place(error.index, j)}: {value} {error.problem}") from None
