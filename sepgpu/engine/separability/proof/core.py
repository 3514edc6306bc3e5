"""Proving a no: weights above 0 under which the signed rows y·(x, 1) add up to exactly 0.

No hyperplane can then be positive on all of them. Where such weights are unique up to a factor,
no row is superfluous, and there are at most d + 2 rows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index, Matrix
from sepgpu.data.numbers import random_prime
from sepgpu.engine.separability.proof.exact import gamma

_SAFE_RANGE = 1e60  # within it, underflow costs less than _SLACK
_SLACK = 1e-150


def weights(matrix: Matrix, rows: Index, signs: NDArray[Any]) -> NDArray[np.float64] | None:
    """About the weights that cancel `rows`, adding up to 1; None unless these rows are a core."""
    if not 2 <= len(rows) <= matrix.shape[1] + 2:
        return None
    columns, block = matrix.touched(rows)
    if len(rows) > len(columns) + 2:
        return None
    if len(rows) < len(columns) + 2 and block.dtype.kind in "iu":
        block = _distinct_directions(block)
    equations = np.vstack([block.T, np.ones(len(rows))]) * signs
    if len(equations) == len(rows) - 1 and (found := _enclose(equations)) is not None:
        return found / found.sum()
    integers = np.hstack([np.ones((len(rows), 1), object), matrix.exact(rows, columns)[0]])
    exact = exact_weights(integers * signs.astype(object)[:, None])
    return None if exact is None else (exact / sum(exact)).astype(np.float64)


def _distinct_directions(block: NDArray[Any]) -> NDArray[Any]:
    """Without the integer columns that are a multiple of another, and so cancel when it does."""
    wide = np.ascontiguousarray(block.T, np.int64)
    primitive = wide // np.gcd.reduce(wide, axis=1, keepdims=True)
    return block[:, list({column.tobytes(): j for j, column in enumerate(primitive)}.values())]


def _enclose(equations: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Prove in float64 that m - 1 equations have one solution (1, x), and that x is positive.

    With R near the inverse of the square part M, and x̂ near x, the error e = x - x̂ satisfies
    e = R·r + (I - R·M)·e for the residual r. If |R·r| + |I - R·M|·x̂ < x̂, then M is regular and
    |e| < x̂. None means only that this could not be shown.
    """
    if not _in_range(equations[equations != 0]):
        return None
    equations = np.ldexp(equations, -np.frexp(np.abs(equations).max(axis=1, keepdims=True))[1])
    square, right = np.ascontiguousarray(equations[:, 1:]), -equations[:, 0]
    try:
        inverse = np.linalg.inv(square)
    except np.linalg.LinAlgError:
        return None
    with np.errstate(all="ignore"):
        x = inverse @ right
        x += inverse @ (right - square @ x)
        if not ((x > 0).all() and _in_range(x) and np.abs(inverse).max() < _SAFE_RANGE):
            return None
        # The terms in gamma cover the rounding of the data, of the residual and of R·M.
        size = np.abs(right) + 2 * (np.abs(square) @ x)
        residual = np.abs(right - square @ x) + gamma(len(x)) * size
        defect = np.abs(np.eye(len(x)) - inverse @ square)
        error = np.abs(inverse) @ residual + defect @ x
    return np.append(1.0, x) if (1.01 * error + _SLACK < x).all() else None


def _in_range(values: NDArray[np.float64]) -> bool:
    sizes = np.abs(values)
    return bool(sizes.min() > 1 / _SAFE_RANGE and sizes.max() < _SAFE_RANGE)


def exact_weights(signed: NDArray[np.object_]) -> NDArray[np.object_] | None:
    """Whole weights that cancel the integer rows `signed`, (m, d); None unless they are a core."""
    from flint import fmpz_mat, nmod_mat

    if len(signed) < 2:
        return None
    m, others = len(signed), fmpz_mat(signed[1:].tolist())
    # Independence modulo a prime implies independence, and is quick to find.
    reduced, rank = nmod_mat(others, random_prime()).rref()
    if rank < m - 1:
        return None
    chosen = [-1]
    for row in range(rank):
        chosen.append(
            next(j for j in range(chosen[-1] + 1, others.ncols()) if int(reduced[row, j]))
        )
    square = signed[:, chosen[1:]].T
    solution: Any = fmpz_mat(square[:, 1:].tolist()).solve(fmpz_mat((-square[:, :1]).tolist()))
    tops, bottom = solution.numer_denom()
    found = [bottom, *tops.entries()]
    if min(found) <= 0 or not (fmpz_mat([found]) * fmpz_mat(signed.tolist())).is_zero():
        return None
    return np.array([int(weight) for weight in found], object)
