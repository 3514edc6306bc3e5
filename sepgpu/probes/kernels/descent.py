"""L-BFGS on a batch of ridge-penalised softmax layers, each with its own rows and penalty.

A step evaluates every layer that is still moving, in one call. A layer whose step failed tries a
shorter one in the next call, so that none waits for another's line search.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.kernels.backend import HostArray
from sepgpu.probes.kernels import tolerances as tol
from sepgpu.probes.kernels.entropy import CrossEntropy

MEMORY = 6  # steps that shape the next one
ARRAYS = 2 * MEMORY + 8  # of the weights' size, that a batch holds at once
BACKTRACK = 0.3


class _Secant(NamedTuple):
    """Steps and the changes of gradient that they made, (b, k, r), and 1 over their products."""

    step: HostArray
    change: HostArray
    inverse: HostArray


def _dot(left: HostArray, right: HostArray) -> HostArray:
    """One product for each layer, (b, 1, 1)."""
    count = len(left)
    return left.reshape(count, 1, -1) @ right.reshape(count, -1, 1)


def _ratio(top: HostArray | float, bottom: HostArray, otherwise: HostArray | float) -> HostArray:
    """top / bottom where that is a positive number."""
    with np.errstate(all="ignore"):
        ratio = top / bottom
    return np.where(np.isfinite(ratio) & (ratio > 0), ratio, otherwise)


class Descent:
    """Layer j minimises Σᵢ counted[j, i]·lossᵢ + penalties[j]·|w|²/2. The bias, last, is free.

    `weights`, (b, k, r), and `losses`, (b, n), are every layer's latest. `moving` lists the layers
    that are unfinished.
    """

    def __init__(
        self,
        entropy: CrossEntropy,
        counted: HostArray,
        penalties: HostArray,
        tolerance: float,
        start: HostArray | None = None,
    ) -> None:
        count, columns = len(penalties), len(entropy.spreads)
        self._entropy, self._tolerance = entropy, tolerance
        self.weights = np.zeros((count, entropy.classes, columns), np.float32)
        if start is not None:
            self.weights[:] = start
        self.moving = np.arange(count)
        self._counted = counted.astype(np.float32)
        self._ridges = np.zeros((count, 1, columns), np.float32)
        self._ridges[:, 0, :-1] = penalties[:, None]
        self.losses, self._values, self._gradients = self._evaluate(self.weights)
        self._curvatures = np.full((count, 1, 1), 1 / entropy.classes, np.float32)
        self._lengths = np.ones((count, 1, 1), np.float32)
        self._secants = deque[_Secant](maxlen=MEMORY)
        self.steps = 0

    def advance(self) -> None:
        """Take one step with every layer that is moving, and retire those that have converged."""
        self.steps += 1
        directions = self._directions()
        promised = -_dot(directions, self._gradients)
        steps = self._lengths * directions
        trials = self.weights[self.moving] + steps
        losses, values, gradients = self._evaluate(trials)
        gains = self._values - values
        stands = gains >= tol.ENOUGH_DECREASE * self._lengths * promised
        taken = stands.ravel()
        self.weights[self.moving[taken]] = trials[taken]
        self.losses[self.moving[taken]] = losses[taken]
        self._remember(steps, gradients - self._gradients)
        self._values[taken], self._gradients[taken] = values[taken], gradients[taken]
        self._lengths = np.where(stands, np.float32(1), BACKTRACK * self._lengths)
        settled = stands & (promised < self._tolerance * self._values) & (self.steps > 2)
        stuck = (self._lengths < tol.LEAST_STEP) | ~(promised > 0)
        self.keep(~(settled | stuck).ravel())

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        """Carry on with only these of the moving layers."""
        if wanted.all():
            return
        self.moving, self._counted = self.moving[wanted], self._counted[wanted]
        self._ridges, self._curvatures = self._ridges[wanted], self._curvatures[wanted]
        self._values, self._gradients = self._values[wanted], self._gradients[wanted]
        self._lengths = self._lengths[wanted]
        for k in range(len(self._secants)):
            self._secants[k] = _Secant(*(array[wanted] for array in self._secants[k]))

    def _evaluate(self, weights: HostArray) -> tuple[HostArray, HostArray, HostArray]:
        losses, gradients = self._entropy(weights, self._counted)
        pulls = self._ridges * weights
        fit = (losses * self._counted).sum(axis=1, dtype=np.float64)
        return losses, fit[:, None, None] + _dot(pulls, weights) / 2, gradients + pulls

    def _remember(self, steps: HostArray, changes: HostArray) -> None:
        """A step that failed tells of the curvature too, since the loss is convex."""
        products = _dot(steps, changes)
        self._secants.append(_Secant(steps, changes, _ratio(1.0, products, 0.0)))
        squares = np.einsum("bkr,bkr->br", steps, steps)[:, None, :]
        of_rows = products - _dot(squares, self._ridges)
        along = (squares @ self._entropy.spreads)[:, :, None]
        self._curvatures = np.maximum(_ratio(of_rows, along, self._curvatures), tol.LEAST_CURVATURE)

    def _directions(self) -> HostArray:
        """The two-loop recursion, around the Hessian of rows that all have the same curvature."""
        inverse_diagonal = 1 / (self._curvatures * self._entropy.spreads + self._ridges)
        directions, shares = -self._gradients, []
        for secant in reversed(self._secants):
            shares.append(secant.inverse * _dot(secant.step, directions))
            directions -= shares[-1] * secant.change
        if self._secants:
            _, change, inverse = self._secants[-1]
            inverse_diagonal *= _ratio(1.0, inverse * _dot(change, inverse_diagonal * change), 1.0)
        directions *= inverse_diagonal
        for secant in self._secants:
            share = shares.pop() - secant.inverse * _dot(secant.change, directions)
            directions += share * secant.step
        return directions
