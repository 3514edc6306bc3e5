"""A rigorous bound, in float64, on the solution of a sparse system that is mostly triangular."""

from __future__ import annotations

from typing import Any

import numpy as np

from sepgpu.data.limits import require_memory
from sepgpu.data.matrix import chunks
from sepgpu.proof.exact import Floats, gamma

SAFE_RANGE = 1e60  # within it, underflow costs less than SLACK
SLACK = 1e-150
_ROUNDS = 6


def eliminated(top: Any) -> Any:
    """For lines (L B), with L a lower triangle: about Z = (-L⁻¹B; I), on which they are 0. CSR."""
    from scipy.sparse import csc_array, eye_array, hstack, vstack
    from scipy.sparse.linalg import spsolve_triangular

    count, width = top.shape
    if count in (0, width):
        return eye_array(width, width - count, format="csr")
    triangle, others = top[:, :count].tocsc(), top[:, count:].tocsc()
    parts = [
        csc_array(-spsolve_triangular(triangle, others[:, part].toarray()))
        for part in chunks(width - count, count // 16)
    ]
    return vstack([hstack(parts).tocsr(), eye_array(width - count, format="csr")], format="csr")


def solution_is_within(square: Any, count: int, sizes: Floats, room: Floats) -> bool:
    """Prove that M is regular, and that Mᵀδ = r has |δ| < `room` for any r with |r| ≤ `sizes`.

    M is the CSR array `square`, (L B; C D), where L is a lower triangle of `count` lines. Each
    number may be the nearest float to the true one. `room` is at most 1.

    With Z from `eliminated`, E = (L B)·Z is nearly 0. Let R be near the inverse of the transpose
    of S = (C D)·Z. The two parts of δ then satisfy

        δ₂ = R·(Zᵀr - Eᵀδ₁) + (I - R·Sᵀ)·δ₂,    Lᵀδ₁ = r₁ - Cᵀδ₂.

    Taken in absolute values, these map a bound on |δ| to a new one. If that is less in every entry,
    the map is a contraction: M is regular, and the bound holds.
    """
    from scipy.sparse import diags_array, tril, triu
    from scipy.sparse.linalg import spsolve_triangular

    require_memory(60 * (len(room) - count) ** 2, "the proof of overlap")
    absolute, rounding = abs(square), gamma(square.shape[0])
    triangle = absolute[:count, :count]
    diagonal, below = triangle.diagonal(), tril(triangle, -1).T.tocsr()
    if triu(triangle, 1).count_nonzero() or not (diagonal > 1 / SAFE_RANGE).all():
        return False
    with np.errstate(all="ignore"):  # what overflows fails the comparisons
        free = eliminated(square[:count])
        product = square @ free
        schur = product[count:].toarray()
        try:
            inverse = np.linalg.inv(schur)
        except np.linalg.LinAlgError:
            return False
        defect = np.abs(schur @ inverse - np.eye(len(schur)))
        free, product, inverse = abs(free), abs(product), np.abs(inverse)
        if not all(a.max(initial=0) < SAFE_RANGE for a in (absolute.data, free.data, inverse)):
            return False
        # Of the data and of its product with Z; and of the product with R.
        in_lines, in_inverse = gamma(int(np.diff(square.indptr).max())), gamma(len(schur))
        factors = np.append(np.ones(count), np.full(len(schur), in_inverse))
        comparison = diags_array(diagonal) - below * (1 + 8 * rounding)

        def last_part(bound: Floats) -> Floats:
            pushed = (sizes + in_lines * (bound @ absolute) + SLACK) @ free
            pushed += (factors * bound) @ product
            return pushed @ inverse + bound[count:] @ defect + SLACK

        bound = np.zeros(len(room))
        for _ in range(_ROUNDS):
            bound[count:] = 2 * last_part(bound)
            pushed = sizes[:count] + (bound[count:] @ absolute[count:])[:count] + SLACK
            if count:
                bound[:count] = spsolve_triangular(comparison, 2 * pushed, lower=False)
            needed = (1 + 4 * rounding) * (pushed + below @ bound[:count])
            first_holds = (needed < diagonal * bound[:count]).all()
            if first_holds and (1.01 * last_part(bound) < bound[count:]).all():
                return bool(((bound > 0) & (1.01 * bound < room)).all())
    return False
