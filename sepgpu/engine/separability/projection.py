"""Exact linear algebra for rows that cancel, so that every valid plane is 0 on them."""

from fractions import Fraction
from functools import cached_property
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz_mat
from numpy.typing import NDArray
from scipy.linalg import qr

from sepgpu.data.matrix import Index, chunks
from sepgpu.data.numbers import as_integers
from sepgpu.engine.separability import proposals
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.proof.core import exact_weights
from sepgpu.engine.separability.proof.exact import whole
from sepgpu.kernels import rational
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.rational import Integers

COSTLY = 2_000_000  # rows times mixed columns times rank, from which floats are tried first


class Beyond(NamedTuple):
    """What the rows `outside` a span allow, given that a plane must be 0 on the span.

    Either some `weights` on the free columns are right on all of them, or those at `core` (their
    positions among all rows) cancel, under `weights`, up to a row of the span. `projected` has the
    outside rows on the free columns, if they were worked out.
    """

    outside: NDArray[np.bool_]
    weights: Integers
    core: Index | None = None
    projected: Integers | None = None


class Projection:
    """The integer rows `signed`, as they look to the planes that are 0 on those at `tied`.

    Such a plane may have any weights on the `free` columns; they fix those on the `pivots`.
    """

    def __init__(self, signed: Integers, tied: Index) -> None:
        self.signed, self.pivots = signed, rational.independent_columns(signed[tied])
        self.basis = tied[rational.independent_columns(signed[tied][:, self.pivots].T)]
        self.free = np.setdiff1d(np.arange(signed.shape[1]), self.pivots)
        # Only the free columns that the tied rows touch are mixed with the pivots.
        self.mixed = np.flatnonzero(signed[self.basis][:, self.free].any(axis=0))
        self.units = np.ones(len(self.free), object)  # a free weight for each projected one

    @cached_property
    def _mixing(self) -> tuple[Any, int]:
        """The mixed columns in terms of the pivots on the tied rows, over one denominator."""
        rows = self.signed[self.basis]
        square: Any = rational.to_flint(rows[:, self.pivots])
        tops, bottom = square.solve(rational.to_flint(rows[:, self.free[self.mixed]])).numer_denom()
        return tops, int(bottom)

    def _project(self, positions: Index, clock: Clock) -> Integers:
        """Some rows on the free columns, the mixed ones times the denominator. 0 is the span."""
        rows = self.signed[positions][:, self.free]
        for part in chunks(len(rows) if len(self.mixed) else 0, 8 * len(self.mixed)):
            clock.check()
            tops, bottom = self._mixing
            taken = rational.to_flint(self.signed[positions[part]][:, self.pivots]) * tops
            rows[part, self.mixed] = rows[part, self.mixed] * bottom - rational.from_flint(taken)
        return rows

    def lift(self, weights: Integers) -> Integers:
        """Weights on all columns, from those that `beyond` gave."""
        lifted = np.zeros(self.signed.shape[1], object)
        lifted[self.free] = weights * self.units
        if len(self.mixed):
            (tops, bottom), (integers, unit) = (
                self._mixing,
                as_integers(lifted[self.free[self.mixed]]),
            )
            pivots = rational.from_flint(tops * fmpz_mat([[k] for k in integers]))[:, 0]
            lifted[self.pivots] = -pivots * (unit / bottom)
        return whole(lifted)

    def cancel(self, weights: Integers) -> Integers:
        """The weights, with those on `basis` set so that all rows cancel, if any can make them."""
        weights = weights.copy()
        weights[self.basis] = 0
        odd = np.flatnonzero((weights != 0) & (weights != 1))
        integers, unit = as_integers(weights[odd])
        total = self.signed[weights == 1][:, self.pivots].sum(axis=0) * unit.denominator
        total = total + np.array(integers, object) @ self.signed[odd][:, self.pivots]
        square = rational.to_flint(self.signed[self.basis][:, self.pivots].T)
        solved = square.solve(fmpz_mat(len(total), 1, total.tolist())).entries()
        weights[self.basis] = [-Fraction(int(x.p), int(x.q)) * unit for x in solved]
        return weights

    def beyond(self, backend: Backend, clock: Clock) -> Beyond:
        """Decide the rows outside the span, exactly."""
        costly = len(self.signed) * len(self.mixed) * len(self.pivots) > COSTLY
        if costly and (found := self._through_floats(backend, clock)):
            return found
        rows = self._project(np.arange(len(self.signed)), clock)
        for j in self.mixed.tolist():
            divisor = gcd(*rows[:, j]) or 1
            rows[:, j] //= divisor
            self.units[j] = Fraction(self._mixing[1], divisor)
        outside = np.count_nonzero(rows, axis=1) > 0
        rows = rows[outside]
        if not len(rows):
            return Beyond(outside, np.zeros(len(self.free), object))
        for kind, proposal in proposals.in_integers(rows, backend, clock, floats_first=True):
            if kind == "plane" and (rows @ proposal > 0).all():
                return Beyond(outside, proposal)
            if kind == "core" and (weights := exact_weights(rows[proposal])) is not None:
                return Beyond(outside, weights, np.flatnonzero(outside)[proposal], rows)
        raise AssertionError("the last proposal is certainly right")

    def _through_floats(self, backend: Backend, clock: Clock) -> Beyond | None:
        """Project in float64, where exact entries would be long, and confirm only the answer."""
        floats, exponents = rational.to_floats(self.signed)
        directions = qr(floats[self.basis].T)[0][:, len(self.basis) :]
        rows = floats @ directions
        outside = np.abs(rows).max(axis=1) > tol.OUTSIDE_SPAN
        if not outside.any() or self._project(np.flatnonzero(~outside), clock).any():
            return None
        for kind, proposal in proposals.in_floats(rows[outside], backend, clock):
            if kind == "plane":
                plane = (directions @ proposal)[self.free, None]
                weights = rational.from_floats(plane, exponents[self.free])[:, 0]
                if (self.signed[outside] @ self.lift(weights) > 0).all():
                    return Beyond(outside, weights)
            elif len(core := np.flatnonzero(outside)[proposal]) > 1:
                together = self.signed[np.append(self.basis, core)]
                last = np.append(np.zeros(len(together) - 1, object), 1)
                weights = whole(Projection(together, np.arange(len(together) - 1)).cancel(last))
                if (weights[-len(core) :] > 0).all() and not (weights @ together).any():
                    return Beyond(outside, weights[-len(core) :], core)
        return None
