"""Centring, polynomials and splines, exactly. So a basis separates just what its span does."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from math import ceil, floor

import numpy as np

from sepgpu.data.formulas.exact import Exact

ONE = Exact.constant(1)
WEIGHT_BITS = 64


def mean(x: Exact) -> Exact:
    return x.total() / Exact.constant(len(x.integers))


def median(x: Exact) -> Exact:
    return Exact.constant(quantiles(x, [Fraction(1, 2)])[0])


def deviation(x: Exact) -> Exact:
    """The standard deviation, rounded: any positive scale gives the same verdicts."""
    variance = ((x - mean(x)) ** 2).total() / Exact.constant(max(len(x.integers) - 1, 1))
    return Exact.constant(Fraction(float(np.sqrt(variance.floats()[0])) or 1))


def orthogonal_polynomials(x: Exact, degree: int) -> list[Exact]:
    """R's `poly`, but for each column's length. `x` has more distinct values than `degree`.

    Exactly orthogonal columns need ever longer integers. Where those grow too long, the weights of
    the recurrence are rounded. Each column is still exactly a polynomial of its degree, so the
    span is the same.
    """
    try:
        return _by_recurrence(x, degree, lambda weight: weight)
    except OverflowError:
        return _by_recurrence(x, degree, _rounded)


def _by_recurrence(x: Exact, degree: int, kept: Callable[[Exact], Exact]) -> list[Exact]:
    """Stieltjes's procedure: x times the last column, less its parts along the last two."""
    basis = [x**0]
    for _ in range(degree):
        raised = following = x * basis[-1]
        for earlier in basis[-2:]:
            following -= earlier * kept((raised * earlier).total() / (earlier**2).total())
        divisor = np.gcd.reduce(following.integers)
        basis.append(Exact(following.integers // divisor, Fraction(1), x.noise))
    return [p / Exact.constant(p.largest) for p in basis[1:]]


def _rounded(weight: Exact) -> Exact:
    """A constant, to `WEIGHT_BITS` significant bits."""
    value = weight.integers[0] * weight.unit
    size = value.numerator.bit_length() - value.denominator.bit_length()
    step = Fraction(2) ** (size - WEIGHT_BITS)
    return Exact.constant(round(value / step) * step)


def quantiles(x: Exact, shares: Iterable[Fraction]) -> list[Fraction]:
    """As R's `quantile` interpolates them."""
    ordered, found = sorted(x.integers.tolist()), []
    for share in shares:
        place = share * (len(ordered) - 1)
        below, above = ordered[floor(place)], ordered[ceil(place)]
        found.append((below + (above - below) * (place % 1)) * x.unit)
    return found


def b_splines(x: Exact, inner: list[Fraction], degree: int) -> list[Exact]:
    """R's `bs`, by de Boor's recurrence. The `inner` knots lie within the range of `x`."""
    low, high = x.integers.min() * x.unit, x.integers.max() * x.unit
    knots = [low] * (degree + 1) + sorted(inner) + [high] * (degree + 1)
    past = [x - Exact.constant(knot) for knot in knots]
    reached = [(gap.signs() >= 0) & (knot < high) for gap, knot in zip(past, knots, strict=True)]
    basis = [
        Exact((reached[k] & ~reached[k + 1]).astype(int).tolist(), Fraction(1))
        for k in range(len(knots) - 1)
    ]
    for order in range(1, degree + 1):
        shares = [
            spline / Exact.constant(knots[k + order] - knots[k] or 1)
            for k, spline in enumerate(basis)
        ]
        basis = [
            past[k] * shares[k] - past[k + order + 1] * shares[k + 1] for k in range(len(basis) - 1)
        ]
    return basis[1:]
