"""How a formula's constants and columns meet, when they are stored with different precisions.

A column of binary floats holds the float nearest to 0.1, which is not the decimal 0.1. Exact
arithmetic would find them different, and so would separate rows that are tied.
"""

from __future__ import annotations

from enum import IntEnum
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import numbers
from sepgpu.data.formulas.exact import Exact, Read

_DIGITS_OF_A_SINGLE = 9  # are enough to print any float32


class Precision(IntEnum):
    """The coarser is the smaller. Integers and short decimals are `EXACT`."""

    HALF = 2
    SINGLE = 4
    DOUBLE = 8
    EXACT = 16

    @classmethod
    def of(cls, values: NDArray[Any]) -> Precision:
        """A column's. Stata's and SAS's readers widen a float32, which its values then show."""
        if values.dtype.kind != "f" or numbers.small_and_whole(values.astype(float)).all():
            return cls.EXACT
        if values.dtype != np.float64:
            return cls(values.dtype.itemsize)
        if (cls.SINGLE.rounded(values) == values).all():
            distinct = np.unique(values).tolist()
            if any(float(f"{value:.{_DIGITS_OF_A_SINGLE}g}") != value for value in distinct):
                return cls.SINGLE
        return cls.EXACT if numbers.prints_short(values).all() else cls.DOUBLE

    def rounded(self, floats: NDArray[Any]) -> NDArray[Any]:
        """The nearest floats of this precision."""
        with np.errstate(over="ignore"):
            return floats.astype(f"f{min(self, Precision.DOUBLE)}", copy=False)


def is_constant(x: Exact) -> bool:
    return len(x.floats() if isinstance(x, Read) else x.integers) == 1


def compared(a: Exact, b: Exact, precision: Precision) -> NDArray[np.int8]:
    """The signs of a − b, once both are rounded to `precision`."""
    if precision is Precision.EXACT:
        return (a - b).signs()
    first, second = precision.rounded(a.floats()), precision.rounded(b.floats())
    return (first > second).astype(np.int8) - (first < second)


def nearest(constant: Exact, x: Exact, among: NDArray[np.bool_]) -> Exact:
    """The value of `x`, on some rows, that is nearest to a constant; with no rows, the constant."""
    if not among.any():
        return constant
    written = constant.integers[0] * constant.unit
    values = [k * x.unit for k in sorted(set(x.integers[among].tolist()))]
    value = min(values, key=lambda value: abs(value - written))
    return constant if value == written else Exact.constant(value)


def shared_decimals(
    values: NDArray[Any], precision: Precision, others: NDArray[Any], theirs: Precision
) -> set[str]:
    """The fractions that two columns both hold, as they print."""
    coarser = min(precision, theirs)

    def printed(own: NDArray[Any], at: Precision, other: NDArray[Any]) -> set[str]:
        own = np.unique(at.rounded(own))
        met = np.isin(coarser.rounded(own), coarser.rounded(other)) & (own != np.rint(own))
        return {repr(float(str(value))) for value in own[met]}

    return printed(values, precision, others) & printed(others, theirs, values)


def with_decimals(x: Read, precision: Precision, decimals: set[str]) -> Exact:
    """The column, where each value that prints as one of the `decimals` means that decimal."""
    meant = sorted(map(Fraction, decimals))
    floats = precision.rounded(np.array(list(map(float, meant))))
    own = precision.rounded(x.floats())
    places = np.searchsorted(floats, own).clip(max=len(meant) - 1)
    met = floats[places] == own
    integers, unit = numbers.as_integers(np.array(meant, object))
    written = Exact(np.where(met, np.array(integers, object)[places], 0), unit)
    moves = written - x * Read(met.astype(np.intp))
    return x + moves if moves.signs().any() else x
