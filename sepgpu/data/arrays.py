"""Arrays from any library, and their labels, as a data set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import gaps, labels, limits
from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Matrix, chunks
from sepgpu.data.options import ReadingOptions
from sepgpu.data.tables import roles
from sepgpu.data.wording import describe, numbered
from sepgpu.errors import InputError

ImageShape = tuple[int, ...] | None


def to_dataset(X: Any, y: Any = None, **options: Any) -> Dataset:
    """Read rows `X` with labels `y`, which may also name a column of `X`.

    The options are those of `ReadingOptions`. A NumPy array of plain numbers is not copied.
    """
    if isinstance(y, str | int | np.integer):
        y, options = None, {**options, "label": str(y)}
    chosen = ReadingOptions.from_keywords(options, files=False)
    return replace(labelled(X, y, chosen), reading=chosen.record())


def one_class(rows: int) -> NDArray[np.str_]:
    """Labels for rows that came with none."""
    return np.full(rows, "all")


def labelled(X: Any, y: Any, options: ReadingOptions, names: Sequence[str] = ()) -> Dataset:
    """Read `X` and `y`. Where `y` is `None`, the labels are a column of `X`.

    `names` are for the columns of a numeric array.
    """
    if y is not None and options.label is not None:
        raise InputError("--label names a column, but the labels come separately here: omit it")
    if _is_frame(X):
        return _as_table(X, y, options)
    X, image_shape = _flatten(_on_host(X, "X"))
    sparse = not isinstance(X, np.ndarray)
    if sparse and (y is None or options.categorical or X.dtype.kind not in "biuf"):
        raise InputError("sparse X must hold real numbers, with the labels given separately")
    plain = X.dtype.kind in "biuf" and X.dtype.itemsize <= 8 and not hasattr(X, "mask")
    if y is None or options.categorical or not plain:
        data = _as_table(X, y, options)
    else:
        data = _as_numbers(X, y, options, names)
    whole = image_shape and not (options.columns or options.drop)
    fits = whole and data.matrix.shape[1] == X.shape[1]
    return replace(data, image_shape=image_shape) if fits else data


def read_labels(y: Any, rows: int) -> tuple[labels.Codes, list[str], bool]:
    """Codes (-1 where missing), their levels, and whether the labels came as text."""
    if _is_frame(y):
        from sepgpu.data.tables import frames

        table = frames.to_table(y)
        if (table.rows, len(table.names)) != (rows, 1):
            raise _mismatch((table.rows, len(table.names)), rows)
        column = table.read(0, as_text=True)
        named = column.as_text()
        return named.codes, named.levels, named is column
    y = _on_host(y, "y")
    if not isinstance(y, np.ndarray) or y.shape not in ((rows,), (rows, 1)):
        raise _mismatch(y.shape, rows)
    codes, levels = labels.distinct(y.ravel())
    text = isinstance(y.flat[0], str | bytes)
    if not text and (infinite := [k for k, name in enumerate(levels) if name in ("inf", "-inf")]):
        codes[np.isin(codes, infinite)] = -1
    return codes, levels, text


def _mismatch(shape: tuple[int, ...], rows: int) -> InputError:
    hint = " (for one-hot labels, use argmax)" if shape[1:] > (1,) else ""
    return InputError(f"y has shape {shape}, and X has {rows:,} rows: give one label a row{hint}")


def _as_table(X: Any, y: Any, options: ReadingOptions) -> Dataset:
    from sepgpu.data.tables import design, frames

    table = frames.to_table(X)
    limits.require_shape(table.rows, len(table.names), "X")
    return design.to_dataset(table, options, None if y is None else read_labels(y, table.rows))


def _as_numbers(X: Any, y: Any, options: ReadingOptions, names: Sequence[str]) -> Dataset:
    codes, levels, text = read_labels(y, X.shape[0])
    if options.columns or options.drop:
        names = names or numbered(X.shape[1])
        chosen = roles.features(names, options)
        X, names = X[:, chosen], [names[j] for j in chosen]
    rows, columns = _not_finite(X)
    incomplete = codes < 0
    incomplete[rows] = True
    kept, notices = None, list[str]()
    if incomplete.any():
        place = f"the label of row {incomplete.argmax()}"
        if len(rows):
            column = describe(names[columns[0]]) if names else f"column {columns[0]}"
            place = f"row {rows[0]}, {column}"
        kept, notices = gaps.complete_rows(incomplete, options, f"{place} is missing or infinite")
        X, codes = X[kept], codes[kept]
    codes, classes = labels.encode(codes, levels, "y", labels.VOUCH_BY_TEXT, trusted=text)
    matrix = Matrix.from_array(X)
    return Dataset(
        matrix, codes, classes, columns=tuple(names) or None, notices=(*notices,), row_numbers=kept
    )


def _not_finite(X: Any) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows that hold a NaN or an infinity, and a column where each does."""
    none = np.zeros(0, np.intp)
    if X.dtype.kind != "f":
        return none, none
    if not isinstance(X, np.ndarray):
        entries = np.flatnonzero(~np.isfinite(X.data))
        return np.searchsorted(X.indptr, entries, "right") - 1, X.indices[entries]
    if all(np.isfinite(X[rows]).all() for rows in chunks(*X.shape)):
        return none, none
    finite = np.isfinite(X)
    rows = np.flatnonzero(~finite.all(axis=1))
    return rows, finite[rows].argmin(axis=1)


