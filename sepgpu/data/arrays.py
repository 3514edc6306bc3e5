"""Arrays from any library, and their labels, as a data set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import classes, gaps, given_labels, labels, limits, sparse
from sepgpu.data.dataset import Dataset
from sepgpu.data.host import is_frame, is_hugging_face, on_host
from sepgpu.data.matrix import Matrix, chunks
from sepgpu.data.options import ReadingOptions
from sepgpu.data.readers import hugging_face
from sepgpu.data.tables import former, frames, roles
from sepgpu.data.wording import describe, numbered
from sepgpu.errors import InputError

ImageShape = tuple[int, ...] | None


def to_dataset(X: Any, y: Any = None, **options: Any) -> Dataset:
    """Read rows `X` with labels `y`, which may also name a column of `X`, or several.

    The options are those of `ReadingOptions`. A NumPy array of plain numbers is not copied.
    """
    return labelled(X, *separate(X, y, options))


def separate(X: Any, y: Any, keywords: Mapping[str, Any]) -> tuple[Any, ReadingOptions]:
    """The labels, or `None` where `y` names columns of `X`, and the options."""
    options = ReadingOptions.from_keywords(keywords, files=False)
    if not isinstance(y, str | int | np.integer) and not _lists_columns(X, y):
        return y, options
    return None, options.labelled_by(y)


def _lists_columns(X: Any, y: Any) -> bool:
    """Whether `y` is a list of a frame's column names, rather than a label for each row."""
    is_index = is_frame(y) and hasattr(y, "nlevels")  # as pandas gives a frame's columns
    if not (is_index or isinstance(y, list | tuple)) or not is_frame(X):
        return False
    if not len(y) or not all(isinstance(name, str) for name in y):
        return False
    table, names = frames.to_table(X), set(y)
    if len(y) != table.rows:
        return not names.isdisjoint(table.names)
    if len(names) == len(y) and names < set(table.names):
        raise InputError(
            "y names columns of X, and also has one entry for each row: give the columns to "
            "--label, or give the labels as a NumPy array"
        )
    return False


def one_class(rows: int) -> NDArray[np.str_]:
    """Labels for rows that came with none."""
    return np.full(rows, "all")


def labelled(
    X: Any,
    y: Any,
    options: ReadingOptions,
    names: Sequence[str] = (),
    fingerprint: str | None = None,
) -> Dataset:
    """Read `X` and `y`. Where `y` is `None`, the labels are a column of `X`.

    `names` are for the columns of a numeric array. `fingerprint` is that of a certificate: see
    `certified`.
    """
    if y is not None and options.label is not None:
        raise InputError("--label names a column, but the labels come separately here: omit it")
    if is_hugging_face(X):
        table, splits = hugging_face.to_arrow(X)
        return _as_table(table, y, options, fingerprint).with_splits(splits)
    if is_frame(X):
        return _as_table(X, y, options, fingerprint).with_row_names(_index(X))
    X, image_shape = _flatten(on_host(X, "X"))
    dense = isinstance(X, np.ndarray)
    if not dense and options.id is not None:
        raise InputError("--id does not apply to sparse rows: omit it")
    if not dense and (y is None or options.categorical or X.dtype.kind not in "biuf"):
        raise InputError("sparse X must hold real numbers, with the labels given separately")
    plain = X.dtype.kind in "biuf" and X.dtype.itemsize <= 8 and not hasattr(X, "mask")
    if y is None or options.categorical or options.id is not None or not plain:
        data = _as_table(X, y, options, fingerprint)
    else:
        data = _as_numbers(X, y, options, names)
    whole = image_shape and not (options.columns or options.drop)
    fits = whole and data.matrix.shape[1] == X.shape[1]
    return replace(data, image_shape=image_shape) if fits else data


def _index(frame: Any) -> NDArray[Any] | None:
    """A pandas index, unless it only counts the rows from 0."""
    if not hasattr(frame, "iloc"):
        return None
    index = frame.index
    if index.nlevels > 1:
        return np.array([" ".join(map(str, key)) for key in index], object)
    if index.dtype.kind not in "iu":
        return index.to_numpy(object)
    numbers = index.to_numpy()
    return None if np.array_equal(numbers, np.arange(len(numbers))) else numbers


def _as_table(X: Any, y: Any, options: ReadingOptions, fingerprint: str | None) -> Dataset:
    table = frames.to_table(X)
    limits.require_shape(table.rows, len(table.names), "X")
    given = None if y is None else given_labels.read(y, table.rows)
    return former.to_dataset(table, options, given, fingerprint)


def _as_numbers(X: Any, y: Any, options: ReadingOptions, names: Sequence[str]) -> Dataset:
    given = gaps.with_unknown_tags(given_labels.read(y, X.shape[0]), options)
    if options.columns or options.drop:
        names = names or numbered(X.shape[1])
        chosen = roles.features(names, options)
        X, names = X[:, chosen], [names[j] for j in chosen]
    rows, columns = _not_finite(X)
    incomplete = given.codes < 0
    incomplete[rows] = True
    kept, notices = None, list[str]()
    if incomplete.any():
        place = f"the label of row {incomplete.argmax()}"
        if len(rows):
            column = describe(names[columns[0]]) if names else f"column {columns[0]}"
            place = f"row {rows[0]}, {column}"
        kept, notices = gaps.complete_rows(incomplete, options, f"{place} is missing or infinite")
        X = X[kept]
    found = classes.encode(given, slice(None) if kept is None else kept, "y", labels.VOUCH_BY_TEXT)
    return Dataset(
        Matrix.from_array(X),
        found.codes,
        found.names,
        columns=tuple(names) or None,
        notices=(*notices, *found.notices),
        row_numbers=kept,
        reading=options.record(),
        tags=found.tags,
        unknown=found.unknown,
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
        return sparse.canonical(X.reshape(shape)), None
    if not X.dtype.isnative:
        X = X.astype(X.dtype.newbyteorder("="))
    return X.reshape(shape), X.shape[1:] if X.ndim in (3, 4) else None
