"""Mehrotra's interior-point method, in float64, for the problems that Newton's leaves open.

For signed rows A it solves: minimise Σ ξ subject to A·w + ξ ≥ 1 and ξ ≥ 0. The dual maximises Σ λ
subject to Aᵀλ = 0 and 0 ≤ λ ≤ 1. The optimum is 0 if the rows are separable, else at least 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Array, Backend

MAX_STEPS = 250
TO_BOUNDARY = 0.99
PATIENCE = 5  # steps of no length before giving up

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Iterate:
    """The dual `weights`, (m,), of one step, which nearly cancel in a `conflict`; or a `plane`."""

    weights: Floats
    plane: Floats | None = None
    conflict: bool = False


def iterates(backend: Backend, signed: Floats) -> Iterator[Iterate]:
    """Yield each step on the rows `signed`, (m, d), until they are separated or it stalls."""
    basis = None
    if signed.shape[0] < signed.shape[1]:  # work in the rows' dimension
        basis, triangle = np.linalg.qr(signed.T)
        signed = np.ascontiguousarray(triangle.T)
    xp, (m, d) = backend.xp, signed.shape
    rows = backend.put(signed)
    w = backend.full((d,), 0, xp.float64)
    surplus, slack, dual, room = (
        backend.full((m,), v, xp.float64) for v in (tol.START, tol.START + 1, 0.5, 0.5)
    )
    damping, wanted, stalled, infeasibility = tol.FLOAT64_DAMPING, tol.CONFLICT_GAP, 0, 1.0
    for _ in range(MAX_STEPS):
        margins = rows @ w
        gap = xp.sum(dual * surplus + room * slack)
        summary = xp.stack([xp.min(margins), gap, xp.sum(dual), xp.sum(slack)])
        lowest, duality_gap, total, cost = backend.get(summary).tolist()
        weights = backend.get(dual)
        if lowest > tol.SOLID_MARGIN:
            plane = backend.get(w)
            yield Iterate(weights, plane=plane if basis is None else basis @ plane)
            return
        # The dual sum stays away from 0 while Aᵀλ shrinks only if the rows are in conflict.
        doubt = min(infeasibility * m * tol.DUAL_DOUBT, max(duality_gap, abs(cost - total))) / total
        conflict = total > 0.5 and doubt < wanted
        wanted = doubt * tol.CONFLICT_GAP if conflict else wanted
        yield Iterate(weights, conflict=conflict)
        if stalled > PATIENCE or duality_gap < tol.LEAST_GAP or damping > tol.MOST_DAMPING:
            return
        point = (surplus, slack, dual, room)
        dw, changes = _predict_and_correct(backend, rows, margins, point, gap, damping)
        if not bool(xp.all(xp.isfinite(dw))):
            damping *= 30
            continue
        primal_step, dual_step = (TO_BOUNDARY * t for t in _steps(xp, point, changes))
        stalled += bool(primal_step + dual_step < tol.NO_STEP)
        infeasibility *= 1 - float(dual_step)
        w = w + primal_step * dw
        surplus, slack = surplus + primal_step * changes[0], slack + primal_step * changes[1]
        dual, room = dual + dual_step * changes[2], room + dual_step * changes[3]


def _predict_and_correct(
    backend: Backend,
    rows: Array,
    margins: Array,
    point: tuple[Array, ...],
    gap: Array,
    damping: float,
) -> tuple[Array, tuple[Array, ...]]:
    """The changes to w and to `point`, which is (surplus, ξ, λ, 1 - λ)."""
    xp = backend.xp
    surplus, slack, dual, room = point
    influence = 1 / (surplus / dual + slack / room)
    gram = backend.gram((rows * xp.sqrt(influence)[:, None])[None, ...])
    settings = (backend.full((1, 1), value, xp.float64) for value in (damping, tol.TINY**2))
    factors = backend.cholesky(gram, *settings)
    residual = 1 - margins - slack + surplus

    def solve(on_surplus: Array, on_slack: Array) -> tuple[Array, tuple[Array, ...]]:
        wanted = residual + on_surplus / dual - on_slack / room
        dw = backend.cho_solve(factors, ((influence * wanted + dual) @ rows)[None, :])[0, :]
        d_dual = influence * (wanted - rows @ dw)
        d_surplus = (on_surplus - surplus * d_dual) / dual
        return dw, (d_surplus, (on_slack + slack * d_dual) / room, d_dual, -d_dual)

    _, affine = solve(-dual * surplus, -room * slack)
    primal_step, dual_step = _steps(xp, point, affine)
    reached = xp.sum(
        (surplus + primal_step * affine[0]) * (dual + dual_step * affine[2])
        + (slack + primal_step * affine[1]) * (room + dual_step * affine[3])
    )
    centre = (reached / gap) ** 3 * gap / (2 * rows.shape[0])
    return solve(
        centre - dual * surplus - affine[0] * affine[2],
        centre - room * slack - affine[1] * affine[3],
    )


def _steps(xp: Any, point: tuple[Array, ...], changes: tuple[Array, ...]) -> tuple[Array, Array]:
    """The longest primal and dual steps, up to 1, that keep `point` non-negative."""
    rates = xp.max(-xp.stack(changes) / xp.stack(point), axis=1)
    rates = xp.maximum(rates, xp.ones_like(rates))
    return 1 / xp.max(rates[:2]), 1 / xp.max(rates[2:])
