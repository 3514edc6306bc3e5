"""Labelled rows, in the one form that everything above the readers works on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.fingerprint import fingerprint
from sepgpu.data.labels import as_text
from sepgpu.data.matrix import Matrix
from sepgpu.errors import InputError

COMBINED = "combined"  # the split that is all the others, one after another


def split_ranges(sizes: Mapping[str, int]) -> dict[str, range]:
    """The rows of splits that follow one another."""
    splits, start = {}, 0
    for name, size in sizes.items():
        if size:
            splits[name] = range(start, start + size)
        start += size
    if len(splits) > 1:
        splits[COMBINED] = range(start)
    return splits


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows of numbers, each with a class.

    `classes` are the distinct labels as text, in sorted order (numbers by value), and `codes`,
    (n,), index them. `splits` maps a split's name to its rows. `image_shape` is (height, width)
    or (height, width, channels) where a row is a flattened image. `notices` say what the reader
    did that the user should know. Where the user had rows dropped, `row_numbers`, (n,), gives each
    kept row's number in the source; data with splits never has them. `row_names`, (n,), are the
    names that the source gives the kept rows.

    Where each row has a set of tags, each distinct set is a class, and `tags` maps a tag to the
    codes of the classes that hold it. `unknown` maps a tag that is known for only some rows to the
    codes of the classes for which it is not.
    """

    matrix: Matrix
    codes: NDArray[np.intp]
    classes: tuple[str, ...]
    name: str = "data"
    columns: tuple[str, ...] | None = None
    splits: Mapping[str, range] = field(default_factory=dict)
    image_shape: tuple[int, ...] | None = None
    notices: tuple[str, ...] = ()
    row_numbers: NDArray[np.intp] | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options that it was read with
    row_names: NDArray[Any] | None = None
    tags: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    unknown: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    origin: Path | None = None  # the file that it was read from
    split_name: str | None = None  # the split of another data set that these rows are

    @property
    def X(self) -> Any:
        """The numbers, (n, d). Integers too long for float64 come as Python integers."""
        if not self.matrix.long:
            return self.matrix.values
        values = self.matrix.dense().astype(object)
        for j, column in self.matrix.long.items():
            values[:, j] = column.tolist()
        return values

    @property
    def y(self) -> NDArray[np.str_]:
        """The labels as text, (n,)."""
        return np.array(self.classes)[self.codes]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the numbers and the labels, by which a certificate names its data."""
        return fingerprint(self.matrix, self.codes, self.classes, self.tags, self.unknown)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The number of rows in each class."""
        return np.bincount(self.codes, minlength=len(self.classes))

    @cached_property
    def tag_counts(self) -> list[int]:
        """The number of rows that carry each tag."""
        return [int(self.counts[list(codes)].sum()) for codes in self.tags.values()]

    @cached_property
    def known_counts(self) -> list[int]:
        """The number of rows on which each tag is known."""
        unknown = (list(self.unknown.get(tag, ())) for tag in self.tags)
        return [len(self.codes) - int(self.counts[codes].sum()) for codes in unknown]

    @cached_property
    def by_class(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows sorted by class, and where each class starts among them, then their count."""
        narrow = self.codes.astype(np.min_scalar_type(len(self.classes)))  # sorts by radix
        return np.argsort(narrow, kind="stable"), np.append(0, np.cumsum(self.counts))

    def rows_of(self, code: int) -> NDArray[np.intp]:
        """The rows of the class that has this index in `classes`."""
        order, starts = self.by_class
        return order[starts[code] : starts[code + 1]]

    def source_rows(self, rows: NDArray[np.intp]) -> list[int]:
        """Rows by the numbers that they have in the source."""
        return (rows if self.row_numbers is None else self.row_numbers[rows]).tolist()

    def names_of(self, rows: Sequence[int] | NDArray[np.intp]) -> list[str] | None:
        """The names of some of these rows, or `None` where rows have no names.

        Failing any other name, a row of several splits is known by its place, such as "test 12".
        """
        if self.row_names is not None:
            names = self.row_names[np.asarray(rows, np.intp)].tolist()
            return [as_text(name) or "" for name in names]
        if COMBINED not in self.splits:
            return None
        splits = [(self.split_of(row), row) for row in map(int, rows)]
        return [f"{split} {row - self.splits[split].start}" for split, row in splits]

    def split_of(self, row: int) -> str:
        """The split that holds a row of data with splits."""
        return next(name for name, rows in self.splits.items() if name != COMBINED and row in rows)

    def with_row_names(self, names: NDArray[Any] | None) -> Dataset:
        """The data with these names for all the source's rows, unless it has names already."""
        if names is None or self.row_names is not None:
            return self
        return replace(
            self, row_names=names if self.row_numbers is None else names[self.row_numbers]
        )

    def with_splits(self, splits: Mapping[str, range]) -> Dataset:
        """The data with these splits of the source's rows."""
        if splits and self.row_numbers is not None:
            raise InputError("--drop-missing would renumber its splits: save the rows as X and y")
        return replace(self, splits=splits)

    def column_name(self, column: int) -> str:
        """A column's name, or "column 3" where the columns have none."""
        return self.columns[column] if self.columns else f"column {column}"

    def split(self, name: str | None) -> Dataset:
        """One split's rows, or all rows for `None`. Classes and readings stay the whole's."""
        if name is not None and name not in self.splits:
            known = f"choose from {', '.join(self.splits)}" if self.splits else "it has no splits"
            raise InputError(f"{self.name} has no split {name!r}: {known}")
        if name is None or len(self.splits[name]) == len(self.codes):
            return self
        if name not in self._parts:
            rows = slice(self.splits[name].start, self.splits[name].stop)
            matrix, codes = self.matrix.take(rows), self.codes[rows]
            names = None if self.row_names is None else self.row_names[rows]
            part = replace(
                self, matrix=matrix, codes=codes, row_names=names, splits={}, split_name=name
            )
            self._parts.setdefault(name, part)
        return self._parts[name]

    @cached_property
    def _parts(self) -> dict[str, Dataset]:
        return {}

    def __iter__(self) -> Iterator[Any]:
        """Unpacks as `X, y`."""
        return iter((self.X, self.y))

    def __repr__(self) -> str:
        rows, columns = self.matrix.shape
        return f"<Dataset {self.name}: {rows} rows, {columns} columns, {len(self.classes)} classes>"
