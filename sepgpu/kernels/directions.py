"""Newton directions for a batch: each a ridge regression on the lines that fall short."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import HostArray
from sepgpu.kernels.batch import Singles, gather
from sepgpu.kernels.resident import Resident


class WorkingLines(NamedTuple):
    """Working sets, (problems, m): each line's resident row, its y, and 1 - its margin."""

    rows: HostArray
    signs: Singles
    shortfalls: Singles


def towards_fit(
    resident: Resident, lines: WorkingLines, weights: Singles, ridge: Singles, damping: Singles
) -> Singles:
    """The steps from `weights`, (problems, d + 1), to the fits, or NaN where one fails.

    Problems with about as many lines that fall short share a stack.
    """
    short = lines.shortfalls > 0
    counts = np.maximum(np.count_nonzero(short, axis=1), 1)
    first = np.argsort(~short, axis=1, kind="stable")[:, : counts.max()]
    short = gather(short, first)
    rows = np.where(short, gather(lines.rows, first), resident.blank)
    signs = gather(lines.signs, first) * short
    shortfalls = gather(lines.shortfalls, first) * short

    steps = np.empty_like(weights)
    waiting = np.argsort(-counts)
    room = resident.backend.stack_entries() // resident.columns
    while len(waiting):
        m = counts[waiting[0]]
        stacked, waiting = np.split(waiting, [max(1, room // m)])
        own = WorkingLines(rows[stacked, :m], signs[stacked, :m], shortfalls[stacked, :m])
        steps[stacked] = _steps(resident, own, weights[stacked], ridge[stacked], damping[stacked])
    return steps


def _steps(
    resident: Resident, lines: WorkingLines, weights: Singles, ridge: Singles, damping: Singles
) -> Singles:
    backend, (count, m) = resident.backend, lines.rows.shape
    stack = backend.take(resident.rows, lines.rows.ravel().astype(np.intp))
    stack = backend.xp.reshape(stack, (count, m, resident.columns))
    used = resident.used_columns(lines.rows)
    if m < tol.DUAL_ROWS * len(used):  # solve in the lines' dimension
        factors = backend.cholesky(backend.gram(stack, dual=True), damping, ridge)
        return backend.combine(backend.solve(factors, lines.signs), stack) - weights
    if len(used) < resident.columns:
        stack = backend.take(stack, used, axis=2)
    gradient = backend.combine(lines.signs * lines.shortfalls, stack)
    gradient -= ridge[:, None] * weights[:, used]
    factors = backend.cholesky(backend.gram(stack), damping, ridge)
    steps = -weights  # only the ridge acts on a column that no line touches
    steps[:, used] = backend.solve(factors, gradient)
    return steps
