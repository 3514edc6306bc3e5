"""Arrow columns, read without importing pandas as Arrow's own conversions do."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sepgpu.data import labels
from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import CellError, Column, ListColumn, NumberColumn, TextColumn

_PANDAS = ("pandas.period", "pandas.interval")


def read(array: Any, as_text: bool, metadata: Mapping[bytes, bytes] | None = None) -> Column:
    """An array or a chunked array. With `as_text`, dates keep their names.

    The `metadata` of its field names an extension type whose library is not loaded.
    """
    kind, types = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _extension(array, as_text)
    if metadata and (name := metadata.get(b"ARROW:extension:name", b"").decode()) in _PANDAS:
        return _of_pandas(array, name, metadata[b"ARROW:extension:metadata"])
    if types.is_run_end_encoded(kind):
        from pyarrow import compute

        return read(compute.run_end_decode(array), as_text)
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
    if types.is_nested(kind) or types.is_interval(kind):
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


def _extension(array: Any, as_text: bool) -> Column:
    """An extension type means what it stores, except for these."""
    kind, chunks = array.type, getattr(array, "chunks", [array])
    name = kind.extension_name
    stored = pa.chunked_array([chunk.storage for chunk in chunks], kind.storage_type)
    if name == "arrow.bool8":
        return read(stored.cast(pa.bool_()), as_text)
    if name == "arrow.uuid":
        return TextColumn(*labels.factorise(_texts(array)))
    if name in _PANDAS:
        return _of_pandas(stored, name, kind.__arrow_ext_serialize__())
    column = read(stored, as_text)
    if isinstance(column, ListColumn) and getattr(kind, "permutation", None):
        places = np.arange(column.lengths.sum()).reshape(-1, *kind.shape)
        in_order = places.transpose(0, *(axis + 1 for axis in kind.permutation)).ravel()
        return replace(column, items=column.items.take(in_order))
    return column


def _of_pandas(stored: Any, name: str, description: bytes) -> TextColumn:
    """Periods and intervals, as pandas prints them."""
    import pandas as pd

    about = json.loads(description)

    def written(cell: Any) -> str:
        if name == "pandas.period":
            return str(pd.Period(ordinal=cell, freq=about["freq"]))
        return str(pd.Interval(cell["left"], cell["right"], about["closed"]))

    return TextColumn(
        *labels.factorise([None if v is None else written(v) for v in stored.to_pylist()])
    )


def _coded(array: Any) -> tuple[labels.Codes, list[Any]]:
    """A dictionary array's codes, where -1 is missing, and its levels as text."""
    if isinstance(array, pa.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    indices = numbers(array.indices)
    return np.where(indices.missing, -1, indices.values.astype(np.intp)), _texts(array.dictionary)


def _lists(array: Any) -> ListColumn:
    """Lists within lists are flattened row by row, if they are all of one length."""
    from pyarrow import compute

    sizes = numbers(compute.list_value_length(array))
    lengths = np.where(sizes.missing, 0, sizes.values).astype(np.intp)
    items = compute.list_flatten(array) if lengths.any() else pa.nulls(0)
    while hasattr(items.type, "value_field") and not items.null_count:
        inner = np.unique(numbers(compute.list_value_length(items)).values)
        if len(inner) != 1 or not inner[0] or pa.types.is_map(items.type):
            break
        items, lengths = compute.list_flatten(items), lengths * inner[0]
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
    whole = values[0] if len(values) == 1 else np.concatenate([np.empty(0, stored), *values])
    if letter == "f":
        missing |= ~np.isfinite(whole)
    return NumberColumn(whole, missing)
