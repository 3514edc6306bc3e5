"""R's data frames, tibbles and data tables. A column holds the numbers that R computes with."""

from __future__ import annotations

import lzma
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from math import prod
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from sepgpu.data import labels, limits
from sepgpu.data.readers import r_contrasts, r_objects
from sepgpu.data.readers.r_objects import NA_INTEGER, Kind, RObject
from sepgpu.data.tables import columns, times, value_labels
from sepgpu.data.tables.columns import CellError, Column, ListColumn, NumberColumn, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import listing, quote
from sepgpu.errors import InputError

_DTYPES = {Kind.LOGICAL: np.int32, Kind.INTEGER: np.int32, Kind.DOUBLE: np.float64}
_UNITS = {"secs": "seconds", "mins": "minutes"}
# The seconds in each part of lubridate's periods, as its `period_to_seconds` has them.
_PERIOD = {"minute": 60, "hour": 3600, "day": 86_400, "month": 2_629_800, "year": 31_557_600}


def read(path: Path, wanted: str | None) -> SourceTable:
    """The file's data frame, or the `wanted` one among several."""
    try:
        return _to_table(chosen(r_objects.load(path), wanted))
    except (IndexError, TypeError, AttributeError, OverflowError, lzma.LZMAError):
        raise ValueError("its content is not laid out as R's is") from None


def chosen(content: RObject, wanted: str | None) -> RObject:
    several = content.kind in (Kind.PAIRS, Kind.LIST) and not _is_frame(content)
    objects = _items(content) if several else {"": content}
    found = {name: value for name, value in objects.items() if _is_frame(value)}
    if not found:
        raise InputError("it holds no data frame: save one, with saveRDS(as.data.frame(x), file)")
    if wanted is not None and not several:
        raise InputError("--sheet does not apply to a file of one data frame: omit it")
    if wanted not in found and (wanted is not None or len(found) > 1):
        raise InputError(f"it holds the data frames {listing(list(found))}: name one with --sheet")
    return found[wanted] if wanted else next(iter(found.values()))


def _items(content: RObject) -> dict[str, RObject]:
    """A list's items. One with no name of its own is known by its position, from 1."""
    names = list(content.attribute("names")) or [None] * len(content.values)
    counts = Counter(names)
    return {
        name if name and counts[name] == 1 else f"{name or ''}[[{k}]]": item
        for k, (name, item) in enumerate(zip(names, content.values, strict=False), 1)
    }


def _is_frame(value: RObject) -> bool:
    return value.kind == Kind.LIST and value.inherits("data.frame")


def _to_table(frame: RObject) -> SourceTable:
    """Row names that are text come first, as a column with no name."""
    row_names = frame.attributes.get("row.names", r_objects.NULL)
    rows, named = len(row_names.values), row_names.kind == Kind.CHARACTER
    if rows == 2 and not named and row_names.values[0] == NA_INTEGER:  # c(NA, -n) stands for 1:n
        rows = abs(int(row_names.values[1]))
    parts = [("", row_names)] * named + list(flattened(frame, ""))
    limits.require_shape(rows, len(parts), "it")

    names = [name for name, _ in parts]

    def column(j: int, as_text: bool) -> Column:
        name, vector = parts[j]
        try:
            return _column(vector, rows, as_text)
        except (IndexError, TypeError, AttributeError, OverflowError, KeyError):
            raise ValueError(f"column {quote(name)} is not laid out as its class is") from None

    return SourceTable(names, rows, column, unnamed=int(named))


def flattened(frame: RObject, prefix: str) -> Iterator[tuple[str, RObject]]:
    """The columns of a data frame within a data frame are named as R prints them: `outer.inner`."""
    names = frame.attribute("names") or [None] * len(frame.values)
    for j, (name, vector) in enumerate(zip(names, frame.values, strict=True)):
        name = prefix + (f"V{j + 1}" if name is None else name)
        yield from flattened(vector, f"{name}.") if _is_frame(vector) else [(name, vector)]


def _column(vector: RObject, rows: int, as_text: bool) -> Column:
    """A matrix is a list for each row, unless it has one column, as `scale` gives."""
    if vector.inherits("POSIXlt"):
        vector = as_posixct(vector)
    if vector.kind not in (*_DTYPES, Kind.CHARACTER, Kind.LIST):
        raise CellError(0, "is neither a real number nor text: leave the column out with --drop")
    shape = [int(size) for size in vector.attribute("dim")] or [len(vector.values)]
    if shape[0] != rows or prod(shape) != len(vector.values):
        raise CellError(0, "is of a class that is not read: convert it, or name it with --drop")
    width = prod(shape[1:])
    if width == 1:
        return _vector(vector, as_text)
    limits.require_shape(rows, width, "a matrix in it")
    by_row = np.arange(rows * width).reshape(shape, order="F").ravel()
    items = _vector(vector, as_text=False)
    if isinstance(items, ListColumn):
        raise CellError(0, "is in a matrix of lists: leave the column out with --drop")
    return ListColumn(items.take(by_row), np.full(rows, width), np.zeros(rows, bool))


