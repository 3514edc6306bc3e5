"""The search for lines too sparse and wide to hold densely: Newton's method without a Hessian."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.sparse_tolerances import SLIGHT_PENALTY

Doubles = NDArray[np.float64]

MAX_STEPS = 25
MAX_CONJUGATE_STEPS = 60


class Iterate(NamedTuple):
    """`weights`, (d,), and `margins`, (m,), after a step with this `ridge`."""

    weights: Doubles
    margins: Doubles
    ridge: float

    @property
    def in_conflict(self) -> bool:
        """Whether the lines fall short by far more than the ridge can account for."""
        loss = np.square(np.maximum(1 - self.margins, 0)).sum()
        return bool(self.ridge * (self.weights @ self.weights) < SLIGHT_PENALTY * loss)


def iterates(lines: Any) -> Iterator[Iterate]:
    """Each step, as in `newton`, for one CSR array of lines."""
    weights = np.zeros(lines.shape[1])
    ridge = tol.FIRST_RIDGE * (lines.data @ lines.data) / lines.shape[0] / 10
    for _ in range(MAX_STEPS):
        yield (iterate := advance(lines, weights, ridge))
        weights, ridge = iterate.weights, ridge * tol.RIDGE_SHRINK


def advance(lines: Any, weights: Doubles, ridge: float) -> Iterate:
    """One step of Newton's method on the squared hinge loss."""
    used = np.flatnonzero(np.bincount(lines.indices))
    signed, own = lines if len(used) == len(weights) else lines[:, used], weights[used]
    margins = signed @ own
    direction = _direction(signed[margins < 1], 1 - margins[margins < 1], own, ridge)
    slopes = signed @ direction
    lengths = 0.5 ** np.arange(12)
    losses = [
        np.square(np.maximum(1 - margins - t * slopes, 0)).sum()
        + ridge * np.square(own + t * direction).sum()
        for t in lengths
    ]
    length, moved = lengths[np.argmin(losses)], np.zeros(len(weights))
    moved[used] = own + length * direction
    return Iterate(moved, margins + length * slopes, ridge)


def _direction(short: Any, shortfalls: Any, weights: Any, ridge: float) -> Doubles:
    size, flipped = len(weights), short.T
    diagonal = np.bincount(short.indices, short.data**2, size) + ridge
    gradient = flipped @ shortfalls - ridge * weights

    def times(v: Doubles) -> Doubles:
        return flipped @ (short @ v) + ridge * v

    # The square root tempers Jacobi's scaling, which would favour the rarest columns.
    return solve(times, gradient, diagonal**-0.5, tol.CONJUGATE_RESIDUAL, MAX_CONJUGATE_STEPS)[0]


def solve(
    times: Callable[[Doubles], Doubles],
    right: Doubles,
    scaling: Doubles,
    residual: float,
    most: int,
) -> tuple[Doubles, bool]:
    """Conjugate gradients, for `most` steps, and whether they reached the relative `residual`.

    `scaling` is the diagonal of a preconditioner. The residual is measured in its norm, in which a
    rare column counts as much as a common one.
    """
    # SciPy's own takes its dot products from BLAS, whose threads cost more than these products do.
    found, left = np.zeros(len(right)), right.copy()
    direction = scaling * left
    size = np.einsum("i,i", left, direction)
    enough = residual**2 * size
    for _ in range(most):
        image = times(direction)
        curvature = np.einsum("i,i", direction, image)
        if size <= enough or not curvature > 0:
            break
        found += size / curvature * direction
        left -= size / curvature * image
        scaled, earlier = scaling * left, size
        size = np.einsum("i,i", left, scaled)
        direction *= size / earlier
        direction += scaled
    return found, bool(size <= enough)
