"""Deciding the lines outside a span, given that β must be 0 on the span."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine import methods
from sepgpu.engine.methods import Trial
from sepgpu.engine.reductions.projection import Projection
from sepgpu.engine.system import Excerpt
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import rational
from sepgpu.kernels import tolerances as tol
from sepgpu.proof.cores import exact_weights
from sepgpu.proof.exact import Floats, Integers, whole

COSTLY = 2_000_000  # lines times mixed columns times rank, from which floats are tried first


@dataclass
class Outside:
    """The answer for the `lines`, a mask, that are outside a projection's span.

    Either `weights` on the free columns are positive on all of them, or those at `core` (positions
    among all lines) cancel under `cancelling`, up to a line of the span. `projected` has the
    outside lines on the free columns, if they were worked out.
    """

    lines: NDArray[np.bool_]
    projected: Integers | None = None
    weights: Integers | None = None
    core: Index | None = None
    cancelling: Integers | None = None


def decide(projection: Projection, workspace: Workspace) -> Outside:
    costly = len(projection.lines) * len(projection.mixed) * len(projection.pivots) > COSTLY
    if costly and (found := _through_floats(projection, workspace)):
        return found
    projected = projection.apply(workspace.clock)
    outside = np.count_nonzero(projected, axis=1) > 0
    if not outside.any():
        return Outside(outside, weights=np.zeros(len(projection.free), object))
    answer = _JudgedExactly(outside, projected[outside])
    trial = Trial(Excerpt(projected[outside]), answer)
    methods.zoom([trial], workspace, as_is_first=True)
    if not trial.over:
        methods.wolfe([trial], workspace)
    return answer


class _JudgedExactly(Outside):
    def accepts_weights(self, weights: NDArray[Any]) -> bool:
        if (self.projected @ weights > 0).all():
            self.weights = weights
        return self.weights is not None

    def accepts_core(self, positions: Index, weights: Floats | None) -> bool:
        assert self.projected is not None
        self.cancelling = exact_weights(self.projected[positions])
        if self.cancelling is not None:
            self.core = np.flatnonzero(self.lines)[positions]
        return self.core is not None


def _through_floats(projection: Projection, workspace: Workspace) -> Outside | None:
    """Project in float64, where exact entries would be long, and confirm only the answer."""
    floats, exponents = rational.to_floats(projection.lines)
    square = np.linalg.qr(floats[projection.basis].T, mode="complete")[0]
    directions = square[:, len(projection.basis) :]
    projected = floats @ directions
    outside = np.abs(projected).max(axis=1) > tol.OUTSIDE_SPAN
    if not outside.any() or projection.some(np.flatnonzero(~outside), workspace.clock).any():
        return None
    judge = _Confirmer(Outside(outside), projection, directions, exponents)
    trial = Trial(Excerpt(projected[outside]), judge)
    methods.in_floats([trial], workspace)
    return judge.answer if trial.over else None


@dataclass
class _Confirmer:
    """Judges offers along float `directions` on the integer lines themselves."""

    answer: Outside
    projection: Projection
    directions: Floats
    exponents: NDArray[np.int64]

    def accepts_weights(self, weights: NDArray[Any]) -> bool:
        projection, free = self.projection, self.projection.free
        floats = (self.directions @ weights)[free, None]
        integers = rational.from_floats(floats, self.exponents[free])[:, 0]
        if (projection.lines[self.answer.lines] @ projection.lift(integers) > 0).all():
            self.answer.weights = integers
        return self.answer.weights is not None

    def accepts_core(self, positions: Index, weights: Floats | None) -> bool:
        core = np.flatnonzero(self.answer.lines)[positions]
        if len(core) < 2:
            return False
        together = self.projection.lines[np.append(self.projection.basis, core)]
        others = np.arange(len(together) - 1)
        only_the_last = np.append(np.zeros(len(others), object), 1)
        cancelling = whole(Projection(together, others).cancel(only_the_last))
        if (cancelling[-len(core) :] > 0).all() and not (cancelling @ together).any():
            self.answer.core, self.answer.cancelling = core, cancelling[-len(core) :]
        return self.answer.core is not None
