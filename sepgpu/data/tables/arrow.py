"""Arrow columns, read without importing pandas as Arrow's own conversions do."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sepgpu.data import labels
from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import CellError, Column, ListColumn, NumberColumn, TextColumn


def read(array: Any, as_text: bool) -> Column:
    """An array or a chunked array. With `as_text`, dates keep their names."""
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return TextColumn(np.full(len(array), -1), [])
    if types.is_dictionary(kind):
        codes, levels = _coded(array)
        return TextColumn(codes, [], declared=True, ordered=kind.ordered).renamed(levels)
    if types.is_integer(kind) or types.is_floating(kind):
        return numbers(array)
    if types.is_boolean(kind):
        truth = numbers(array.cast(pa.uint8()))
        return NumberColumn(truth.values.astype(bool), truth.missing)
    if hasattr(kind, "value_field") and not types.is_map(kind):  # a list of any layout
        return _lists(array)
    if types.is_nested(kind):
        raise CellError(0, f"has type {kind}: give one value a cell, or leave it out with --drop")
    if types.is_decimal(kind) and not as_text:
        return columns.from_exact(array.to_pylist())
    if types.is_temporal(kind) and not as_text:
        counts = numbers(array, f"i{kind.bit_width // 8}")
        tick = columns.TICKS[getattr(kind, "unit", "D" if kind == pa.date32() else "ms")]
        date = types.is_date(kind) or types.is_timestamp(kind)
        return columns.from_times(counts.values.astype(np.int64), counts.missing, tick, date)
    if not (types.is_string(kind) or types.is_large_string(kind)):
        return TextColumn(*labels.factorise(_texts(array)))
    return TextColumn(*_coded(array.dictionary_encode()))


def _coded(array: Any) -> tuple[labels.Codes, list[Any]]:
    """A dictionary array's codes, where -1 is missing, and its levels as text."""
    if isinstance(array, pa.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    indices = numbers(array.indices)
    return np.where(indices.missing, -1, indices.values.astype(np.intp)), _texts(array.dictionary)


def _lists(array: Any) -> ListColumn:
    from pyarrow import compute

    sizes = numbers(compute.list_value_length(array))
    lengths = np.where(sizes.missing, 0, sizes.values).astype(np.intp)
    items = compute.list_flatten(array) if lengths.any() else pa.nulls(0)
    return ListColumn.of(lambda: read(items, as_text=False), lengths, sizes.missing)


def _texts(array: Any) -> list[str | None]:
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return array.to_pylist()
    return [labels.as_text(value) for value in array.to_pylist()]


def numbers(array: Any, dtype: str = "") -> NumberColumn:
    """An array of fixed width, as its own type or as `dtype`."""
    kind = array.type
    letter = "u" if pa.types.is_unsigned_integer(kind) else "i"
    if pa.types.is_floating(kind):
        letter = "f"
    stored = np.dtype(dtype or f"{letter}{kind.bit_width // 8}")
    values: list[NDArray[Any]] = []
    missing, start = np.zeros(len(array), bool), 0
    for chunk in filter(len, getattr(array, "chunks", [array])):
        valid, data = chunk.buffers()
        end = chunk.offset + len(chunk)
        values.append(np.frombuffer(data, stored, end)[chunk.offset :])
        if chunk.null_count:
            bits = np.unpackbits(np.frombuffer(valid, np.uint8), count=end, bitorder="little")
            missing[start : start + len(chunk)] = bits[chunk.offset :] == 0
        start += len(chunk)
    whole = values[0] if len(values) == 1 else np.concatenate(values)
    if letter == "f":
        missing |= ~np.isfinite(whole)
    return NumberColumn(whole, missing)
