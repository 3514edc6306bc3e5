"""Changes of columns that lose nothing: dropping some, and exact changes of units or of basis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.data.ranks import product
from sepgpu.kernels import rational
from sepgpu.proof.exact import Floats, Integers, whole


@dataclass(frozen=True)
class Columns:
    """Only the `kept` columns of `width`. The others get a weight of 0."""

    kept: Index
    width: int

    def apply(self, lines: NDArray[Any]) -> NDArray[Any]:
        return lines[:, self.kept]

    def lift(self, weights: NDArray[Any]) -> NDArray[Any]:
        lifted = np.zeros(self.width, weights.dtype)
        lifted[self.kept] = weights
        return lifted


@dataclass(frozen=True)
class Units:
    """Each column counted in its own unit, a fraction, in which all its entries are integers."""

    units: Integers

    def lift(self, weights: Integers) -> Integers:
        return whole(weights / self.units)


@dataclass(frozen=True)
class Recombined:
    """New columns that are whole combinations, `change`, of the old."""

    change: Integers

    def apply(self, lines: Integers) -> Integers:
        return product(lines, self.change)

    def lift(self, weights: Integers) -> Integers:
        return self.change @ weights


class Rounded:
    """Integer lines as floats: column j over 2**exponents[j], and each line of about one size."""

    def __init__(self, lines: Integers, typical: Any = slice(None)) -> None:
        self.floats, self.exponents = rational.to_floats(lines, typical)

    def apply(self, lines: Integers) -> Floats:
        return self.floats

    def lift(self, weights: Floats) -> Integers:
        return rational.from_floats(weights[:, None], self.exponents)[:, 0]
