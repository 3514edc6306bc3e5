"""One column of a table, as numbers, as levels of text, or as lists."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import host, labels, limits, numbers, subnormals

ExactNumber = int | float | Decimal | Fraction
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
TICKS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
UNITS = {
    TICKS["D"]: "days",
    TICKS["s"]: "seconds",
    TICKS["ms"]: "milliseconds",
    TICKS["us"]: "microseconds",
    TICKS["ns"]: "nanoseconds",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LARGEST = int(np.finfo(np.float64).max)


class CellError(Exception):
    """A value that cannot be read. Whoever knows its row and column reports it."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


@dataclass(frozen=True)
class NumberColumn:
    """`values`, (n,), are meaningless where `missing`. `note` says how they were read."""

    values: NDArray[Any]
    missing: NDArray[np.bool_]
    note: str = ""

    def take(self, rows: slice | labels.Codes) -> NumberColumn:
        return NumberColumn(self.values[rows], self.missing[rows], self.note)

    def as_text(self) -> TextColumn:
        codes, levels = labels.distinct(self.values)
        return TextColumn(np.where(self.missing, -1, codes), levels)


# For each column that a factor gives a model, by its name: each level's entry.
Contrasts = dict[str, dict[str, float]]


@dataclass(frozen=True)
class TextColumn:
    """`codes`, (n,), index the distinct `levels`; -1 is missing.

    `declared` marks a category, whose levels are in the source's order. `ordered` says that this
    order is one of size. Where the levels are value labels, as in Stata, SPSS, SAS and haven,
    `numbers` holds the number that each one stands for. An R factor may have its own `contrasts`.
    """

    codes: labels.Codes
    levels: list[str]
    declared: bool = False
    ordered: bool = False
    numbers: list[float] | None = None
    contrasts: Contrasts | None = None

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def take(self, rows: slice | labels.Codes) -> TextColumn:
        return replace(self, codes=self.codes[rows])

    def as_text(self) -> TextColumn:
        return self

    def renamed(self, names: list[str | None]) -> TextColumn:
        """Levels that get the same name merge; those that get `None` become missing."""
        codes, levels = labels.factorise([*names, None])
        kept = None
        if self.numbers is not None and len(levels) == len(names) - names.count(None):
            kept = [v for v, name in zip(self.numbers, names, strict=True) if name is not None]
        return replace(self, codes=codes[self.codes], levels=levels, numbers=kept)

    def first_row(self, level: int) -> int:
        return int(np.argmax(self.codes == level))


@dataclass(frozen=True)
class ListColumn:
    """Each row holds the next `lengths[row]` of `items`. Sets are not `ordered`."""

    items: NumberColumn | TextColumn
    lengths: labels.Codes
    missing: NDArray[np.bool_]
    ordered: bool = True

    @classmethod
    def of(
        cls,
        read_items: Callable[[], Column],
        lengths: labels.Codes,
        missing: NDArray[np.bool_],
        ordered: bool = True,
    ) -> ListColumn:
        """Read the items, and blame any fault on the row that holds it."""
        try:
            items = read_items()
            if isinstance(items, ListColumn):
                raise CellError(
                    0, "holds lists within a list: flatten it, or leave it out with --drop"
                )
        except CellError as error:
            row = np.searchsorted(np.cumsum(lengths), error.index, "right")
            raise CellError(min(int(row), len(lengths) - 1), error.problem) from None
        return cls(items, lengths, missing, ordered)

    def rows_of(self, items: labels.Codes) -> labels.Codes:
        return np.searchsorted(np.cumsum(self.lengths), items, "right")

    def common_length(self) -> int | None:
        lengths = np.unique(self.lengths[~self.missing])
        return int(lengths[0]) if len(lengths) == 1 else None

    def as_text(self) -> TextColumn:
        raise CellError(int(self.missing.argmin()), "is a list, which is no category: leave it out")

    def elements(self) -> list[NumberColumn]:
        """One column for each place in the lists, which must be numbers and of one length."""
        first = int(self.missing.argmin())
        width = int(self.lengths[first])
        if isinstance(self.items, TextColumn) or not self.ordered or not self.lengths.any():
            fix = "if the column holds tags, name it with --label, or else with --drop"
            raise CellError(first, f"is no list of numbers: {fix}")
        uneven = (self.lengths != width) & ~self.missing
        if uneven.any():
            row = int(uneven.argmax())
            raise CellError(
                row,
                f"is a list of {self.lengths[row]}, and row {first} has {width}: "
                "give the lists one length, or leave the column out with --drop",
            )
        limits.require_shape(len(self.lengths), width, "a column of lists")
        values, gaps = self.items.values.reshape(-1, width), self.items.missing.reshape(-1, width)
        if self.missing.any():
            nearest = np.maximum(np.cumsum(~self.missing) - 1, 0)
            values, gaps = values[nearest], gaps[nearest] | self.missing[:, None]
        return [NumberColumn(values[:, k], gaps[:, k]) for k in range(width)]


