"""Planes that get few lines wrong, for a batch of two-sided problems that none can separate.

These are Newton's steps with a cost on each line, which fades as the line falls further short. The
costs are renewed at every step.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import newton
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import DeviceArray, HostArray, Singles
from sepgpu.kernels.batch import Batch
from sepgpu.kernels.working_lines import WorkingLines


def search(
    batch: Batch, steps: int, varied: HostArray, stop: Callable[[], Any]
) -> tuple[Singles, HostArray]:
    """Each problem's best weights after `steps`, or at `stop`, and how many lines those get wrong.

    The problems flagged in `varied`, (problems,), begin with random costs, so that copies of one
    problem reach different planes.
    """
    backend, resident, count = batch.backend, batch.resident, len(batch)
    weights, margins = backend.xp.zeros((count, resident.columns), np.float32), batch.padding()
    best, fewest = weights, backend.filled(count, np.inf)
    damping = backend.filled(count, steer.TRIMMING_DAMPING)
    tilts, ridges = _tilts(batch, varied), np.log(steer.TRIMMING_RIDGES)
    for progress in np.linspace(0, 1, steps).tolist():
        size = resident.mean_square * np.exp(np.interp(progress, [0, steer.OPENING, 1], ridges))
        shortfalls = 1 - margins
        roots = backend.fused(fading, shortfalls, reach(progress))
        if tilts is not None and progress < 0.5:
            roots = backend.fused(_tilted, roots, tilts, np.float32(1 - 2 * progress))
        lines = WorkingLines(batch, batch.everywhere(), damping, roots)
        step = newton.step(backend, lines, weights, shortfalls * roots, backend.filled(count, size))
        weights = step.weights
        margins += lines.change * step.length
        damping = backend.fused(_damped_harder, damping, step.size)
        flags = backend.fused(_is_wrong, margins)
        wrong = backend.dot(flags, flags)
        best = backend.fused(_better, weights, best, wrong, fewest)
        fewest = backend.xp.minimum(wrong, fewest)
        if stop():
            break
    return backend.get(best), backend.get(fewest).ravel()


def reach(progress: float) -> np.float32:
    """The shortfall at which a line's pull fades. It shrinks as `progress` runs from 0 to 1."""
    return np.float32(np.exp(np.interp(progress, [0, steer.SHARPENING, 1], np.log(steer.REACHES))))


def fading(xp: Any, shortfalls: Any, reach: Any) -> Any:
    """The square roots of costs that give up on lines which fall far short.

    The loss then comes to count the wrong lines, in place of measuring them.
    """
    return xp.square(reach / (reach + xp.maximum(shortfalls, 0)))


def _tilts(batch: Batch, varied: HostArray) -> DeviceArray | None:
    """Logarithms of first costs: each line's own luck, and a trend along a random direction."""
    if not varied.any():
        return None
    backend, random = batch.backend, np.random.default_rng(0)
    directions = random.standard_normal((len(batch), batch.resident.columns), np.float32)
    trends = backend.get(batch.margins(backend.put(directions)))
    real = np.arange(batch.width) < batch.sizes[:, None]
    trends /= np.sqrt(np.mean(np.square(trends), axis=1, where=real, keepdims=True)) + tol.TINY
    luck = random.standard_normal(trends.shape, np.float32)
    return backend.put(np.clip(trends + luck, -3, 3) * varied[:, None])


def _tilted(xp: Any, roots: Any, tilts: Any, strength: Any) -> Any:
    return roots * xp.exp(strength * tilts)


def _damped_harder(xp: Any, damping: Any, size: Any) -> Any:
    return xp.where(newton.sound(size), damping, 4 * damping)


def _is_wrong(xp: Any, margins: Any) -> Any:
    return (margins <= 0).astype(np.float32)


def _better(xp: Any, weights: Any, best: Any, wrong: Any, fewest: Any) -> Any:
    return xp.where(wrong <= fewest, weights, best)
