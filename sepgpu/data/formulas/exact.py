"""Columns of numbers whose sums and products are exact."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from math import gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import numbers
from sepgpu.data.matrix import Matrix

MOST_BITS = 10_000  # of an integer here
EXACT_QUOTIENT = 2**64  # a division by a column is rounded if it needs a larger denominator
TYPED_DIGITS = 6  # a column with no more significant digits holds no rounding
SINGLE_DIGITS, DOUBLE_DIGITS, ALL_DIGITS = 7, 17, 1000
WORKING_BITS = 128


class Stored(NamedTuple):
    """A column as a `Matrix` holds one. A computed one may show more than its sound `digits`."""

    floats: NDArray[np.float64]
    decimal: bool
    long: NDArray[Any] | None = None
    digits: int = ALL_DIGITS


class Exact:
    """Each value is one of `integers`, (n,) or for a constant (1,), times the positive `unit`.

    Beyond their first `digits`, the columns that they come from may hold only rounding.
    """

    def __init__(self, integers: Any, unit: Fraction, digits: int = ALL_DIGITS) -> None:
        self.integers, self.unit, self.digits = np.array(integers, object), unit, digits
        if max(self.largest, unit.numerator, unit.denominator).bit_length() > MOST_BITS:
            raise OverflowError

    @classmethod
    def constant(cls, value: Fraction | int) -> Exact:
        return cls([value.numerator], Fraction(1, value.denominator))

    @cached_property
    def largest(self) -> int:
        return int(np.abs(self.integers).max())

    def __neg__(self) -> Exact:
        return Exact(-self.integers, self.unit, self.digits)

    def __add__(self, other: Exact) -> Exact:
        ratio = self.unit / other.unit
        integers = self.integers * ratio.numerator + other.integers * ratio.denominator
        return Exact(integers, self.unit / ratio.numerator, min(self.digits, other.digits))

    def __sub__(self, other: Exact) -> Exact:
        return self + -other

    def __mul__(self, other: Exact) -> Exact:
        integers = self.integers * other.integers
        return Exact(integers, self.unit * other.unit, min(self.digits, other.digits))

    def __truediv__(self, other: Exact) -> Exact:
        """`other` has no 0."""
        unit, common = self.unit / other.unit, 1
        for divisor in set(other.integers.tolist()):
            if common > EXACT_QUOTIENT:
                tops, bottoms = self.integers * unit.numerator, other.integers * unit.denominator
                return Read((tops / bottoms).astype(np.float64))
            common = lcm(common, divisor)
        integers = self.integers * (common // other.integers)
        return Exact(integers, unit / common, min(self.digits, other.digits))

    def __pow__(self, exponent: int) -> Exact:
        largest = max(self.largest, self.unit.numerator, self.unit.denominator)
        if largest.bit_length() * exponent > MOST_BITS:
            raise OverflowError
        return Exact(self.integers**exponent, self.unit**exponent, self.digits)

    def total(self) -> Exact:
        """The sum, as a constant."""
        return Exact([self.integers.sum()], self.unit)

    def signs(self) -> NDArray[np.int8]:
        return (self.integers > 0).astype(np.int8) - (self.integers < 0)

    def floats(self) -> NDArray[np.float64]:
        """The nearest floats."""
        return (self.integers * self.unit.numerator / self.unit.denominator).astype(np.float64)

    def shown(self) -> NDArray[Any]:
        """The values, for naming levels."""
        return self.integers if self.unit == 1 else self.floats()

    def through(self, function: Callable[[Any], Any]) -> NDArray[np.float64]:
        """A function of FLINT's real numbers, rounded to floats alike on every machine."""
        from flint import arb, ctx, fmpq

        integers = self.integers.tolist()
        unit = fmpq(self.unit.numerator, self.unit.denominator)
        with ctx.workprec(WORKING_BITS):
            results = {k: float(function(arb(k * unit))) for k in set(integers)}
        return np.array([results[k] for k in integers])

    def stored(self) -> Stored:
        """A positive multiple of the column, which is all that separation depends on.

        Whole numbers tell the search for near separation that a column holds no rounding.
        """
        if self.digits == ALL_DIGITS:
            whole = self.integers // (gcd(*self.integers) or 1)
            if (largest := np.abs(whole).max()) < 10**numbers.DIGITS:
                return Stored(whole.astype(np.float64), True)
            if largest < 1e100:
                return Stored(whole.astype(np.float64), False, whole)
        floats = self.floats()
        if np.abs(floats[self.integers != 0]).min(initial=1) < np.finfo(np.float64).tiny:
            raise OverflowError
        return Stored(floats, False, self.integers * self.unit, self.digits)


def to_digits(floats: NDArray[np.float64], digits: Any) -> NDArray[np.float64]:
    """About the nearest numbers with so many significant digits."""
    with np.errstate(all="ignore"):
        step = 10 ** (np.floor(np.log10(np.abs(floats))) + 1 - digits)
        return np.where(step > 0, np.rint(floats / step) * step, floats)


def _sound_digits(floats: NDArray[np.float64]) -> int:
    """How many digits a column of fractions was saved with."""
    for digits in range(TYPED_DIGITS, numbers.DIGITS):
        if np.allclose(to_digits(floats, digits), floats, rtol=2e-15, atol=0):
            return digits if digits > TYPED_DIGITS else ALL_DIGITS
    with np.errstate(over="ignore"):
        return SINGLE_DIGITS if (floats.astype(np.float32) == floats).all() else DOUBLE_DIGITS


class Read(Exact):
    """Finite numbers as they were read. They are made integers only if arithmetic needs that."""

    def __init__(self, values: NDArray[Any]) -> None:
        matrix = Matrix.from_columns([values])
        decimal = bool(matrix.decimal[0]) or (values.dtype.kind != "f" and not matrix.long)
        self._values = values
        self._stored = Stored(matrix.values[:, 0].astype(np.float64), decimal, matrix.long.get(0))

    def __getattr__(self, name: str) -> Any:
        if name not in ("integers", "unit", "digits"):
            raise AttributeError(name)
        floats, decimal, long, _ = self._stored
        if long is not None:
            super().__init__(long.tolist(), Fraction(1))
        else:
            super().__init__(*numbers.as_integers(floats, decimal))
        self.digits = _sound_digits(floats) if self.unit.denominator > 1 else ALL_DIGITS
        return getattr(self, name)

    def signs(self) -> NDArray[np.int8]:
        return np.sign(self._stored.floats).astype(np.int8)

    def floats(self) -> NDArray[np.float64]:
        return self._stored.floats

    def shown(self) -> NDArray[Any]:
        return self._values

    def stored(self) -> Stored:
        return self._stored
