"""Exact linear algebra for rows that cancel, so that every valid plane is 0 on them."""

from fractions import Fraction
from math import gcd
from typing import Any

import numpy as np
from flint import fmpz_mat

from sepgpu.data.matrix import Index
from sepgpu.data.numbers import as_integers
from sepgpu.engine.separability import proposals
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.proof.core import exact_weights
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.kernels import rational
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.rational import Integers


class Projection:
    """The integer rows `signed`, as they look to the planes that are 0 on those at `tied`.

    `rows` has one column for each dimension left. A row that is 0 there is in the tied rows' span.
    """

    def __init__(self, signed: Integers, tied: Index) -> None:
        self.pivots = rational.independent_columns(signed[tied])
        self.basis = tied[rational.independent_columns(signed[tied][:, self.pivots].T)]
        self.pivot_columns = signed[:, self.pivots]
        self.free = np.setdiff1d(np.arange(signed.shape[1]), self.pivots)
        self.rows = signed[:, self.free]
        # Only the free columns that the tied rows touch are mixed with the pivots.
        self.mixed = np.flatnonzero(self.rows[self.basis].any(axis=0))
        if len(self.mixed):
            square: Any = rational.to_flint(self.pivot_columns[self.basis])
            tops, bottom = square.solve(
                rational.to_flint(self.rows[self.basis][:, self.mixed])
            ).numer_denom()
            self.tops, self.bottom = rational.from_flint(tops), int(bottom)
            block = self.rows[:, self.mixed] * self.bottom - rational.product(
                self.pivot_columns, self.tops
            )
            self.divisors = np.array([gcd(*column) or 1 for column in block.T], object)
            self.rows[:, self.mixed] = block // self.divisors

    def lift(self, weights: Integers) -> Integers:
        """Weights on the original columns that give the same signs."""
        lifted = np.zeros(len(self.pivots) + len(self.free), object)
        lifted[self.free] = weights
        if len(self.mixed):
            shares = [
                Fraction(w, k) for w, k in zip(weights[self.mixed], self.divisors, strict=True)
            ]
            integers, unit = as_integers(np.array(shares, object))
            lifted[self.free[self.mixed]] = np.array(shares, object) * self.bottom
            lifted[self.pivots] = -(self.tops @ np.array(integers, object)) * unit
        return whole(lifted)

    def cancel(self, weights: Integers) -> list[Fraction]:
        """Weights on `basis` that cancel a weighted sum of the rows, if that lies in their span."""
        odd = np.flatnonzero((weights != 0) & (weights != 1))
        integers, unit = as_integers(weights[odd])
        total = self.pivot_columns[weights == 1].sum(axis=0) * unit.denominator
        total = total + np.array(integers, object) @ self.pivot_columns[odd]
        square = rational.to_flint(self.pivot_columns[self.basis].T)
        solved = square.solve(fmpz_mat(len(total), 1, total.tolist())).entries()
        return [-Fraction(int(x.p), int(x.q)) * unit for x in solved]


def decide(signed: Integers, backend: Backend, clock: Clock) -> tuple[Any, Any]:
    """(weights, None) if some are positive on all the non-zero rows; else (core, its weights)."""
    floats, exponents = rational.to_floats(signed)
    for kind, found in proposals.in_floats(floats, backend, clock):
        found = rational.from_floats(found[:, None], exponents)[:, 0] if kind == "plane" else found
        if answer := _confirm(signed, kind, found):
            return answer
    attempts = (_confirm(signed, *found) for found in proposals.in_integers(signed, backend, clock))
    return next(filter(None, attempts))


def _confirm(signed: Integers, kind: str, found: Any) -> tuple[Any, Any] | None:
    if kind == "plane":
        return (found, None) if (signed @ found > 0).all() else None
    weights = exact_weights(signed[found]) if len(found) > 1 else None
    return None if weights is None else (found, weights)
