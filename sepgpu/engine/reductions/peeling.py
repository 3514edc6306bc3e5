"""Setting aside the lines that a column of one sign can make positive by itself."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.engine.runtime.clock import Reason, Stopped
from sepgpu.kernels.peeling import Round, peel, restore, sign_counts
from sepgpu.proof.exact import Floats, Integers, whole
from sepgpu.proof.planes import approximate

if TYPE_CHECKING:
    from sepgpu.engine.system import System

SAMPLED = 4096  # lines


def _plainly_mixed(system: System) -> bool:
    """Whether a sample shows that every column has both signs."""
    sample = system.only(slice(None, None, len(system) // SAMPLED))
    return bool(sign_counts(sample.whole(signs_only=True)).all())


class Peeling:
    """Only the lines that are `left` can be in a conflict."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.left, self._rounds = np.ones(len(system), bool), list[Round]()
        if len(system) <= 8 * SAMPLED or not _plainly_mixed(system):
            self.left, self._rounds = peel(system.whole(signs_only=True))

    def apply(self) -> System:
        return self._system.only(self.left)

    def lift(self, weights: NDArray[Any]) -> NDArray[Any]:
        """Add large weights on the peeled columns, which are 0 on all the lines that are left."""
        return self._exactly(weights) if weights.dtype == object else self._in_floats(weights)

    def _in_floats(self, weights: Floats) -> Floats:
        system = self._system
        return restore(lambda some: system.only(some).whole(), self._rounds, weights, system.scale)

    def _exactly(self, weights: Integers) -> Integers:
        (near,), (shift,) = approximate(weights[None])
        lifted = self._in_floats(near)
        if not np.isfinite(lifted).all():
            raise Stopped(Reason.FLOAT_RANGE)
        weights = weights.copy()
        for j in np.flatnonzero(lifted != near).tolist():
            weights[j] = Fraction(lifted[j]) * 2**shift
        return whole(weights)
