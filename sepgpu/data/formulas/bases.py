"""Centring, polynomials and splines, exactly. So a basis separates just what its span does."""

from fractions import Fraction
from math import floor

import numpy as np

from sepgpu.data.formulas.exact import Exact

ONE = Exact.constant(1)


def mean(x: Exact) -> Exact:
    return x.total() / Exact.constant(len(x.integers))


def deviation(x: Exact) -> Exact:
    """The standard deviation, rounded: any positive scale gives the same verdicts."""
    variance = ((x - mean(x)) ** 2).total() / Exact.constant(max(len(x.integers) - 1, 1))
    return Exact.constant(Fraction(float(np.sqrt(variance.floats()[0])) or 1))


def orthogonal_polynomials(x: Exact, degree: int) -> list[Exact]:
    """R's `poly`, but for each column's length. `x` has more distinct values than `degree`."""
    basis = [x**0]
    for _ in range(degree):
        raised = following = x * basis[-1]
        for earlier in basis[-2:]:
            following -= earlier * ((raised * earlier).total() / (earlier**2).total())
        divisor = np.gcd.reduce(following.integers)
        basis.append(Exact(following.integers // divisor, Fraction(1), x.digits))
    return [p / Exact.constant(p.largest) for p in basis[1:]]


def quantiles(x: Exact, count: int) -> list[Fraction]:
    """`count` evenly spaced quantiles between the ends, as R's `quantile` interpolates them."""
    ordered, found = sorted(x.integers.tolist()), []
    for k in range(1, count + 1):
        place = Fraction(k * (len(ordered) - 1), count + 1)
        below, above = ordered[floor(place)], ordered[floor(place) + 1]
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
