"""Proving bounds on the widest margin: the Euclidean distance to the nearest row."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix
from sepgpu.engine.separability.proof import plane as planes
from sepgpu.engine.separability.proof.exact import combination, products, whole


def lower_bound(matrix: Matrix, rows: Index, signs: NDArray[Any], plane: NDArray[Any]) -> float:
    """The plane's own margin, rounded down; 0 if it does not separate."""
    plane = whole(plane)
    suspects = np.argmin(signs * planes.scores(matrix, rows, plane[None])[0], keepdims=True)
    while len(suspects):
        integers, unit = products(matrix, rows[suspects], plane)
        least = min(integers * signs[suspects].astype(object)) * unit
        if least <= 0:
            return 0.0
        nearer = []
        for sign in (1, -1):
            side, moved = np.flatnonzero(signs == sign), plane.copy()
            moved[-1] -= sign * least
            nearer.append(side[sign * planes.scores(matrix, rows[side], whole(moved)[None])[0] < 0])
        suspects = np.concatenate(nearer)
    return _root(least**2 / sum(plane[:-1] ** 2), up=False)


def upper_bound(matrix: Matrix, rows: Index, signs: NDArray[Any], weights: Sequence[Any]) -> float:
    """Half the distance between the two classes' weighted means of `rows`, rounded up."""
    exact, sides = np.array([Fraction(w) for w in weights], object), signs.tolist()
    totals = {sign: sum(exact[signs == sign]) for sign in (1, -1)}
    if any(weight < 0 for weight in exact) or not all(totals.values()):
        return math.inf
    signed = [weight * sign / totals[sign] for weight, sign in zip(exact, sides, strict=True)]
    squares = (value**2 for value in combination(matrix, rows, signed).values())
    return _root(sum(squares, Fraction(0)) / 4, up=True)


def _root(square: Fraction, up: bool) -> float:
    """A float on the stated side of the square root."""
    shift = max(0, 70 - (square.numerator.bit_length() - square.denominator.bit_length()) // 2)
    near = Fraction(math.isqrt((square.numerator << 2 * shift) // square.denominator), 1 << shift)
    root = float(min(near, Fraction(np.finfo(float).max)))
    while math.isfinite(root) and (
        Fraction(root) ** 2 < square if up else Fraction(root) ** 2 > square
    ):
        root = math.nextafter(root, math.inf if up else 0)
    return root