def _vector(vector: RObject, as_text: bool) -> Column:
    if vector.kind == Kind.LIST:
        return columns.from_objects(list(map(_cell, vector.values)))
    if vector.inherits("haven_labelled"):
        return _labelled(vector)
    if vector.kind == Kind.CHARACTER:
        return TextColumn(*labels.factorise(vector.values))
    column = _numbers(vector)
    if vector.inherits("factor"):
        return _factor(vector, column)
    if vector.inherits("Period"):
        parts = (np.asarray(vector.attribute(part)) * size for part, size in _PERIOD.items())
        return replace(column, values=sum(parts, column.values), note="is read as seconds")
    if vector.inherits("Date") or vector.inherits("POSIXct"):
        clock = times.Clock("D" if vector.inherits("Date") else "s", "1970-01-01")
        return clock.as_text(column) if as_text else replace(column, note=clock.note)
    if vector.inherits("hms") or vector.inherits("ITime"):
        clock = times.Clock("s")
        return clock.as_text(column) if as_text else replace(column, note=clock.note)
    if vector.inherits("difftime"):
        unit = vector.attribute("units")[0]
        return replace(column, note=f"is read as {_UNITS.get(unit, unit)}")
    return column


def _numbers(vector: RObject) -> NumberColumn:
    values = np.asarray(vector.values, _DTYPES[Kind(vector.kind)])
    if vector.kind == Kind.DOUBLE and vector.inherits("integer64"):  # kept in a double's bits
        values = values.view(np.int64)
    if values.dtype.kind == "f":
        return NumberColumn(values, ~np.isfinite(values))
    missing = values == np.iinfo(values.dtype).min
    values = np.where(missing, 0, values)
    return NumberColumn(values != 0 if vector.kind == Kind.LOGICAL else values, missing)


def _factor(vector: RObject, column: NumberColumn) -> TextColumn:
    """A level that is NA, as `addNA` makes, is a level like any other."""
    levels = ["<NA>" if level is None else level for level in vector.attribute("levels")]
    codes = np.where(column.missing, -1, column.values.astype(np.intp) - 1)
    text = TextColumn(codes, [], True, vector.inherits("ordered"))
    return replace(text.renamed(list(levels)), contrasts=r_contrasts.of(vector, levels))


def _plain(vector: RObject) -> list[Any]:
    """Python's own values, with None for NA."""
    if vector.kind not in _DTYPES:
        return list(vector.values)
    column = _numbers(vector)
    if vector.inherits("factor"):
        text = _factor(vector, column)
        return np.array([*text.levels, None], object)[text.codes].tolist()
    return np.where(column.missing, np.array(None), column.values).tolist()


def _cell(item: RObject) -> Any:
    """What a column of lists holds in one row."""
    if item.kind != Kind.LIST:
        return _plain(item) if item.kind in (*_DTYPES, Kind.CHARACTER) else None
    inner = list(map(_cell, item.values))
    return [part[0] if part and len(part) == 1 else part for part in inner]


def _labelled(vector: RObject) -> Column:
    """A column of haven's, with the value labels and the missing values of SPSS, Stata or SAS."""
    known = vector.attributes.get("labels", r_objects.NULL)
    missing = set(vector.attribute("na_values"))
    cells = [None if cell in missing else cell for cell in _plain(vector)]
    if len(span := vector.attribute("na_range")):
        cells = [None if cell is None or span[0] <= cell <= span[1] else cell for cell in cells]
    return value_labels.column(
        cells, dict(zip(_plain(known), known.attribute("names"), strict=False))
    )


def as_posixct(vector: RObject) -> RObject:
    """What `strptime` gives. Where the file does not say which time zone it is in, it is UTC."""
    zone: tzinfo = UTC
    with suppress(IndexError, ValueError, OSError, ZoneInfoNotFoundError):
        zone = ZoneInfo(vector.attribute("tzone")[0])

    fields = vector.named()
    parts = [
        _plain(fields[name]) for name in ("sec", "min", "hour", "mday", "mon", "year", "isdst")
    ]
    count = max(map(len, parts))  # R recycles a shorter field
    rows = ([part[k % len(part)] for part in parts] for k in range(count))
    values = np.array([_seconds(row, zone) for row in rows])
    return RObject(Kind.DOUBLE, values, {"class": RObject(Kind.CHARACTER, ["POSIXct"])})


def _seconds(fields: list[Any], zone: tzinfo) -> float:
    """As in R, a field beyond its range carries over, and `isdst` says which clock is meant."""
    *parts, summer = fields
    if None in parts:
        return np.nan
    minute, hour, day, month, year = map(int, parts[1:])
    year += 1900 + month // 12
    cycles = 0 if 400 <= year < 9600 else year // 400 - (1 if year < 400 else 23)  # for `datetime`
    start = datetime(year - 400 * cycles, month % 12 + 1, 1, tzinfo=zone)
    moment = (start + timedelta(day - 1, hours=hour, minutes=minute)).replace(fold=summer == 0)
    if summer is not None and summer >= 0 and (summer > 0) != bool(moment.dst()):
        shifts = [datetime(moment.year, k, 1, tzinfo=zone).dst() or timedelta() for k in (1, 7)]
        if not min(shifts):  # Ireland's is negative, and systems differ on it
            moment = moment.astimezone(UTC) + (-max(shifts) if summer else max(shifts))
    return float(moment.timestamp() + parts[0] + cycles * 146_097 * 86_400)
