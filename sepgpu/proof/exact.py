"""Exact arithmetic on rows of the data, and the constants of rigorous rounding bounds."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix, chunks
from sepgpu.data.numbers import as_integers
from sepgpu.data.subnormals import require_kept

Floats = NDArray[np.float64]
Integers = NDArray[np.object_]  # of Python's own, or of fractions

ROUNDOFF = 2.0**-53
UNDERFLOW = 2.0**-1022  # bounds the error of any operation whose result is subnormal, or flushed


def gamma(terms: int) -> float:
    """Bounds the error of a float64 dot product, relative to the sum of its terms' sizes.

    It holds in any order of summation (Higham, Accuracy and Stability of Numerical Algorithms,
    §3.1), and leaves room for both factors being rounded copies of the true numbers.
    """
    return 1.01 * (terms + 8) * ROUNDOFF


def whole(numbers: NDArray[Any]) -> Integers:
    """The least integers that are a positive multiple of some floats or fractions."""
    integers = np.array(as_integers(numbers)[0], object)
    return integers // (gcd(*integers) or 1)


class Entries(NamedTuple):
    """A block's non-zero entries: each one's row and column there, and its multiple of `unit`."""

    rows: Index
    columns: Index
    integers: Integers
    unit: Fraction


def entries(matrix: Matrix, rows: Index, columns: Index | None = None) -> Entries:
    """Those of some rows, in some columns or in all."""
    block = matrix.values[rows] if columns is None else matrix.values[rows][:, columns]
    if matrix.sparse:
        down, across = np.repeat(np.arange(len(rows)), np.diff(block.indptr)), block.indices
        stored = block.data
    else:
        require_kept(block)
        down, across = np.nonzero(block)
        stored = block[down, across]
    own_columns = across if columns is None else columns[across]
    return Entries(down, across, *matrix.exact_entries(rows[down], own_columns, stored))


def sums(terms: Integers, places: Index, size: int) -> Integers:
    """The sum of the terms at each of `size` places."""
    total = np.zeros(size, object)
    np.add.at(total, places, terms)
    return total


def _parts(matrix: Matrix, count: int) -> Iterator[slice]:
    """Runs of `count` rows that hold about a million entries each."""
    each = matrix.values.nnz // matrix.shape[0] if matrix.sparse else matrix.shape[1]
    return chunks(count, each // 8)


def products(matrix: Matrix, rows: Index, plane: NDArray[Any]) -> tuple[Any, Fraction]:
    """Integers and a positive unit: w·x + b is exactly their product, on each of `rows`."""
    columns = np.flatnonzero(plane[:-1])
    integers, scale = as_integers(plane[np.append(columns, [-1])])
    weights, found = np.array(integers, object), entries(matrix, rows, columns)
    total = sums(found.integers * weights[found.columns], found.rows, len(rows))
    return total + weights[-1] * found.unit.denominator, scale * found.unit


def combination(matrix: Matrix, rows: Index, weights: Sequence[Any]) -> dict[int, Fraction]:
    """Σ weight·(x, 1) over `rows`, exactly: its non-zero entries by column, the bias at -1."""
    total, bottom = whole_combination(matrix, rows, weights)
    used, width = np.flatnonzero(total).tolist(), matrix.shape[1]
    return {j if j < width else -1: Fraction(total[j], bottom) for j in used}


def whole_combination(matrix: Matrix, rows: Index, weights: Sequence[Any]) -> tuple[Integers, int]:
    """The same sum as integers, (d + 1,), and their common denominator."""
    exact, width = np.array(weights, object), matrix.shape[1]
    total, bottom = np.zeros(width + 1, object), 1
    # Whole weights are summed apart, so that they do not take on the others' denominators.
    plain = np.array([weight.denominator == 1 for weight in weights], bool)
    for kind in (np.flatnonzero(plain), np.flatnonzero(~plain)):
        for part in _parts(matrix, len(kind)):
            integers, common = as_integers(exact[kind[part]])
            factors, found = np.array(integers, object), entries(matrix, rows[kind[part]])
            summed = sums(found.integers * factors[found.rows], found.columns, width + 1)
            summed[-1] = sum(integers) * found.unit.denominator
            own = common.denominator * found.unit.denominator  # both numerators are 1
            both = lcm(bottom, own)
            total, bottom = total * (both // bottom) + summed * (both // own), both
    return total, bottom
