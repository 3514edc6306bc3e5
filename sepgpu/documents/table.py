"""A table of typed values, which the terminal, the page and the exports each render."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct


class Cell(Struct, frozen=True, gc=False):
    """`str(cell)` is what a reader sees."""

    @property
    def datum(self) -> str | Decimal | None:
        """What a spreadsheet gets: text, a number with the digits shown, or nothing."""
        return str(self)


class Text(Cell, frozen=True):
    """Our own words."""

    text: str

    def __str__(self) -> str:
        return self.text


class Label(Text, frozen=True):
    """A name, which stays text even where it looks like a number or a verdict."""


class Alarm(Text, frozen=True):
    """Words that stand out on the page."""


class Empty(Cell, frozen=True):
    """No value. A reader sees the `mark`, such as a dash."""

    mark: str = ""

    def __str__(self) -> str:
        return self.mark

    @property
    def datum(self) -> None:
        return None


class Number(Cell, frozen=True):
    """A number, and its format as `format` takes it."""

    value: float
    style: str

    def __str__(self) -> str:
        return format(self.value, self.style)

    @property
    def datum(self) -> Decimal:
        ungrouped = self.style.replace(",", "")
        return Decimal(format(self.value, ungrouped))


class Count(Number, frozen=True):
    style: str = ",d"


class Percentage(Number, frozen=True):
    """`value` runs from 0 to 100."""

    style: str = ".2f"

    def __str__(self) -> str:
        return f"{self.value:{self.style}}%"


class Interval(Cell, frozen=True):
    low: Number
    high: Number

    def __str__(self) -> str:
        return f"{self.low}–{self.high}"


def seconds(value: float) -> Number:
    """A time: to the millisecond, or to a tenth of a second if it is long."""
    return Number(value, ".3f" if value < 10 else ",.1f")


class Table(NamedTuple):
    """The first column names the row.

    `number` is the table's in the paper or the essay. A `timing` table holds seconds, and the
    page keeps it apart from the verdicts. A `listing` has a line for each of many pairs, and the
    page shows a searchable list in its place.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    number: int | None = None
    timing: bool = False
    listing: bool = False

    @property
    def heading(self) -> str:
        return self.title if self.number is None else f"Table {self.number}. {self.title}"

    @property
    def texts(self) -> list[list[str]]:
        """The rows as a reader sees them."""
        return [[str(cell) for cell in row] for row in self.rows]
