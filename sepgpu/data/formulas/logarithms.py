"""Logarithms that keep their identities: log(ab) is exactly log(a) + log(b).

Rounding each logarithm by itself would break such sums by a last digit, and an exact proof would
then build on that digit. Here only the logarithms of primes are rounded, alike on every machine.
They satisfy no linear relation, so their sums satisfy just those that the true values do.
"""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from sepgpu.data.formulas.exact import Exact, Stored
from sepgpu.data.noise import DOUBLE
from sepgpu.data.numbers import LARGEST_EXACT_FLOAT

BITS = 46  # after the point, so that float64 holds any logarithm below 128 exactly
FINE_BITS = 192  # for a column with values so close that those would put them out of order
MOST_FACTORED = 1 << 50  # 15 digits. What is left beyond that, after 2s and 5s, counts as a prime.


class Logarithm(Exact):
    """A column that float64 holds exactly, as a rule, up to a positive factor."""

    @classmethod
    def of(cls, x: Exact) -> Logarithm:
        return cls(x.integers, x.unit, x.noise)

    def stored(self) -> Stored:
        if self.largest > LARGEST_EXACT_FLOAT:
            return super().stored()
        return Stored(np.ldexp(self.integers.astype(np.float64), -BITS), False, None, self.noise)


def natural(x: Exact) -> Logarithm:
    """Of positive numbers."""
    integers = x.integers.tolist()
    distinct = sorted(set(integers))
    for bits in (BITS, FINE_BITS):
        *values, top, bottom = _scaled([*distinct, *x.unit.as_integer_ratio()], bits)
        if all(lower < higher for lower, higher in pairwise(values)):
            break
    found = dict(zip(distinct, values, strict=True))
    scaled = np.array([found[k] for k in integers], object) + (top - bottom)
    return Logarithm(scaled, Fraction(1, 1 << bits), max(x.noise, DOUBLE))


def _scaled(integers: list[int], bits: int) -> list[int]:
    """The logarithms of positive integers, times 2**bits."""
    from flint import arb, ctx, fmpz

    @cache
    def of_prime(prime: int) -> int:
        return int((arb(prime).log() * (1 << bits) + 0.5).mid().floor().unique_fmpz() or 0)

    def of_integer(integer: int) -> int:
        twos, fives = (integer & -integer).bit_length() - 1, 0
        integer >>= twos
        while integer >= MOST_FACTORED and integer % 5 == 0:
            integer, fives = integer // 5, fives + 1
        factors = fmpz(integer).factor() if integer < MOST_FACTORED else [(integer, 1)]
        return sum(power * of_prime(int(p)) for p, power in [(2, twos), (5, fives), *factors])

    with ctx.workprec(bits + 64):
        return [of_integer(integer) for integer in integers]
