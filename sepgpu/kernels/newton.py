"""One step of Newton's method on the squared hinge loss, for a batch of problems.

Each problem minimises Σ max(0, shortfall)² + ridge·|w|², where a line's shortfall is its target
less its product with w. The lines that fall short make this a ridge regression, whose solution
gives the direction, and an exact line search gives the length. This is the modified finite Newton
method (Keerthi and DeCoste, Journal of Machine Learning Research 6, 2005).

Every search that minimises this loss takes its steps here. They differ in their `Lines`, in how
they shrink the ridge, and in when they stop. A line with a cost comes times that cost's root.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray

LINE_SEARCH_STEPS = 4
LONGEST = 4.0  # of a step, where Newton's own is 1
WORTH_SIFTING = 1 << 15  # lines of a lone problem


class Lines(Protocol):
    """A matrix A, (m, d), for each of b problems. It need not be written out."""

    def times(self, weights: DeviceArray) -> DeviceArray:
        """A·w, (b, m)."""

    def solve(self, shortfalls: DeviceArray, weights: DeviceArray, ridge: DeviceArray) -> Any:
        """Δ, (b, d), with (SᵀS + ridge)·Δ = Sᵀ·shortfalls - ridge·w, for the short lines S.

        It is not finite where that could not be solved.
        """


class Step(NamedTuple):
    """The new `weights`, and for each problem, (b, 1), what the step did.

    `size` is the direction's squared length: the step was not taken unless that is `sound`. The
    losses leave out the ridge's term.
    """

    weights: DeviceArray
    length: DeviceArray
    size: DeviceArray
    former_loss: DeviceArray
    loss: DeviceArray


def sound(size: DeviceArray) -> DeviceArray:
    return size < tol.LARGEST_STEP**2  # false for NaN too


def step(
    backend: Backend,
    lines: Lines,
    weights: DeviceArray,
    shortfalls: DeviceArray,
    ridge: DeviceArray,
    trials: int = LINE_SEARCH_STEPS,
) -> Step:
    """From `weights`, (b, d), which leave `shortfalls`, (b, m). `ridge` broadcasts to (b, d).

    The line search tries so many lengths.
    """
    with np.errstate(all="ignore"):  # a direction that is not finite is not followed
        direction = lines.solve(shortfalls, weights, ridge)
        size = backend.dot(direction, direction)
        direction = backend.fused(_if_sound, direction, size)
        slopes = lines.times(direction)
        if backend.on_host and len(slopes) == 1 and slopes.size > WORTH_SIFTING:
            near = np.flatnonzero(shortfalls > LONGEST * np.minimum(slopes, 0))
            shortfalls, slopes = shortfalls.take(near, axis=1), slopes.take(near, axis=1)
        pulled = direction * ridge
        pull, stiffness = backend.dot(pulled, weights), backend.dot(pulled, direction)
        length = _line_search(backend, shortfalls, slopes, pull, stiffness, trials)
        before, after = (
            backend.fused(_left, shortfalls, slopes, moved)
            for moved in (backend.xp.zeros(length.shape, length.dtype), length)
        )
        losses = backend.dot(before, before), backend.dot(after, after)
        return Step(weights + direction * length, length, size, *losses)


def _line_search(
    backend: Backend,
    shortfalls: DeviceArray,
    slopes: DeviceArray,
    pull: Any,
    stiffness: Any,
    trials: int,
) -> DeviceArray:
    """The t that minimises Σ max(0, shortfall - t·slope)² + 2t·pull + t²·stiffness."""
    length = backend.filled(len(slopes), 1, slopes.dtype)
    for _ in range(trials):
        acting = backend.fused(_acting, shortfalls, slopes, length)
        gain, curvature = backend.dot(acting, shortfalls), backend.dot(acting, slopes)
        length = backend.fused(_better_length, length, gain, curvature, pull, stiffness)
    return length


def _if_sound(xp: Any, direction: Any, size: Any) -> Any:
    return xp.where(sound(size), direction, 0)


def _acting(xp: Any, shortfalls: Any, slopes: Any, length: Any) -> Any:
    """The slopes of the lines that a step of this length leaves short."""
    return slopes * (shortfalls > length * slopes)


def _better_length(xp: Any, length: Any, gain: Any, curvature: Any, pull: Any, stiff: Any) -> Any:
    best = (gain - pull) / (curvature + stiff + tol.TINY)
    return xp.minimum(xp.maximum(best, length / 8), LONGEST)


def _left(xp: Any, shortfalls: Any, slopes: Any, length: Any) -> Any:
    return xp.maximum(shortfalls - length * slopes, 0)
