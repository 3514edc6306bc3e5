"""A table of numbers, stored compactly, that can give any of its entries exactly."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import noise, numbers, sparse, subnormals

Index = NDArray[np.intp]
CHUNK_ENTRIES = 1 << 17  # a float64 chunk of this size stays in a core's cache
SAMPLED_ROWS = 2048  # that give a first guess at each column's last decimal place


def chunks(rows: int, columns: int) -> Iterator[slice]:
    """Slices that cut `rows` rows into cache-sized pieces."""
    step = max(1, CHUNK_ENTRIES // max(columns, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Finite numbers, one row an observation.

    `values`, (n, d), is a NumPy array or a SciPy CSR array. Each entry is the number itself or
    its nearest float64. Two kinds of column differ from what is stored: those flagged in
    `decimal`, (d,), mean the decimals that they print as, and those in `long` hold, exactly,
    numbers that float64 would round.
    """

    values: Any
    decimal: NDArray[np.bool_]
    long: Mapping[int, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def from_array(cls, values: Any) -> Matrix:
        """Read a finite 2-D NumPy or SciPy sparse array of booleans, integers or floats."""
        dense = isinstance(values, np.ndarray)
        double = values.dtype == np.float64
        if dense:
            values = subnormals.made_safe(values)
        else:
            values = sparse.canonical(values)
            values.data = subnormals.made_safe(values.data)
            values.eliminate_zeros()
        if values.dtype.kind == "b":
            values = values.astype(np.uint8)
        elif values.dtype == np.float16:
            values = values.astype(np.float32)
        decimal, long = np.zeros(values.shape[1], bool), {}
        if double:
            decimal = _decimal_columns(values)
        elif values.dtype.kind in "iu" and values.dtype.itemsize == 8:
            ends = [end if dense else end.toarray() for end in (values.min(0), values.max(0))]
            for j in np.flatnonzero(_too_long(*ends)).tolist():
                long[j] = values[:, j] if dense else values[:, [j]].toarray().ravel()
            if long:
                values = values.astype(np.float64)
        return cls(values, decimal, long)

    @classmethod
    def from_columns(cls, columns: Sequence[NDArray[Any]]) -> Matrix:
        """Read finite columns, each by its own type. An object column holds Python integers."""
        decimal = np.array([column.dtype == np.float64 for column in columns])
        columns = [subnormals.made_safe(column) for column in columns]
        long = {
            j: column
            for j, column in enumerate(columns)
            if column.dtype.kind in "iuO" and _too_long(int(column.min()), int(column.max()))
        }
        types = [np.float64 if c.dtype.kind == "O" else c.dtype for c in columns]
        common = np.float64 if long else np.result_type(np.uint8, *set(types))
        values = np.empty((len(columns[0]), len(columns)), common)
        for rows in chunks(len(values), min(len(columns), 64)):
            values[rows] = np.array([column[rows] for column in columns], common).T
        if decimal.any():
            decimal &= _decimal_columns(values)
        return cls(values.astype(np.float32) if common == np.float16 else values, decimal, long)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def extremes(self) -> NDArray[np.float64]:
        """Each column's least and greatest stored value, (2, d)."""
        n, d = self.shape
        if self.sparse:
            stored, columns = self.values.data.astype(np.float64, copy=False), self.values.indices
            has_zero = np.bincount(columns, minlength=d) < n
            limits = np.where(has_zero, 0, [[np.inf], [-np.inf]])
            np.minimum.at(limits[0], columns, stored)
            np.maximum.at(limits[1], columns, stored)
            return limits
        # NumPy reduces long rows much faster than short ones, so fold several rows into one.
        fold = max(1, min(n, 1024 // d)) if self.values.flags.c_contiguous else 1
        whole = n - n % fold
        folded = self.values[:whole].reshape(-1, fold * d)
        ends = [end.reshape(fold, d) for end in (folded.min(axis=0), folded.max(axis=0))]
        candidates = np.vstack([*ends, self.values[whole:]])
        return np.array([candidates.min(axis=0), candidates.max(axis=0)], np.float64)

    @cached_property
    def magnitudes(self) -> NDArray[np.float64]:
        """Each column's greatest absolute value, (d,)."""
        return np.abs(self.extremes).max(axis=0)

    @cached_property
    def noise(self) -> NDArray[np.float64]:
        """What a computation may have left in each column, (2, d): relatively, and absolutely."""
        relative, typical = noise.of(self.values)
        return np.array([relative, relative * typical])

    def rounding(self, sizes: NDArray[Any], columns: Index | slice = slice(None)) -> NDArray[Any]:
        """How far rounding may have moved values of these sizes, (..., columns).

        That is half the last decimal place, or half a float's spacing. Whole numbers are exact.
        """
        absolute, relative = self._precision[:, columns]
        return absolute + relative * sizes

    @cached_property
    def _precision(self) -> NDArray[np.float64]:
        precision = np.zeros((2, self.shape[1]))
        if self.values.dtype.kind != "f":
            return precision
        fractional = _any_in_column(self.values, lambda values, _: values != np.rint(values))
        binary = fractional & ~self.decimal
        precision[1] = 2.0**-24 * binary
        if self.values.dtype != np.float32:
            with np.errstate(over="ignore"):
                double = _any_in_column(self.values, lambda v, _: v != v.astype(np.float32), binary)
            precision[1, double] = 2.0**-53
        if (decimal := fractional & self.decimal).any():
            precision[0] = _last_places(self.values, decimal) / 2 * decimal
        return precision

    def take(self, rows: slice | Index) -> Matrix:
        """Some rows. Each column keeps the reading that it has in the whole."""
        return Matrix(self.values[rows], self.decimal, {j: c[rows] for j, c in self.long.items()})

    def select(self, columns: Index) -> Matrix:
        """Some columns."""
        long = {k: self.long[j] for k, j in enumerate(columns.tolist()) if j in self.long}
        return Matrix(self.values[:, columns], self.decimal[columns], long)

    def dense(self, rows: slice | Index = slice(None)) -> NDArray[Any]:
        """The stored values of some rows, as a NumPy array."""
        return self.values[rows].toarray() if self.sparse else self.values[rows]

    def used_columns(self, rows: Index) -> Index:
        """The columns that are not all zero on `rows`."""
        return _used(self.values[rows])

    def touched(self, rows: Index) -> tuple[Index, NDArray[Any]]:
        """The columns that `rows` use, and the stored values there, dense."""
        block = self.values[rows]
        columns = _used(block)
        if self.sparse:
            return columns, block[:, columns].toarray()
        return columns, block if len(columns) == self.shape[1] else block.take(columns, axis=1)

    def exact(self, rows: Index, columns: Index) -> tuple[NDArray[np.object_], list[Fraction]]:
        """Python integers `k`, (rows, columns), and `units`: entry i, j is `k[i, j] * units[j]`."""
        block = self.values[rows][:, columns]
        block = block.toarray() if self.sparse else block
        if block.dtype.kind != "f":
            return block.astype(object), [Fraction(1)] * len(columns)
        subnormals.require_kept(block)
        integers, units = np.empty(block.shape, object), []
        for k, j in enumerate(columns.tolist()):
            column = self.long[j][rows] if j in self.long else block[:, k]
            integers[:, k], unit = numbers.as_integers(column, bool(self.decimal[j]))
            units.append(unit)
        return integers, units

    def exact_entries(
        self, rows: Index, columns: Index, stored: NDArray[Any]
    ) -> tuple[NDArray[np.object_], Fraction]:
        """Python integers `k` and a `unit`: the entry at `rows[i]`, `columns[i]` is `k[i] * unit`.

        `stored[i]` is its stored value. Nothing is made dense.
        """
        subnormals.require_kept(stored)
        small = numbers.small_and_whole(stored)
        decimal = ~small & self.decimal[columns]
        binary = ~small & ~decimal
        parts = []
        for j, column in self.long.items():
            own = columns == j
            parts.append((own, *numbers.as_integers(column[rows[own]])))
            small, decimal, binary = small & ~own, decimal & ~own, binary & ~own
        parts += [
            (small, stored[small].astype(np.int64), Fraction(1)),
            (decimal, *numbers.as_integers(stored[decimal], decimal=True)),
            (binary, *numbers.as_integers(stored[binary])),
        ]
        common = lcm(*(unit.denominator for _, _, unit in parts))
        integers = np.empty(len(stored), object)
        for own, digits, unit in parts:
            digits, factor = np.asarray(digits, object), int(unit * common)
            integers[own] = digits if factor == 1 else digits * factor
        return integers, Fraction(1, common)


def _used(block: Any) -> Index:
    if isinstance(block, np.ndarray):
        return np.flatnonzero(block.any(axis=0))
    used = np.zeros(block.shape[1], bool)
    used[block.indices] = True
    return np.flatnonzero(used)


def _too_long(low: Any, high: Any) -> Any:
    return (high > numbers.LARGEST_EXACT_FLOAT) | (low < -numbers.LARGEST_EXACT_FLOAT)


def _any_in_column(
    values: Any, test: Callable[[Any, Index], Any], among: NDArray[np.bool_] | None = None
) -> NDArray[np.bool_]:
    """Which columns, `among` some, hold a value that passes `test(values, their columns)`.

    A 0 must not pass it.
    """
    found = np.zeros(values.shape[1], bool)
    among = ~found if among is None else among
    if not isinstance(values, np.ndarray):
        for part in chunks(values.nnz, 1):
            columns = values.indices[part]
            found[columns[test(values.data[part], columns)]] = True
        return found & among
    # The first rows settle nearly every column of computed floats.
    for rows in (slice(0, 2), slice(2, 16), *chunks(*values.shape)):
        if not len(columns := np.flatnonzero(among & ~found)):
            break
        block = values[rows] if len(columns) == len(found) else values[rows].take(columns, axis=1)
        found[columns] = test(block, columns).any(axis=0)
    return found


def _decimal_columns(values: Any) -> NDArray[np.bool_]:
    def is_long(stored: NDArray[np.float64], _: Index) -> NDArray[np.bool_]:
        long = ~numbers.small_and_whole(stored)
        long[long] = ~numbers.prints_short(stored[long])
        return long

    return ~_any_in_column(values, is_long)


def _last_places(values: Any, among: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The finest decimal place that each of some columns of short decimals uses, and else 1.

    A sample of rows suggests it, and then all the rows are searched for a finer one.
    """

    def column(rows: Any, j: int) -> NDArray[np.float64]:
        dense = isinstance(rows, np.ndarray)
        return rows[:, j] if dense else rows.data[slice(*rows.indptr[j : j + 2])]

    def by_columns(rows: Any) -> Any:
        return rows if isinstance(rows, np.ndarray) else rows.tocsc()

    def is_finer(stored: NDArray[np.float64], columns: Index | int) -> NDArray[np.bool_]:
        rounded = stored * powers[columns]
        np.rint(rounded, out=rounded)
        rounded /= powers[columns]
        if (finer := rounded != stored).any():  # with over 15 digits, float64 cannot tell
            finer &= np.abs(stored) * powers[columns] < 1e15
        return finer

    places, stride = np.ones(len(among)), max(1, values.shape[0] // SAMPLED_ROWS)
    sample = by_columns(values[::stride])
    for j in np.flatnonzero(among).tolist():
        if (own := column(sample, j)).any():
            places[j] = min(numbers.last_place(own), 1)
    if stride > 1:
        with np.errstate(all="ignore"):
            powers = 10.0 ** np.rint(-np.log10(places))
            finer = np.flatnonzero(_any_in_column(values, is_finer, among)).tolist()
            every = by_columns(values) if finer else None
            for j in finer:
                own = column(every, j)
                places[j] = min(numbers.last_place(own[is_finer(own, j)]), places[j])
    return places
