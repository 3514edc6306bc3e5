"""Typed tables: data frames of pandas, Polars and Arrow, and NumPy arrays."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from sepgpu.data import labels
from sepgpu.data.tables import columns
from sepgpu.data.tables.columns import Column, TextColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import numbered
from sepgpu.errors import InputError


def to_table(frame: Any) -> SourceTable:
    """A frame, a series, or a 2-D or structured array."""
    if isinstance(frame, np.ndarray):
        fields = frame.dtype.names
        if fields:
            return SourceTable(
                fields, len(frame), lambda j, _: columns.from_array(frame[fields[j]])
            )
        names = numbered(frame.shape[1])
        return SourceTable(names, len(frame), lambda j, _: columns.from_array(frame[:, j]))
    if hasattr(frame, "to_frame"):
        frame = frame.to_frame()
    elif hasattr(frame, "isna") and frame.ndim == 1:  # an extension array, so pandas is loaded
        frame = import_module("pandas").Series(frame).to_frame()
    if hasattr(frame, "iloc") and hasattr(frame, "to_numpy"):
        series = [column for _, column in frame.items()]
        names = [str(name) for name in frame.columns]
        return SourceTable(names, len(frame), lambda j, as_text: _pandas(series[j], as_text))
    if hasattr(frame, "get_columns"):
        series = frame.get_columns()
        table = SourceTable(frame.columns, len(frame), lambda j, text: _polars(series[j], text))
        return table.without_index()
    if hasattr(frame, "column_names"):
        from sepgpu.data.tables import arrow_tables

        return arrow_tables.to_table(frame.schema, len(frame), frame.column)
    if hasattr(frame, "to_pylist"):
        return SourceTable(numbered(1), len(frame), lambda _, as_text: _arrow(frame, as_text))
    raise InputError(f"a {type(frame).__name__} is not held in memory: collect or compute it first")


def _arrow(array: Any, as_text: bool) -> Column:
    from sepgpu.data.tables import arrow

    return arrow.read(array, as_text)


def _pandas(series: Any, as_text: bool) -> Column:
    kind = series.dtype
    if isinstance(kind, np.dtype) and kind.kind not in "Mm":
        return columns.from_array(series.to_numpy(), as_text)
    if kind.name == "category":
        levels = [labels.as_text(level) for level in kind.categories]
        codes = series.cat.codes.to_numpy(np.intp)
        return TextColumn(codes, [], declared=True, ordered=bool(kind.ordered)).renamed(levels)
    if kind.name.startswith("Sparse"):
        return columns.from_array(series.to_numpy())
    if kind.name.startswith(("period", "interval")):
        return TextColumn(*labels.distinct(series.to_numpy(object)))

    import pyarrow as pa

    return _arrow(pa.array(series), as_text)


def _polars(series: Any, as_text: bool) -> Column:
    if str(series.dtype) in ("Int128", "UInt128", "Object"):  # Arrow has no such types
        return columns.from_array(np.fromiter(series.to_list(), object))
    column = _arrow(series.to_arrow(), as_text)
    if not isinstance(column, TextColumn) or not column.declared:
        return column
    if type(series.dtype).__name__ == "Enum":
        return replace(column, ordered=True)
    # The levels of a Categorical come as they were first met, which means nothing.
    order = sorted(range(len(column.levels)), key=column.levels.__getitem__)
    codes = np.append(np.argsort(order), -1)[column.codes]
    return TextColumn(codes, [column.levels[k] for k in order], declared=True)
