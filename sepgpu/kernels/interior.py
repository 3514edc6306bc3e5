"""Mehrotra's interior-point method, in float64, for the problems that Newton's leaves open.

For lines A it solves: minimise Σ ξ subject to A·w + ξ ≥ 1 and ξ ≥ 0. The dual maximises Σ λ
subject to Aᵀλ = 0 and 0 ≤ λ ≤ 1. The optimum is 0 if the lines are separable, else at least 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import Backend, DeviceArray

MAX_STEPS = 250
TO_BOUNDARY = 0.99
PATIENCE = 5  # steps of no length before giving up

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Iterate:
    """One step's `weights`, (d,), and `duals`, (m,), which nearly cancel lines in conflict."""

    weights: Doubles
    duals: Doubles
    separated: bool
    conflict: bool


def follow(
    backend: Backend, problems: Sequence[Doubles], see: Callable[[int, Iterate], bool]
) -> None:
    """Advance the problems together, each a matrix of lines, until each is separated or stalls.

    `see` gets each iterate, with its problem's position, and says whether that problem is done.
    """
    paths = _Paths(backend, problems)
    for _ in range(MAX_STEPS):
        iterates = zip(paths.numbers.tolist(), paths.iterates(), strict=True)
        done = [see(number, iterate) or iterate.separated for number, iterate in iterates]
        paths.keep(~(np.array(done) | paths.stalled()))
        if not len(paths.numbers):
            return
        with np.errstate(all="ignore"):  # a failed factorisation gives NaN, and is not followed
            paths.advance()


class _Paths:
    """The unfinished problems, stacked. A short one repeats its lines, and a narrow one has zeros.

    `point`, (4, b, m), holds the surplus A·w + ξ - 1, the slack ξ, the dual λ, and its room 1 - λ.
    """

    def __init__(self, backend: Backend, problems: Sequence[Doubles]) -> None:
        self.backend = backend
        self.shapes = [lines.shape for lines in problems]
        count, (m, d) = len(problems), np.max(self.shapes, axis=0)
        stack = np.zeros((count, m, d))
        for padded, lines in zip(stack, problems, strict=True):
            padded[:, : lines.shape[1]] = (
                lines if len(lines) == m else lines[np.arange(m) % len(lines)]
            )
        self.lines = backend.put(stack)
        self.numbers = np.arange(count)
        self.w = np.zeros((count, d))
        self.margins = np.zeros((count, m))
        self.point = np.empty((4, count, m))
        self.point.T[:] = tol.START, tol.START + 1, 0.5, 0.5
        self.damping = np.full(count, tol.FLOAT64_DAMPING)
        self.wanted_doubt = np.full(count, tol.CONFLICT_GAP)
        self.infeasibility = np.ones(count)
        self.idle_steps = np.zeros(count)

    def keep(self, kept: NDArray[np.bool_]) -> None:
        if kept.all():
            return
        names = "numbers w margins damping wanted_doubt infeasibility idle_steps"
        for name in names.split():
            setattr(self, name, getattr(self, name)[kept])
        self.point = self.point[:, kept]
        if kept.any():
            self.lines = self.backend.take(self.lines, np.flatnonzero(kept))

    def iterates(self) -> list[Iterate]:
        _, slack, dual, _ = self.point
        total, cost = dual.sum(axis=1), slack.sum(axis=1)
        # The dual sum stays away from 0 while Aᵀλ shrinks only if the lines are in conflict.
        residual = self.infeasibility * dual.shape[1] * tol.DUAL_DOUBT
        doubt = np.minimum(residual, np.maximum(_gap(self.point), np.abs(cost - total))) / total
        conflict = (total > 0.5) & (doubt < self.wanted_doubt)
        self.wanted_doubt[conflict] = doubt[conflict] * tol.CONFLICT_GAP
        separated = self.margins.min(axis=1) > tol.SOLID_MARGIN
        found = []
        for k, number in enumerate(self.numbers.tolist()):
            m, d = self.shapes[number]
            duals = np.bincount(np.arange(dual.shape[1]) % m, dual[k]).astype(np.float64)
            weights = self.w[k, :d].copy()
            found.append(Iterate(weights, duals, bool(separated[k]), bool(conflict[k])))
        return found

    def stalled(self) -> NDArray[np.bool_]:
        stuck = (self.idle_steps > PATIENCE) | (self.damping > tol.MOST_DAMPING)
        return stuck | (_gap(self.point) < tol.LEAST_GAP)

    def advance(self) -> None:
        step, changes = self._predict_and_correct()
        failed = np.asarray(~np.isfinite(step).all(axis=1))
        self.damping[failed] *= 30
        step[failed] = 0
        changes[:, failed] = 0
        lengths = TO_BOUNDARY * _longest(self.point, changes) * ~failed[:, None]
        primal, dual = lengths[0], lengths[-1]
        self.idle_steps += (primal[:, 0] + dual[:, 0] < tol.NO_STEP) & ~failed
        self.infeasibility *= 1 - dual[:, 0]
        self.w += primal * step
        self.point += lengths * changes
        self.margins = self._times(self.backend.put(self.w))

    def _times(self, weights: DeviceArray) -> Doubles:
        return self.backend.get(self.backend.times(self.lines, weights))

    def _predict_and_correct(self) -> tuple[Doubles, Doubles]:
        """The changes to w and to the point."""
        backend = self.backend
        surplus, slack, dual, room = self.point
        influence = 1 / (surplus / dual + slack / room)
        gram = backend.gram(self.lines * backend.put(np.sqrt(influence)[:, :, None]))
        solve_normal = backend.cholesky(
            gram, backend.put(self.damping[:, None]), backend.filled(len(dual), tol.TINY**2, float)
        )
        residual = 1 - self.margins - slack + surplus

        def solve(on_surplus: Doubles, on_slack: Doubles) -> tuple[DeviceArray, Doubles]:
            wanted = residual + on_surplus / dual - on_slack / room
            step = solve_normal(backend.combine(backend.put(influence * wanted + dual), self.lines))
            d_dual = influence * (wanted - self._times(step))
            d_surplus = (on_surplus - surplus * d_dual) / dual
            d_slack = (on_slack + slack * d_dual) / room
            return step, np.array([d_surplus, d_slack, d_dual, -d_dual])

        _, affine = solve(-dual * surplus, -room * slack)
        gap = _gap(self.point)
        reached = _gap(self.point + _longest(self.point, affine) * affine)
        centre = ((reached / gap) ** 3 * gap / (2 * dual.shape[1]))[:, None]
        step, changes = solve(
            centre - dual * surplus - affine[0] * affine[2],
            centre - room * slack - affine[1] * affine[3],
        )
        return backend.get(step), changes


def _gap(point: Doubles) -> Doubles:
    surplus, slack, dual, room = point
    return np.vecdot(dual, surplus) + np.vecdot(room, slack)


def _longest(point: Doubles, changes: Doubles) -> Doubles:
    """The longest primal and dual steps, up to 1, that keep the point non-negative, (4, b, 1)."""
    rates = (-changes / point).max(axis=2, keepdims=True, initial=1)
    return 1 / np.repeat([rates[:2].max(axis=0), rates[2:].max(axis=0)], 2, axis=0)