def _flatten(X: Any) -> tuple[Any, ImageShape]:
    if X.ndim == 0:
        raise InputError("X is not an array or a data frame: give one row of numbers a label")
    if X.dtype.names and X.ndim == 1:
        return X, None
    shape = X.shape[0], prod(X.shape[1:])
    limits.require_shape(*shape, "X")
    if not isinstance(X, np.ndarray):
        return X.reshape(shape).tocsr(), None
    if not X.dtype.isnative:
        X = X.astype(X.dtype.newbyteorder("="))
    return X.reshape(shape), X.shape[1:] if X.ndim in (3, 4) else None


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _is_frame(value: Any) -> bool:
    return any(_library(kind) in ("pandas", "polars", "pyarrow") for kind in type(value).__mro__)


def _on_host(value: Any, what: str) -> Any:
    """A NumPy array (masked only if something is) or a SciPy sparse one, with nothing rounded."""
    library = _library(type(value))
    if library in ("cupy", "cupyx"):
        value = value.get()
    elif library == "torch":
        value = value.detach().cpu()
    elif library == "tensorflow" and hasattr(value, "dense_shape"):
        from scipy.sparse import coo_array

        places, shape = tuple(np.asarray(value.indices).T), tuple(np.asarray(value.dense_shape))
        value = coo_array((np.asarray(value.values), places), shape)
    masked = isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False))
    if masked or hasattr(value, "tocsr"):
        return value
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        if isinstance(value, list | tuple):
            sizes = [len(row) if hasattr(row, "__len__") else 1 for row in value]
            uneven = [row for row, size in enumerate(sizes) if size != sizes[0]]
            if uneven:
                row = uneven[0]
                raise InputError(
                    f"row {row} of {what} has {sizes[row]} values, and row 0 has {sizes[0]}: "
                    "make the rows the same length"
                ) from None
        reason = " ".join(str(error).split())
        raise InputError(f"{what} is not a rectangular array: {reason}") from None
    if isinstance(value, list | tuple) and array.size:
        # NumPy rounds long integers that stand beside floats, and writes NaN beside text as text.
        kind = array.dtype.kind
        if kind in "US" or (kind == "f" and (np.abs(array) >= 1e15).any()):
            return np.array(value, object)
    if array.dtype.type.__module__ == "ml_dtypes":  # bfloat16 and the like, all exact in float32
        return array.astype(np.float32)
    return array
