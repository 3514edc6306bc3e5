"""Columns of numbers whose sums and products are exact."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from math import gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import noise as noises
from sepgpu.data import numbers
from sepgpu.data.matrix import Matrix

MOST_BITS = 10_000  # of an integer here
EXACT_QUOTIENT = 2**64  # a division by a column is rounded if it needs a larger denominator
WORKING_BITS = 128


class Stored(NamedTuple):
    """A column as a `Matrix` holds one. A computed one has the `noise` of its sources."""

    floats: NDArray[np.float64]
    decimal: bool
    long: NDArray[Any] | None = None
    noise: float = 0.0


class Exact:
    """Each value is one of `integers`, (n,) or for a constant (1,), times the positive `unit`.

    `noise` is the rounding that they inherit from computed columns, relative to their mean size.
    """

    def __init__(self, integers: Any, unit: Fraction, noise: float = 0.0) -> None:
        self.integers, self.unit, self.noise = np.array(integers, object), unit, noise
        if max(self.largest, unit.numerator, unit.denominator).bit_length() > MOST_BITS:
            raise OverflowError

    @classmethod
    def constant(cls, value: Fraction | int) -> Exact:
        return cls([value.numerator], Fraction(1, value.denominator))

    @cached_property
    def largest(self) -> int:
        return int(np.abs(self.integers).max())

    def mean_size(self) -> Fraction:
        return Fraction(int(np.abs(self.integers).sum()), len(self.integers)) * self.unit

    def __neg__(self) -> Exact:
        return Exact(-self.integers, self.unit, self.noise)

    def __add__(self, other: Exact) -> Exact:
        ratio = self.unit / other.unit
        integers = self.integers * ratio.numerator + other.integers * ratio.denominator
        total = Exact(integers, self.unit / ratio.numerator)
        if noisy := [part for part in (self, other) if part.noise]:
            # What cancels leaves its noise behind.
            moved = sum(Fraction(part.noise) * part.mean_size() for part in noisy)
            total.noise = max(float(min(moved / (total.mean_size() or 1), 1)), noises.DOUBLE)
        return total

    def __sub__(self, other: Exact) -> Exact:
        return self + -other

    def __mul__(self, other: Exact) -> Exact:
        integers = self.integers * other.integers
        return Exact(integers, self.unit * other.unit, max(self.noise, other.noise))

    def __truediv__(self, other: Exact) -> Exact:
        """`other` has no 0."""
        unit, common = self.unit / other.unit, 1
        for divisor in set(other.integers.tolist()):
            if common > EXACT_QUOTIENT:
                tops, bottoms = self.integers * unit.numerator, other.integers * unit.denominator
                return Read((tops / bottoms).astype(np.float64), max(self.noise, other.noise))
            common = lcm(common, divisor)
        integers = self.integers * (common // other.integers)
        return Exact(integers, unit / common, max(self.noise, other.noise))

    def __pow__(self, exponent: int) -> Exact:
        largest = max(self.largest, self.unit.numerator, self.unit.denominator)
        if largest.bit_length() * exponent > MOST_BITS:
            raise OverflowError
        return Exact(self.integers**exponent, self.unit**exponent, self.noise)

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
        if not self.noise:
            whole = self.integers // (gcd(*self.integers) or 1)
            if (largest := np.abs(whole).max()) < 10**numbers.DIGITS:
                return Stored(whole.astype(np.float64), True)
            if largest < 1e100:
                return Stored(whole.astype(np.float64), False, whole)
        floats = self.floats()
        if np.abs(floats[self.integers != 0]).min(initial=1) < np.finfo(np.float64).tiny:
            raise OverflowError
        return Stored(floats, False, self.integers * self.unit, self.noise)


def _own_noise(floats: NDArray[np.float64]) -> float:
    """That of a column of fractions. How a model is stored depends on whether it is 0."""
    with np.errstate(all="ignore"):
        step = 10 ** (np.floor(np.log10(np.abs(floats))) + 1 - noises.TYPED_DIGITS)
        typed = np.where(step > 0, np.rint(floats / step) * step, floats)
    if np.allclose(typed, floats, rtol=2e-15, atol=0):
        return 0.0
    return float(np.clip(noises.of(floats[:, None])[0][0], noises.DOUBLE, noises.SINGLE))


class Read(Exact):
    """Finite numbers as they were read. They are made integers only if arithmetic needs that."""

    def __init__(self, values: NDArray[Any], inherited: float = 0.0) -> None:
        matrix = Matrix.from_columns([values])
        decimal = bool(matrix.decimal[0]) or (values.dtype.kind != "f" and not matrix.long)
        self._values = values
        floats = matrix.values[:, 0].astype(np.float64)
        self._stored = Stored(floats, decimal, matrix.long.get(0), inherited)

    def __getattr__(self, name: str) -> Any:
        if name not in ("integers", "unit", "noise"):
            raise AttributeError(name)
        floats, decimal, long, inherited = self._stored
        if long is not None:
            super().__init__(long.tolist(), Fraction(1))
        else:
            super().__init__(*numbers.as_integers(floats, decimal))
        own = _own_noise(floats) if self.unit.denominator > 1 else 0.0
        self.noise = own and max(own, inherited)
        return getattr(self, name)

    def signs(self) -> NDArray[np.int8]:
        return np.sign(self._stored.floats).astype(np.int8)

    def floats(self) -> NDArray[np.float64]:
        return self._stored.floats

    def shown(self) -> NDArray[Any]:
        return self._values

    def stored(self) -> Stored:
        return self._stored
