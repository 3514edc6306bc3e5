"""One column of a table, as numbers or as levels of text."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import labels, numbers

ExactNumber = int | float | Decimal | Fraction
TICKS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_UNITS = {
    TICKS["D"]: "days",
    TICKS["s"]: "seconds",
    TICKS["ms"]: "milliseconds",
    TICKS["us"]: "microseconds",
    TICKS["ns"]: "nanoseconds",
}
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


@dataclass(frozen=True)
class TextColumn:
    """`codes`, (n,), index the distinct `levels`; -1 is missing. `declared` marks a category."""

    codes: labels.Codes
    levels: list[str]
    declared: bool = False

    @property
    def missing(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def take(self, rows: slice | labels.Codes) -> TextColumn:
        return TextColumn(self.codes[rows], self.levels, self.declared)

    def as_text(self) -> TextColumn:
        return self

    def renamed(self, names: list[str | None]) -> TextColumn:
        """Levels that get the same name merge; those that get `None` become missing."""
        codes, levels = labels.factorise([*names, None])
        return TextColumn(codes[self.codes], levels, self.declared)

    def first_row(self, level: int) -> int:
        return int(np.argmax(self.codes == level))


def from_array(array: NDArray[Any]) -> NumberColumn | TextColumn:
    """Read a 1-D array of any type. NaN, infinities, `None` and masked entries are missing."""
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
        cells = [None if gone else cell for cell, gone in zip(values, missing, strict=True)]
        types = {type(cell) for cell in cells if labels.as_text(cell) is not None}
        if all(issubclass(t, (ExactNumber, np.integer, np.floating, np.bool_)) for t in types):
            return from_exact([_plain(cell) for cell in cells])
        for row, cell in enumerate(cells):
            if isinstance(cell, list | tuple | dict | set | np.ndarray | complex):
                raise CellError(row, f"holds a {type(cell).__name__}: give one real value a cell")
    return TextColumn(*labels.distinct(array))


def _plain(cell: Any) -> ExactNumber | None:
    if labels.as_text(cell) in (None, "inf", "-inf", "Infinity", "-Infinity"):
        return None
    return cell.item() if isinstance(cell, np.generic) else cell


def from_exact(cells: list[ExactNumber | None]) -> NumberColumn:
    """Integers if every number is whole, and otherwise float64, provided that no integer changes.

    A `float` stands for a number that the source had already rounded or wrote with a fraction.
    """
    missing = np.array([cell is None for cell in cells], bool)
    values = [cell or 0 for cell in cells]
    for index, value in enumerate(values):
        if not -_LARGEST <= value <= _LARGEST:
            raise CellError(index, "is beyond 1.8e308: use a larger unit for the column")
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
    size = next(size for size in _UNITS if not (counts % (size // tick)).any())
    origin = " since 1970-01-01" if date else ""
    return NumberColumn(counts // (size // tick), missing, f"is read as {_UNITS[size]}{origin}")


def _from_numpy_times(values: NDArray[Any], missing: NDArray[np.bool_]) -> NumberColumn:
    kind, (unit, _) = values.dtype.kind, np.datetime_data(values.dtype)
    if unit in ("ps", "fs", "as") or (kind == "m" and unit in "YM"):
        raise CellError(0, f"has type {values.dtype}: convert it to integers")
    unit = unit if unit in TICKS else "s"
    counts = values.astype(f"{kind}8[{unit}]").astype(np.int64)
    return from_times(counts, missing | np.isnat(values), TICKS[unit], kind == "M")
