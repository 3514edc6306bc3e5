"""Exact linear algebra for lines that cancel, so that every valid β is 0 on them."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property
from math import gcd

import numpy as np

from sepgpu.data.matrix import Index, chunks
from sepgpu.data.numbers import as_integers
from sepgpu.data.ranks import independent_columns, product, solve
from sepgpu.engine.runtime.clock import Clock
from sepgpu.proof.exact import Integers, whole


class Projection:
    """Integer `lines`, as they look to the weights that are 0 on those at `tied`.

    Such weights may be anything on the `free` columns, which fixes those on the `pivots`. The tied
    lines at `basis` span the others.
    """

    def __init__(self, lines: Integers, tied: Index) -> None:
        self.lines = lines
        self.pivots = independent_columns(lines[tied])
        self.basis = tied[independent_columns(lines[tied][:, self.pivots].T)]
        self.free = np.setdiff1d(np.arange(lines.shape[1]), self.pivots)
        # Only the free columns that the tied lines touch are mixed with the pivots.
        self.mixed = np.flatnonzero(lines[self.basis][:, self.free].any(axis=0))
        self._units = np.ones(len(self.free), object)  # a free weight for each projected one

    @cached_property
    def _mixing(self) -> tuple[Integers, int]:
        """The mixed columns in terms of the pivots on the tied lines, over one denominator."""
        basis = self.lines[self.basis]
        return solve(basis[:, self.pivots], basis[:, self.free[self.mixed]])

    def some(self, positions: Index, clock: Clock) -> Integers:
        """Some lines on the free columns, the mixed ones times the denominator. 0 is the span."""
        lines = self.lines[positions][:, self.free]
        for part in chunks(len(lines) if len(self.mixed) else 0, 8 * len(self.mixed)):
            clock.check()
            tops, bottom = self._mixing
            taken = product(self.lines[positions[part]][:, self.pivots], tops)
            lines[part, self.mixed] = lines[part, self.mixed] * bottom - taken
        return lines

    def apply(self, clock: Clock) -> Integers:
        """All the lines so, with each mixed column in its lowest terms."""
        lines = self.some(np.arange(len(self.lines)), clock)
        for j in self.mixed.tolist():
            divisor = gcd(*lines[:, j]) or 1
            lines[:, j] //= divisor
            self._units[j] = Fraction(self._mixing[1], divisor)
        return lines

    def lift(self, weights: Integers) -> Integers:
        lifted = np.zeros(self.lines.shape[1], object)
        lifted[self.free] = weights * self._units
        if len(self.mixed):
            tops, bottom = self._mixing
            integers, unit = as_integers(lifted[self.free[self.mixed]])
            lifted[self.pivots] = -(tops @ np.array(integers, object)) * (unit / bottom)
        return whole(lifted)

    def cancel(self, weights: Integers) -> Integers:
        """Weights on the lines, with those on `basis` set so that all cancel, if any can be."""
        weights = weights.copy()
        weights[self.basis] = 0
        odd = np.flatnonzero((weights != 0) & (weights != 1))
        integers, unit = as_integers(weights[odd])
        total = self.lines[weights == 1][:, self.pivots].sum(axis=0) * unit.denominator
        total = total + np.array(integers, object) @ self.lines[odd][:, self.pivots]
        tops, bottom = solve(self.lines[self.basis][:, self.pivots].T, total[:, None])
        weights[self.basis] = -tops[:, 0] * (unit / bottom)
        return weights
