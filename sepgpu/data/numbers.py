"""What a stored number means.

Integers are exact. A float64 column whose every value prints in at most 15 significant digits
means those decimals. Any other float column means its binary values.
"""

import secrets
from decimal import Decimal
from fractions import Fraction
from functools import cache
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

DIGITS = 15
LARGEST_EXACT_FLOAT = 2**53
UNDERFLOW = "is not 0, but too small for float64: use a smaller unit for the column, or write 0"
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])  # all exact in float64


def underflows(value: int | float | Decimal | Fraction) -> bool:
    """Whether a number that is not 0 would be read as 0."""
    return value != 0 and float(value) == 0


def parse(written: str) -> float | Decimal:
    """A numeral's nearest float or, where that is wrongly 0, a value that `underflows`."""
    near = float(written)
    digits = written.lower().partition("e")[0]
    return Decimal("1e-999") if near == 0 and digits.strip("+-0.") else near


def prints_short(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each value's shortest `repr` has at most 15 significant digits."""
    size = np.abs(values)
    with np.errstate(divide="ignore"):
        places = DIGITS - 1 - np.floor(np.log10(np.where(size == 0, 1, size)))
    power = _POWERS_OF_TEN[np.clip(places, 0, 22).astype(np.intp)]
    with np.errstate(over="ignore"):
        digits = np.rint(size * power)
    # Both operands are exact, so the quotient is the float that the decimal would parse to.
    short = digits / power == size
    # log10 may round across a power of ten, which shows as 14 or 16 digits.
    unsure = (places < 0) | (places > 22) | (digits >= 1e15) | (~short & (digits <= 1e14))
    short[unsure] = [float(f"{value:.{DIGITS}g}") == value for value in size[unsure].tolist()]
    return short


def small_and_whole(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values are integers that mean the same as decimals and as binary floats."""
    small = (values < 10.0**DIGITS) & (values > -(10.0**DIGITS))
    return small & (values == np.rint(values)) if values.dtype.kind == "f" else small


def as_integers(column: NDArray[Any], decimal: bool = False) -> tuple[Any, Fraction]:
    """Python integers `k` and a positive `unit` such that the column means exactly `k * unit`."""
    if column.dtype.kind in "iu":
        return column.tolist(), Fraction(1)
    if column.dtype.kind == "f" and not decimal:
        fractions, exponents = np.frexp(column.astype(np.float64))
        digits = np.ldexp(fractions, 53).astype(np.int64)
        spare = np.maximum(np.frexp(digits & -digits)[1] - 1, 0)  # trailing zero bits
        exponents = (exponents + spare - 53)[digits != 0]
        least = int(exponents.min()) if len(exponents) else 0
        shifts = np.zeros(len(column), np.int64)
        shifts[digits != 0] = exponents - least
        return (digits >> spare).astype(object) << shifts.astype(object), Fraction(2) ** least
    if decimal and (places := _places(column)) is not None:
        digits = np.rint(column * _POWERS_OF_TEN[places]).astype(np.int64)
        return digits.tolist(), Fraction(1, 10**places)
    if column.dtype == object and set(map(type, column)) <= {int}:
        return column.tolist(), Fraction(1)
    ratios = [(Decimal(repr(v)) if decimal else v).as_integer_ratio() for v in column.tolist()]
    common = lcm(*{denominator for _, denominator in ratios})
    return [top * (common // bottom) for top, bottom in ratios], Fraction(1, common)


@cache
def random_prime() -> int:
    """A 62-bit prime. Whatever the data, a rank modulo it is all but certainly the true one."""
    from flint import fmpz

    candidates = iter(lambda: secrets.randbits(61) | 1 << 61 | 1, None)
    return next(candidate for candidate in candidates if fmpz(candidate).is_prime())


def last_place(column: NDArray[np.float64]) -> float:
    """The finest decimal place that a column of short decimals uses: 0.01 for (1.5, 0.25)."""
    if (places := _places(column)) is not None:
        return 10.0**-places
    exponents = (Decimal(repr(v)).normalize().as_tuple().exponent for v in column.tolist() if v)
    return 10.0 ** min(map(int, exponents))


def _places(column: NDArray[np.float64]) -> int | None:
    """The fewest decimal places that show every value, if 15 digits then hold them all."""
    largest = float(np.abs(column).max(initial=0))
    for places, power in enumerate(_POWERS_OF_TEN.tolist()):
        if largest * power >= 1e15:
            break
        if all((np.rint(part * power) / power == part).all() for part in (column[:8], column)):
            return places
    return None
