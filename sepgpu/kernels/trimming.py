"""Planes that get few lines wrong, for a batch of two-sided problems that none can separate.

This is Newton's method on the squared hinge loss, with a cost on each line that fades as the line
falls further short. The costs are renewed at every step.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sepgpu.data.matrix import Index
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import hinge
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import HostArray
from sepgpu.kernels.batch import Batch, Singles, gather
from sepgpu.kernels.resident import Resident


def search(batch: Batch, steps: int, varied: HostArray) -> Iterator[tuple[Singles, Index]]:
    """After each step: each problem's best weights so far, and how many lines those get wrong.

    The problems flagged in `varied`, (problems,), begin with random costs, so that copies of one
    problem reach different planes.
    """
    resident, padding = batch.resident, batch.padding()
    weights, margins = np.zeros((len(batch), resident.columns), np.float32), padding.copy()
    best, fewest = weights.copy(), batch.sizes.copy()
    damping = np.full(len(batch), steer.TRIMMING_DAMPING, np.float32)
    tilts = _tilts(batch, varied)
    ridges = np.log(steer.TRIMMING_RIDGES)
    for progress in np.linspace(0, 1, steps).tolist():
        size = resident.mean_square * np.exp(np.interp(progress, [0, steer.OPENING, 1], ridges))
        ridge = np.full(len(batch), size, np.float32)
        shortfalls = 1 - margins
        roots = hinge.fading(shortfalls, progress)
        if tilts is not None and progress < 0.5:
            roots *= np.exp((1 - 2 * progress) * tilts)
        with np.errstate(all="ignore"):  # a failed factorisation gives NaN, and is not followed
            direction = _directions(batch, shortfalls, roots, weights, ridge, damping)
            failed = ~(np.abs(direction).sum(axis=1) < tol.LARGEST_STEP)
            direction[failed] = 0
            damping[failed] *= 4
            change = batch.margins(direction)
            pull, stiffness = (ridge * np.vecdot(w, direction) for w in (weights, direction))
            length = hinge.step_length(roots * shortfalls, roots * change, pull, stiffness)
        weights += length[:, None] * direction
        margins += length[:, None] * change
        wrong = np.count_nonzero(margins <= 0, axis=1)
        better = wrong <= fewest
        best[better], fewest[better] = weights[better], wrong[better]
        yield best, fewest


def _tilts(batch: Batch, varied: HostArray) -> Singles | None:
    """Logarithms of first costs: each line's own luck, and a trend along a random direction."""
    if not varied.any():
        return None
    random = np.random.default_rng(0)
    trends = batch.margins(random.standard_normal((len(batch), batch.resident.columns), np.float32))
    real = np.arange(batch.width) < batch.sizes[:, None]
    trends /= np.sqrt(np.mean(np.square(trends), axis=1, where=real, keepdims=True)) + tol.TINY
    luck = random.standard_normal(trends.shape, np.float32)
    return np.clip(trends + luck, -3, 3) * varied[:, None]


def _directions(
    batch: Batch,
    shortfalls: Singles,
    roots: Singles,
    weights: Singles,
    ridge: Singles,
    damping: Singles,
) -> Singles:
    """Each problem's step to the weighted ridge regression on its lines that fall short."""
    short = shortfalls > 0
    counts = np.maximum(np.count_nonzero(short, axis=1), 1)
    first = np.argsort(~short, axis=1, kind="stable")[:, : counts.max()]
    rows = np.where(gather(short, first), batch.rows(first), batch.resident.blank)
    factors = gather(roots, first) * batch.signs(first)
    targets = gather(roots * shortfalls * short, first)
    steps = np.empty_like(weights)
    waiting = np.argsort(-counts)
    room = batch.resident.backend.stack_entries() // batch.resident.columns
    while len(waiting):
        m = counts[waiting[0]]
        own, waiting = np.split(waiting, [max(1, room // m)])
        lines = rows[own, :m], factors[own, :m], targets[own, :m]
        steps[own] = _regressions(batch.resident, *lines, weights[own], ridge[own], damping[own])
    return steps


def _regressions(
    resident: Resident,
    rows: HostArray,
    factors: Singles,
    targets: Singles,
    weights: Singles,
    ridge: Singles,
    damping: Singles,
) -> Singles:
    """The steps that best move `rows`, (b, m), each times its one of `factors`, by `targets`."""
    backend, used = resident.backend, resident.used_columns(rows)
    stack = resident.stack(rows)
    if len(used) < resident.columns:
        stack = backend.take(stack, used, axis=2)
    stack *= backend.put(factors[:, :, None])
    steps = -weights  # only the ridge acts on a column that no line touches
    gradient = backend.combine(targets, stack) - ridge[:, None] * weights[:, used]
    steps[:, used] = backend.solve(backend.cholesky(backend.gram(stack), damping, ridge), gradient)
    return steps
