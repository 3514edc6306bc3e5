"""Labels that come apart from the rows, as `y`."""

from dataclasses import replace
from typing import Any

import numpy as np

from sepgpu.data import labels, sparse
from sepgpu.data.host import is_frame, on_host, unpacked
from sepgpu.data.labels import RawLabels
from sepgpu.data.tables import columns, frames, tags
from sepgpu.data.tables.columns import CellError, Column, ListColumn
from sepgpu.data.tables.table import SourceTable
from sepgpu.data.wording import quote
from sepgpu.errors import InputError


def read(y: Any, rows: int) -> RawLabels:
    """One label a row, one list of tags a row, or a column of marks for each tag."""
    y = unpacked(y)
    try:
        if is_frame(y):
            return _from_table(frames.to_table(y), rows)
        if isinstance(y, dict) and y:
            return _from_table(_named_arrays(y, rows), rows)
        if _holds_lists(y):
            _require_rows((len(y),), rows)
            return _from_column(columns.from_objects(list(y), as_text=True))
        return _from_array(on_host(y, "y"), rows)
    except CellError as error:
        raise InputError(f"the label of row {error.index} {error.problem}") from None


def _named_arrays(y: dict[Any, Any], rows: int) -> SourceTable:
    """A dictionary of arrays, one for each tag, as a table."""
    names = list(map(str, y))
    arrays = [on_host(array, "y") for array in y.values()]
    for name, array in zip(names, arrays, strict=True):
        if not isinstance(array, np.ndarray) or array.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"the labels {quote(name)} have shape {array.shape}, and X has {rows:,} rows: "
                "give one value a row for each tag"
            )
    return SourceTable(names, rows, lambda j, _: columns.from_array(arrays[j].ravel()))


def _holds_lists(y: Any) -> bool:
    """Whether `y` is a list of collections, other than a column written as [[0], [1]]."""
    if not isinstance(y, list | tuple):
        return False
    types = set(map(type, y))
    if not any(issubclass(kind, columns.COLLECTIONS) for kind in types):
        return False
    if types <= {np.ndarray}:
        return any(cell.shape not in ((), (1,)) for cell in y)
    return not (types <= {list, tuple} and all(len(cell) == 1 for cell in y))


def _from_array(y: Any, rows: int) -> RawLabels:
    _require_rows(y.shape, rows)
    dense = isinstance(y, np.ndarray)
    if y.dtype.names and y.ndim == 1:
        return _from_table(frames.to_table(y), rows)
    if y.shape[1:] > (1,):
        if hasattr(y, "mask") and y.dtype.kind in "biuf":
            y = y.astype(np.float64).filled(np.nan)
        if y.dtype.kind == "O":  # numbers or truth values, with None among them
            places = list(map(str, range(y.shape[1])))
            return _from_table(replace(frames.to_table(y), names=places), rows)
        return tags.from_marks(y if dense else sparse.canonical(y))
    y = (y if dense else y.toarray()).ravel()
    text = isinstance(y[0], str | bytes)
    column = columns.from_array(y, as_text=True) if y.dtype.kind == "O" else None
    if isinstance(column, ListColumn):
        return tags.from_lists(column)
    codes, levels = labels.distinct(y)
    if not text:
        infinite = [k for k, name in enumerate(levels) if name in ("inf", "-inf")]
        codes[np.isin(codes, infinite)] = -1
    return RawLabels(codes, levels, text)


def _from_table(table: SourceTable, rows: int) -> RawLabels:
    _require_rows((table.rows, len(table.names)), rows)
    if len(table.names) == 1:
        return _from_column(table.column(0, True))
    return tags.from_columns(table, range(len(table.names)))


def _from_column(column: Column) -> RawLabels:
    if isinstance(column, ListColumn):
        return tags.from_lists(column)
    text = column.as_text()
    return RawLabels(text.codes, text.levels, trusted=text is column)


def _require_rows(shape: tuple[int, ...], rows: int) -> None:
    if shape[:1] != (rows,) or len(shape) > 2 or 0 in shape:
        raise InputError(f"y has shape {shape}, and X has {rows:,} rows: give one label a row")
