"""A table on its way from one format to another, and each of its cells as text."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import pyarrow as pa

from sepgpu.data.wording import describe
from sepgpu.errors import InputError
from sepgpu.report.tagging.arrays import PER_SECOND, coarsest, counts, is_text, plain


class CannotHoldError(InputError):
    """The target format cannot hold something that the source has."""


@dataclass(frozen=True)
class Variable:
    """A column, with what a statistical package keeps beside it. Row names have the name "".

    `values` is an Arrow array. `spelling` has the cells of a source that wrote them as text.
    `mixed` has those of a column of several types, whose `values` are text or have lost a word.
    `missing_codes` gives, by row, the letter of a missing value such as Stata's `.a`.
    `missing_ranges` are SPSS's user-missing values, which stand in `values` as they are.
    `display` is the source's own format, such as `%td`, for a target of the same package.
    """

    name: str
    values: Any
    spelling: Any = None
    mixed: Sequence[Any] | None = None
    label: str = ""
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    missing_codes: Mapping[int, str] = field(default_factory=dict)
    missing_ranges: Sequence[tuple[Any, Any]] = ()
    display: str = ""

    def refusal(self, row: int, problem: str, other: str = "a .parquet or .csv") -> InputError:
        return CannotHoldError(f"row {row}, {describe(self.name)} {problem}; name {other} file")


@dataclass(frozen=True)
class Frame:
    """`extras` is whatever else a target of the source's own format can use."""

    variables: Sequence[Variable]
    extras: Any = None

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def named(self, names: Sequence[str]) -> Frame:
        pairs = zip(self.variables, names, strict=True)
        return replace(self, variables=[replace(v, name=name) for v, name in pairs])


def coded_cells(variable: Variable) -> list[Any]:
    """The cells, with a letter for each missing code, as in the keys of `value_labels`."""
    cells = variable.values.to_pylist()
    for row, letter in variable.missing_codes.items():
        cells[row] = letter
    return cells


def texts(variable: Variable) -> list[str | None]:
    """Each cell in full, with None for a gap."""
    if variable.spelling is not None:
        return variable.spelling.to_pylist()
    values = plain(variable.values)
    kind = values.type
    if is_text(kind):
        found = values.to_pylist()
    elif pa.types.is_date(kind):
        found = values.cast(pa.string()).to_pylist()
    elif pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        found = coarsest(values).cast(pa.string()).to_pylist()
    elif pa.types.is_duration(kind):
        values = coarsest(values)
        found = [_clock(n, PER_SECOND[values.type.unit]) for n in counts(values).to_pylist()]
    elif pa.types.is_floating(kind):
        cells = values.cast(pa.float64()).to_pylist()
        found = [None if cell is None else repr(cell) for cell in cells]
        if all(cell is None or cell.endswith(".0") for cell in found):
            found = [cell and cell[:-2] for cell in found]
    else:
        found = [_text(variable, row, cell) for row, cell in enumerate(values.to_pylist())]
    for row, letter in variable.missing_codes.items():
        found[row] = f".{letter}"
    return found


def _clock(ticks: int | None, per_second: int) -> str | None:
    if ticks is None:
        return None
    seconds, rest = divmod(abs(ticks), per_second)
    fraction = f".{rest:0{round(math.log10(per_second))}}" if per_second > 1 else ""
    sign = "-" if ticks < 0 else ""
    return f"{sign}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def _text(variable: Variable, row: int, cell: Any) -> str | None:
    def spelled(item: Any) -> str:
        if isinstance(item, bytes):
            raise variable.refusal(row, "holds bytes, which are no text", "a .parquet or .feather")
        return f"{item:f}" if isinstance(item, Decimal) else str(item)

    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=spelled)
    return None if cell is None else spelled(cell)


def require_text(variable: Variable, forbidden: str, problem: str) -> None:
    """Refuse a column of text in which a cell has a match for the pattern `forbidden`."""
    search = re.compile(forbidden).search
    for row, cell in enumerate(plain(variable.values).to_pylist()):
        if cell and search(cell):
            raise variable.refusal(row, problem)
