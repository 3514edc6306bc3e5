"""Arrow columns, read without importing pandas as Arrow's own conversions do."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sepgpu.data import columns, labels
from sepgpu.data.columns import CellError, Numbers, Text


def read(array: Any, as_text: bool) -> Numbers | Text:
    """An array or a chunked array. With `as_text`, dates keep their names."""
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return Text(np.full(len(array), -1), [])
    if types.is_dictionary(kind):
        if isinstance(array, pa.ChunkedArray):
            array = array.unify_dictionaries().combine_chunks()
        codes = _numbers(array.indices)
        levels = _texts(array.dictionary)
        return Text(np.where(codes.missing, -1, codes.values.astype(np.intp)), [], True).renamed(
            levels
        )
    if types.is_integer(kind) or types.is_floating(kind):
        return _numbers(array)
    if types.is_boolean(kind):
        truth = _numbers(array.cast(pa.uint8()))
        return Numbers(truth.values.astype(bool), truth.missing)
    if types.is_nested(kind):
        raise CellError(0, f"has type {kind}: give one value a cell, or leave it out with --drop")
    if types.is_decimal(kind) and not as_text:
        return columns.from_exact(array.to_pylist())
    if types.is_temporal(kind) and not as_text:
        counts = _numbers(array, f"i{kind.bit_width // 8}")
        tick = columns.TICKS[getattr(kind, "unit", "D" if kind == pa.date32() else "ms")]
        date = types.is_date(kind) or types.is_timestamp(kind)
        return columns.from_times(counts.values.astype(np.int64), counts.missing, tick, date)
    if not (types.is_string(kind) or types.is_large_string(kind)):
        return Text(*labels.factorise(_texts(array)))
    text = read(array.dictionary_encode(), as_text)
    return Text(text.as_text().codes, text.as_text().levels)


def _texts(array: Any) -> list[str | None]:
    return [labels.as_text(value) for value in array.to_pylist()]


def _numbers(array: Any, dtype: str = "") -> Numbers:
    kind = array.type
    letter = "f" if pa.types.is_floating(kind) else "u" if str(kind).startswith("u") else "i"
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
    return Numbers(whole, missing | ~np.isfinite(whole) if letter == "f" else missing)
