"""Named columns, as every reader of tables gives them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.columns import CellError, Column, TextColumn
from sepgpu.data.wording import describe, quote
from sepgpu.errors import InputError


@dataclass(frozen=True)
class SourceTable:
    """Columns that are read on demand.

    `column(j, as_text)` gives one; `as_text` asks for labels, not measurements. A `written` table
    is a text file or a sheet, which has no way but a word such as NA to mark a gap. `line` finds a
    data row in the file, for messages. The header gave the first `unnamed` columns no name.
    """

    names: Sequence[str]
    rows: int
    column: Callable[[int, bool], Column]
    written: bool = False
    notation: Notation = field(default_factory=Notation)
    line: Callable[[int], str] | None = None
    notices: Sequence[str] = ()
    unnamed: int = 0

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
