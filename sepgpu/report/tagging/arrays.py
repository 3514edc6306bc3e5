"""Arrow arrays as the numbers that other formats store, and back, where no value changes."""

from __future__ import annotations

from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def plain(values: Any) -> Any:
    """An array without the wrapping of an extension type or a dictionary."""
    if isinstance(values, pa.ExtensionArray):
        if values.type.extension_name == "arrow.uuid":
            return pa.array([cell and str(cell) for cell in values.to_pylist()], pa.string())
        if values.type.extension_name == "arrow.bool8":
            return values.storage.cast(pa.bool_())
        return plain(values.storage)
    return plain(values.dictionary_decode()) if pa.types.is_dictionary(values.type) else values


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def is_category(values: Any) -> bool:
    return pa.types.is_dictionary(values.type) and is_text(values.type.value_type)


def doubles(values: Any) -> NDArray[np.float64] | None:
    """Numbers as float64 with NaN for a gap, or None if they are none or one would change."""
    kind = values.type
    if pa.types.is_decimal(kind):
        cells = values.to_pylist()
        if any(cell is not None and Decimal(repr(float(cell))) != cell for cell in cells):
            return None
        return np.array(cells, np.float64)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        with suppress(pa.ArrowInvalid):  # Arrow refuses an integer beyond 2**53
            return values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def coarsest(values: Any) -> Any:
    """Moments, times or durations in the longest unit that holds them."""
    kind = values.type
    for unit in PER_SECOND:
        with suppress(pa.ArrowInvalid):
            if pa.types.is_timestamp(kind):
                return values.cast(pa.timestamp(unit, kind.tz))
            if pa.types.is_time(kind):
                return values.cast(pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit))
            return values.cast(pa.duration(unit))
    return values


def counts(values: Any) -> Any:
    """How many of its own units each date, moment, time or duration is."""
    return values.view(pa.int32() if values.type.bit_width == 32 else pa.int64()).cast(pa.int64())


def to_seconds(values: Any, origin: int = 0, scale: int = 1) -> NDArray[np.float64] | None:
    """Times as (seconds + `origin`) × `scale`, or None where float64 would lose a tick."""
    values = coarsest(values)
    per_second = PER_SECOND[values.type.unit]
    whole, ticks = np.divmod(counts(values).fill_null(0).to_numpy(), per_second)
    seconds = (whole + origin) * float(scale) + ticks * scale / per_second
    if (np.spacing(np.abs(seconds)) * per_second > scale).any():
        return None
    return np.where(values.is_null().to_numpy(zero_copy_only=False), np.nan, seconds)


def from_seconds(seconds: NDArray[np.float64], kind: str, origin: int = 0) -> Any:
    """A "date", a "moment" or a "duration" for each count of seconds that is not NaN.

    `origin` is the count at the start of 1970. The result is None if any lies past the year 8000.
    """
    gaps = np.isnan(seconds)
    seconds = np.where(gaps, origin, seconds)
    if not (np.abs(seconds) < 2e11).all():
        return None
    whole = np.floor(seconds)
    start = whole.astype(np.int64) - origin
    if kind == "date" and (whole == seconds).all() and not (start % 86_400).any():
        return pa.array((start // 86_400).astype(np.int32), pa.date32(), mask=gaps)
    for unit in ("s", "ms", "us"):
        ticks = np.rint((seconds - whole) * PER_SECOND[unit])
        if (abs(whole + ticks / PER_SECOND[unit] - seconds) <= np.spacing(abs(seconds))).all():
            break
    total = start * PER_SECOND[unit] + ticks.astype(np.int64)
    return pa.array(total, (pa.duration if kind == "duration" else pa.timestamp)(unit), mask=gaps)