Column = NumberColumn | TextColumn | ListColumn


def from_array(array: NDArray[Any], as_text: bool = False) -> Column:
    """Read a 1-D array of any type. NaN, infinities, `None` and masked entries are missing.

    With `as_text`, Python objects keep their spelling.
    """
    values, kind = np.asarray(array), array.dtype.kind
    missing = np.zeros(len(values), bool) | getattr(array, "mask", False)
    if kind == "f":
        missing |= ~np.isfinite(values)
        if values.dtype.itemsize > 8:
            lost = np.flatnonzero((values.astype(np.float64) != values) & ~missing)
            if len(lost):
                raise CellError(lost[0], "has more digits than float64: use astype(float)")
            values = values.astype(np.float64)
    if kind in "biuf":
        return NumberColumn(values, missing)
    if kind in "Mm":
        return _from_numpy_times(values, missing)
    if kind in "cV":
        raise CellError(0, f"has type {values.dtype}: give real numbers or text")
    if kind == "O":
        return from_objects(np.where(missing, np.array(None), values).tolist(), as_text)
    return TextColumn(*labels.distinct(array))


def from_objects(cells: list[Any], as_text: bool = False) -> Column:
    """Read Python objects of any types."""
    cells = host.unpacked(cells)
    types = set(map(type, cells))
    if any(issubclass(kind, COLLECTIONS) for kind in types):
        return _from_collections(cells)
    if odd := tuple(kind for kind in types if issubclass(kind, Mapping | complex)):
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, odd))
        fix = "give one real value a cell, or leave the column out with --drop"
        raise CellError(row, f"is a {type(cells[row]).__name__}: {fix}")
    if not as_text:
        if any(issubclass(kind, date | time | timedelta) for kind in types) and (
            times := _from_python_times(cells)
        ):
            return times
        if types <= {int, float, bool} and (column := _from_small_numbers(cells)):
            return column
        present = (cell for cell in cells if labels.as_text(cell) is not None)
        if all(
            isinstance(cell, ExactNumber | np.integer | np.floating | np.bool_) for cell in present
        ):
            return from_exact([_plain(cell) for cell in cells])
    return TextColumn(*labels.factorise([labels.as_text(cell) for cell in cells]))


def _from_python_times(cells: list[Any]) -> NumberColumn | None:
    """Dates; or durations, and times as those since midnight. `None` for any mixture."""
    present = {row: cell for row, cell in enumerate(cells) if labels.as_text(cell) is not None}
    dated = all(isinstance(cell, date) for cell in present.values())
    if not dated and not all(isinstance(cell, time | timedelta) for cell in present.values()):
        return None
    counts = from_exact(
        [_nanoseconds(present[row]) if row in present else None for row in range(len(cells))]
    )
    return from_times(counts.values, counts.missing, 1, dated)


def _nanoseconds(cell: date | time | timedelta) -> int:
    if isinstance(cell, time):
        cell = datetime.combine(_EPOCH, cell, UTC)
    if isinstance(cell, datetime):
        cell = cell.replace(tzinfo=cell.tzinfo or UTC) - _EPOCH
    elif isinstance(cell, date):
        cell = cell - _EPOCH.date()
    microseconds = (cell.days * 86_400 + cell.seconds) * 10**6 + cell.microseconds
    return 1000 * microseconds + getattr(cell, "nanoseconds", 0)  # pandas has them


def _from_small_numbers(cells: list[Any]) -> NumberColumn | None:
    """What `from_exact` gives, sooner, where no number is near to being rounded."""
    with suppress(OverflowError):
        values = subnormals.made_safe(np.array(cells, np.float64))
        if (np.abs(values) < 1e15).all():
            whole = (values == np.rint(values)).all()
            return NumberColumn(values.astype(np.int64) if whole else values, np.isnan(values))
    return None


