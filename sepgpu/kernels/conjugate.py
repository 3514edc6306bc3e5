"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952), on the host.

SciPy's own would stop by the plain residual, which the largest few columns dominate. It also takes
its dot products from BLAS, whose threads cost more than these products do.
"""

from collections.abc import Callable

import numpy as np

from sepgpu.kernels.backend import HostArray

Operator = Callable[[HostArray], HostArray]


def solve(
    times: Operator, right: HostArray, precondition: Operator, residual: float, most: int
) -> tuple[HostArray, bool]:
    """The solution after at most `most` steps, and whether it reached the relative `residual`.

    The residual is measured in the preconditioner's norm.
    """
    found, left = np.zeros_like(right), right.copy()
    direction = precondition(left)
    size = _dot(left, direction)
    enough = residual**2 * size
    for _ in range(most):
        if not size > enough:
            break
        image = times(direction)
        curvature = _dot(direction, image)
        if not curvature > 0:
            break
        found += size / curvature * direction
        left -= size / curvature * image
        scaled, earlier = precondition(left), size
        size = _dot(left, scaled)
        direction *= size / earlier
        direction += scaled
    return found, bool(size <= enough)


def scaling(diagonal: HostArray) -> Operator:
    """The preconditioner that multiplies by this diagonal."""
    return lambda residual: diagonal * residual


def _dot(left: HostArray, right: HostArray) -> float:
    return np.einsum("i,i", left.ravel(), right.ravel())
