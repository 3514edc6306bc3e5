"""Bounds on a two-sided problem's widest margin: the Euclidean distance to the nearest row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from msgspec import Struct

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.proof import planes
from sepgpu.proof.claims.claim import Claim
from sepgpu.proof.exact import Integers, products, whole, whole_combination
from sepgpu.proof.lines import Lines
from sepgpu.proof.notation import Refused, read_numbers, read_rows, read_weights, written
from sepgpu.proof.problem import Problem


class Bounds(Struct, forbid_unknown_fields=True):
    lower: float
    upper: float
    w: list[str]
    b: str
    support_rows: list[int]
    weights: list[str]


@dataclass(frozen=True, eq=False)
class Widest(Claim):
    """`plane` has a margin of `lower` or more; `weights` on `rows` cap all margins at `upper`."""

    plane: Integers
    rows: Index
    weights: tuple[Any, ...]
    lower: float
    upper: float

    class Fields(Struct):
        max_margin: Bounds

    def __str__(self) -> str:
        return f"margin from {self.lower!r} to {self.upper!r}"

    def write(self, data: Dataset, problem: Problem) -> Fields:
        *w, b = written(self.plane)
        rows = data.source_rows(self.rows)
        return self.Fields(Bounds(self.lower, self.upper, w, b, rows, written(self.weights)))

    @classmethod
    def read(cls, fields: Fields, data: Dataset, problem: Problem) -> Widest:
        bounds, lines = fields.max_margin, Lines.of(data, problem)
        if problem.planes > 1 or problem.names(data).positive is None or problem.only_side(data):
            raise Refused("it has a margin, but its problem has no two sides")
        plane = whole(read_weights(bounds.w, bounds.b, data, problem))
        if planes.prove(lines, plane)[0] is None:
            raise Refused("the hyperplane of its margin does not separate the classes")
        rows = read_rows(bounds.support_rows, data)
        support = lines.only(np.searchsorted(lines.rows, rows) % len(lines))
        weights = tuple(read_numbers(bounds.weights))
        proved = (
            len(weights) == len(np.unique(rows)) == len(rows)
            and np.array_equal(support.rows, rows)
            and 0 <= bounds.lower <= lower_bound(lines, plane)
            and upper_bound(support, weights) <= bounds.upper < math.inf
        )
        if not proved:
            raise Refused("it does not prove its bounds on the margin")
        return cls(plane, rows, weights, bounds.lower, bounds.upper)


def lower_bound(lines: Lines, plane: Integers) -> float:
    """The plane's own margin, rounded down; 0 if it does not separate."""
    matrix, rows, signs = lines.matrix, lines.rows, lines.signs
    suspects = np.argmin(planes.margins(lines, plane), keepdims=True)
    while len(suspects):
        integers, unit = products(matrix, rows[suspects], plane)
        least = min(integers * signs[suspects].astype(object)) * unit
        if least <= 0:
            return 0.0
        nearer = []
        for sign in (1, -1):  # move the plane towards each side by the least margin so far
            side, moved = np.flatnonzero(signs == sign), plane * least.denominator
            moved[-1] -= sign * least.numerator
            nearer.append(side[planes.margins(lines.only(side), moved) < 0])
        suspects = np.concatenate(nearer)
    return _root(least**2 / (plane[:-1] @ plane[:-1]), up=False)


def upper_bound(support: Lines, weights: Sequence[Any]) -> float:
    """Half the distance between the two sides' weighted means of the `support`, rounded up."""
    if not len(weights):
        return math.inf
    exact = whole(np.array(weights, object))
    positive = support.signs == 1
    totals = exact[positive].sum(), exact[~positive].sum()
    if (exact <= 0).any() or not all(totals):
        return math.inf
    # Each side's weights are scaled to the same total, by multiplying, so that they stay whole.
    shares = np.where(positive, exact * totals[1], -exact * totals[0])
    difference, bottom = whole_combination(support.matrix, support.rows, shares.tolist())
    bottom *= 2 * totals[0] * totals[1]
    return _root(Fraction(difference @ difference, bottom**2), up=True)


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
