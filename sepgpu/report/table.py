"""A table of text, which the terminal, the page and the exports all show."""

from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def holds_labels(self, column: int) -> bool:
        """Whether a column's cells are names, even where they look like numbers or verdicts."""
        return column == 0 or self.header[column] == "class"


class Timing(Table):
    """A table of seconds, which the page keeps apart from the verdicts."""
