"""Cholesky factors of very many small matrices, a row of each at a time (Crout's order).

A call of LAPACK for each would cost more than its arithmetic, and take turns at the GIL. Here the
problems are the last axis, so that each of NumPy's loops runs over all of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST = 40  # rows, beyond which LAPACK is quicker
FEWEST = 48  # matrices, below which it is


def suits(matrices: NDArray[Any]) -> bool:
    return len(matrices) >= FEWEST and matrices.shape[1] <= LARGEST


def factor(matrices: NDArray[Any]) -> NDArray[Any]:
    """From the upper triangles of (b, k, k), those of the factors, (k, k, b). NaN is a failure."""
    upper = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    with np.errstate(all="ignore"):
        for k in range(len(upper)):
            row = upper[k, k:]
            row -= np.einsum("ib,ijb->jb", upper[:k, k], upper[:k, k:])
            row /= np.sqrt(row[0])
    return upper


def solve(upper: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Solve UᵀUx = r for right-hand sides (b, k)."""
    x = right.T.copy()
    with np.errstate(all="ignore"):
        for k in range(len(x)):
            x[k] /= upper[k, k]
            x[k + 1 :] -= upper[k, k + 1 :] * x[k]
        for k in reversed(range(len(x))):
            x[k] /= upper[k, k]
            x[:k] -= upper[:k, k] * x[k]
    return np.ascontiguousarray(x.T)
