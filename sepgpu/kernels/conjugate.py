"""The search for lines too sparse and wide to hold densely: Newton's method without a Hessian."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import diags_array
from scipy.sparse.linalg import LinearOperator, cg

from sepgpu.kernels import tolerances as tol

MAX_STEPS = 25
MAX_CONJUGATE_STEPS = 60


def iterates(lines: Any) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Yield the weights and margins of each step, as in `newton`, for one CSR array of lines."""
    used = np.flatnonzero(np.bincount(lines.indices))
    signed = lines[:, used]
    weights, margins = np.zeros(len(used)), np.zeros(lines.shape[0])
    ridge = tol.FIRST_RIDGE * (signed.data @ signed.data) / len(margins) / 10
    for _ in range(MAX_STEPS):
        direction = _direction(signed[margins < 1], 1 - margins[margins < 1], weights, ridge)
        slopes = signed @ direction
        lengths = 0.5 ** np.arange(12)
        losses = [
            np.square(np.maximum(1 - margins - t * slopes, 0)).sum()
            + ridge * np.square(weights + t * direction).sum()
            for t in lengths
        ]
        length = lengths[np.argmin(losses)]
        weights, margins = weights + length * direction, margins + length * slopes
        full = np.zeros(lines.shape[1])
        full[used] = weights
        yield full, margins
        ridge *= tol.RIDGE_SHRINK


def _direction(short: Any, shortfalls: Any, weights: Any, ridge: float) -> NDArray[np.float64]:
    size, flipped = len(weights), short.T
    diagonal = np.bincount(short.indices, short.data**2, size) + ridge
    hessian = LinearOperator((size, size), lambda v: flipped @ (short @ v) + ridge * v, dtype=float)
    # The square root tempers Jacobi's scaling, which would favour the rarest columns.
    scaling = diags_array(diagonal**-0.5)
    gradient = flipped @ shortfalls - ridge * weights
    return cg(
        hessian, gradient, rtol=tol.CONJUGATE_RESIDUAL, maxiter=MAX_CONJUGATE_STEPS, M=scaling
    )[0]
