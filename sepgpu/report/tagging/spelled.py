"""A type for a column that was written as text, where that type loses nothing."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from sepgpu.data.tables import cells
from sepgpu.data.tables.cells import Notation
from sepgpu.data.tables.columns import CellError, NumberColumn, TextColumn
from sepgpu.report.tagging.frame import Variable

# No plus sign, leading zero or unit. A program's exponent follows a mark or has a sign; that of a
# code, such as 12e45, does not.
_NUMERAL = re.compile(r"-?(?!0\d)(?P<digits>[\d.,'’\s]+?)((?<=\d)[eE](?P<power>[-+]?\d+))?")
_SHORT = re.compile(r"-?(0|[1-9]\d{0,6})(\.\d{1,8})?")
_FLOAT = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")
_NOT_FINITE = re.compile(r"[-+]?(inf|infinity|nan)", re.IGNORECASE)
_TRUTH = {"true": True, "false": False}


def typed(name: str, spelling: Any, notation: Notation) -> Variable:
    """Numbers or truth values if every cell is one, and otherwise the text."""
    coded = spelling.dictionary_encode()
    levels = [level.strip() for level in coded.dictionary.to_pylist()]
    values = _values(levels, notation)
    return Variable(name, spelling if values is None else values.take(coded.indices), spelling)


def _values(levels: list[str], notation: Notation) -> Any:
    special = {level: float(level) for level in levels if _NOT_FINITE.fullmatch(level)}
    words = {level for level in levels if level.lower() in cells.MISSING or level == "."}
    if len(words - special.keys()) > 1:  # they may tell why a value is missing
        return None
    present = list(dict.fromkeys(c for c in levels if c and c not in words and c not in special))
    if present and not special and all(level.lower() in _TRUTH for level in present):
        return pa.array([_TRUTH.get(level.lower()) for level in levels])
    numbers = _numbers(present, notation)
    if numbers is None:
        return None
    known = dict(zip(present, numbers, strict=True)) | special
    try:
        return pa.array([known.get(level) for level in levels])
    except (pa.ArrowInvalid, OverflowError):  # an integer that is too long
        return None


def _numbers(present: list[str], notation: Notation) -> Sequence[Any] | None:
    if not present:
        return None
    if notation.mark == "." and all(map(_is_usual, present)):
        values: list[Any] = [int(c) if c.lstrip("-").isdigit() else float(c) for c in present]
    else:
        parts = [_NUMERAL.fullmatch(cell) for cell in present]
        if not all(part and not _is_code(part) for part in parts):
            return None
        try:
            column = cells.interpret(TextColumn(np.arange(len(present)), present), notation)
        except CellError:
            return None
        if not isinstance(column, NumberColumn) or not all(map(cells.is_number, present)):
            return None
        values = column.values.tolist()
        if not all(p and _has_digits(v, p["digits"]) for v, p in zip(values, parts, strict=True)):
            return None
    fractions = [value for value in values if value != math.floor(value)]
    return values if len(set(fractions)) == len(fractions) else None  # 1.10 is not 1.1


def _is_usual(cell: str) -> bool:
    """Whether it is a short number, or a float as Python writes it. These need no closer look."""
    return bool(_SHORT.fullmatch(cell) or (_FLOAT.fullmatch(cell) and repr(float(cell)) == cell))


def _is_code(parts: re.Match[str]) -> bool:
    return parts["digits"].isdigit() and (parts["power"] or "").isdigit()


def _has_digits(value: float, written: str) -> bool:
    """Whether a number still prints as the digits that were written."""
    digits = re.sub(r"\D", "", written).strip("0")
    if len(digits) <= 15 or isinstance(value, int):
        return True
    shortest = "".join(map(str, Decimal(repr(value)).as_tuple().digits)).strip("0")
    return digits in (shortest, f"{abs(value):.{len(digits) - 1}e}".split("e")[0].replace(".", ""))
