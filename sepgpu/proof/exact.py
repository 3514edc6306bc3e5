"""Exact arithmetic on rows of the data, and the constants of rigorous rounding bounds."""

from collections.abc import Sequence
from fractions import Fraction
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix
from sepgpu.data.numbers import as_integers

Floats = NDArray[np.float64]
Integers = NDArray[np.object_]  # of Python's own, or of fractions

ROUNDOFF = 2.0**-53
UNDERFLOW = 2.0**-1022  # bounds the error of any operation whose result is subnormal, or flushed
_BLOCK_ROWS = 1 << 14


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


def products(matrix: Matrix, rows: Index, plane: NDArray[Any]) -> tuple[Any, Fraction]:
    """Integers and a positive unit: w·x + b is exactly their product, on each of `rows`."""
    columns = np.flatnonzero(plane[:-1])
    if matrix.sparse:
        columns = np.intersect1d(columns, matrix.values[rows].indices)
    integers, units = matrix.exact(rows, columns)
    terms = [Fraction(w) * unit for w, unit in zip(plane[columns].tolist(), units, strict=True)]
    weights, unit = as_integers(np.array([*terms, Fraction(plane[-1:].tolist()[0])], object))
    return integers @ np.array(weights[:-1], object) + weights[-1], unit


def combination(matrix: Matrix, rows: Index, weights: Sequence[Any]) -> dict[int, Fraction]:
    """Σ weight·(x, 1) over `rows`, exactly: its non-zero entries by column, the bias at -1."""
    total: dict[int, Fraction] = {}
    exact = np.array(weights, object)
    # Whole weights are summed apart, so that they do not take on the others' denominators.
    plain = np.array([weight.denominator == 1 for weight in weights], bool)
    for kind in (np.flatnonzero(plain), np.flatnonzero(~plain)):
        for start in range(0, len(kind), _BLOCK_ROWS):
            part = kind[start : start + _BLOCK_ROWS]
            factors, common = as_integers(exact[part])
            columns = matrix.used_columns(rows[part])
            integers, units = matrix.exact(rows[part], columns)
            sums: list[Any] = [*(np.array(factors, object) @ integers), sum(factors)]
            units.append(Fraction(1))
            for j, value, unit in zip([*columns.tolist(), -1], sums, units, strict=True):
                total[j] = total.get(j, Fraction(0)) + value * unit * common
    return {j: value for j, value in total.items() if value}