def _from_collections(cells: list[Any]) -> ListColumn:
    missing = np.array([not isinstance(cell, COLLECTIONS) for cell in cells])
    for row in np.flatnonzero(missing).tolist():
        if labels.as_text(cells[row]) is not None:
            raise CellError(row, "stands alone, where other rows hold lists: make it a list too")
    for row, cell in enumerate(cells):
        if getattr(cell, "ndim", 1) != 1 and not missing[row]:
            raise CellError(row, f"has shape {cell.shape}: flatten it")
    lengths = np.array([len(cell) if isinstance(cell, COLLECTIONS) else 0 for cell in cells])
    filled = [cell for cell, length in zip(cells, lengths, strict=True) if length]
    ordered = not any(isinstance(cell, set | frozenset) for cell in filled)

    def read_items() -> Column:
        types = {cell.dtype if type(cell) is np.ndarray else None for cell in filled}
        if len(types) == 1 and type(filled[0]) is np.ndarray:
            return from_array(np.concatenate(filled))
        return from_objects([item for cell in filled for item in cell])

    return ListColumn.of(read_items, lengths, missing, ordered)


def _plain(cell: Any) -> ExactNumber | None:
    if labels.as_text(cell) in (None, "inf", "-inf", "Infinity", "-Infinity"):
        return None
    return subnormals.made_safe(np.array([cell])).item() if isinstance(cell, np.generic) else cell


def from_exact(cells: list[ExactNumber | None]) -> NumberColumn:
    """Integers if every number is whole, and otherwise float64, provided that no integer changes.

    A `float` stands for a number that the source had already rounded or wrote with a fraction.
    """
    missing = np.array([cell is None for cell in cells], bool)
    subnormals.require_kept(np.array([cell for cell in cells if isinstance(cell, float)]))
    values = [cell or 0 for cell in cells]
    for index, value in enumerate(values):
        if not -_LARGEST <= value <= _LARGEST:
            raise CellError(index, "is beyond 1.8e308: use a larger unit for the column")
        if numbers.underflows(value):
            raise CellError(index, numbers.UNDERFLOW)
    if all(_is_whole(value) for value in values):
        whole = [int(value) for value in values]
        fits = not whole or -(2**63) <= min(whole) <= max(whole) < 2**63
        return NumberColumn(np.array(whole, np.int64 if fits else object), missing)
    floats = np.array([float(value) for value in values])
    checked = [i for i, v in enumerate(values) if not isinstance(v, float) and not _is_small(v)]
    decimal = bool(checked) and numbers.prints_short(floats).all()
    for index in checked:
        near = float(floats[index])
        if Fraction(repr(near) if decimal else near) != Fraction(values[index]):
            raise CellError(
                index,
                "would be rounded, because its column is not all integers: multiply the column "
                f"to make it whole, or accept the rounding by writing {near:.16e}",
            )
    return NumberColumn(floats, missing)


def _is_whole(value: ExactNumber) -> bool:
    return value == int(value) and (not isinstance(value, float) or abs(value) < 1e15)


def _is_small(value: ExactNumber) -> bool:
    return isinstance(value, int) and abs(value) <= numbers.LARGEST_EXACT_FLOAT


def from_times(
    counts: NDArray[Any], missing: NDArray[np.bool_], tick: int, date: bool
) -> NumberColumn:
    """Counts of `tick` nanoseconds, as counts of the coarsest unit that leaves every one whole."""
    counts = np.where(missing, 0, counts)
    size = next(size for size in UNITS if not (counts % (size // tick)).any())
    origin = " since 1970-01-01" if date else ""
    counts = counts // (size // tick)
    if counts.dtype == object:  # in the coarser unit they may fit 64 bits
        counts = from_exact(counts.tolist()).values
    return NumberColumn(counts, missing, f"is read as {UNITS[size]}{origin}")


def _from_numpy_times(values: NDArray[Any], missing: NDArray[np.bool_]) -> NumberColumn:
    kind, (unit, _) = values.dtype.kind, np.datetime_data(values.dtype)
    if unit in ("ps", "fs", "as") or (kind == "m" and unit in "YM"):
        raise CellError(0, f"has type {values.dtype}: convert it to integers")
    unit = unit if unit in TICKS else "s"
    counts = values.astype(f"{kind}8[{unit}]").astype(np.int64)
    return from_times(counts, missing | np.isnat(values), TICKS[unit], kind == "M")
