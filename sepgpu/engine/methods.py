"""Ways to decide lines that are written out. Each offers what it finds until a judge is content."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sepgpu.data import long_calls
from sepgpu.data.matrix import Index
from sepgpu.data.ranks import independent_columns
from sepgpu.engine.reductions.columns import Columns, Recombined, Rounded
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.system import Excerpt
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import interior, rational, shrinking
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.conditioning import conditioned
from sepgpu.proof.exact import Floats

MAX_ZOOMS = 8
QUICK_TRIES = 2  # at shrinking one conflict, before the thorough way
MAX_TRIES = 6
WORTH_THE_DEVICE = 100_000  # entries of the lines that advance together


class Judge(Protocol):
    """Each answer says whether the method should stop."""

    def accepts_weights(self, weights: NDArray[Any]) -> bool: ...

    def accepts_core(self, positions: Index, weights: Floats | None) -> bool:
        """`weights` about cancel those lines, if the method knows any that do."""


@dataclass
class Trial:
    """An excerpt to decide. `duals` say how much each line mattered to the latest method."""

    excerpt: Excerpt
    judge: Judge
    duals: Floats = field(default_factory=lambda: np.zeros(0))
    over: bool = False

    def __post_init__(self) -> None:
        if not len(self.duals):
            self.duals = np.ones(len(self.excerpt.lines))

    def offer_weights(self, weights: NDArray[Any]) -> None:
        self.over = self.judge.accepts_weights(self.excerpt.lift(weights))

    def offer_core(self, positions: Index, weights: Floats | None = None) -> None:
        rescaled = any(isinstance(reduction, Rounded) for reduction in self.excerpt.reductions)
        self.over = self.judge.accepts_core(positions, None if rescaled else weights)


def nnls_steps(matrix: Floats) -> float:
    """About how much arithmetic non-negative least squares takes."""
    return 2.0 * matrix.size * min(matrix.shape)


def least_squares(trials: Sequence[Trial], workspace: Workspace) -> None:
    """The point of the lines' hull that is nearest to 0, in floats. It passes over many lines."""
    for trial in trials:
        if trial.excerpt.lines.size <= shrinking.SMALL:
            workspace.clock.check()
            positions, weights, direction = shrinking.nearest_to_origin(trial.excerpt.lines)
            if direction is None:
                trial.offer_core(positions, weights)
            else:
                trial.offer_weights(direction)


def interior_point(trials: Sequence[Trial], workspace: Workspace) -> None:
    """The interior-point method, in floats, on all the trials together."""
    if not trials:
        return
    clock, tries = workspace.clock, [0] * len(trials)
    sizes = [np.abs(trial.excerpt.lines).max(axis=1) for trial in trials]
    forms = [conditioned(t.excerpt.lines / s[:, None]) for t, s in zip(trials, sizes, strict=True)]
    levelled = [form.lines for form in forms]

    def see(k: int, iterate: interior.Iterate) -> bool:
        clock.check()
        trial = trials[k]
        if trial.over:  # on a GPU that has since failed
            return True
        trial.duals = iterate.duals / sizes[k]
        if iterate.separated:
            trial.offer_weights(forms[k].lift(iterate.weights))
        elif iterate.conflict:
            tries[k] += 1
            with clock.phase(Phase.SHRINK):
                thorough = tries[k] > QUICK_TRIES
                steps = thorough * nnls_steps(levelled[k])
                found = long_calls.call(
                    steps, shrinking.shrink, levelled[k], iterate.duals, thorough
                )
            if found is not None:
                positions, weights = found
                trial.offer_core(positions, weights / sizes[k][positions])
        return trial.over or tries[k] >= MAX_TRIES

    def follow(backend: Backend) -> None:
        interior.follow(backend, levelled, see)

    if sum(lines.size for lines in levelled) >= WORTH_THE_DEVICE:
        workspace.devices.run(follow)
    else:
        follow(workspace.devices.cpu)


def in_floats(trials: Sequence[Trial], workspace: Workspace) -> None:
    least_squares(trials, workspace)
    interior_point([trial for trial in trials if not trial.over], workspace)


def zoom(trials: Sequence[Trial], workspace: Workspace, as_is_first: bool = False) -> None:
    """Change integer columns exactly, so that what float64 could not resolve becomes large."""
    for trial in trials:
        lines = trial.excerpt.lines
        exact = trial.excerpt.reduced(Columns(independent_columns(lines), lines.shape[1]))
        rounded, duals = Rounded(exact.lines), np.ones(len(lines))
        for attempt in range(MAX_ZOOMS):
            workspace.clock.check()
            if attempt or not as_is_first:
                exact = exact.reduced(
                    Recombined(rational.zoom(rounded.floats, rounded.exponents, duals))
                )
                # Units that suit most lines can hide again what was magnified among a few.
                heaviest = np.argsort(-duals)[: lines.shape[1]]
                rounded = Rounded(exact.lines, heaviest if attempt % 3 == 2 else slice(None))
            inner = Trial(exact.reduced(rounded), trial.judge)
            in_floats([inner], workspace)
            trial.duals = duals = inner.duals
            trial.over = inner.over
            if trial.over:
                break


def wolfe(trials: Sequence[Trial], workspace: Workspace) -> None:
    """Wolfe's algorithm on integer lines, in rational arithmetic. What it offers is right."""
    for trial in trials:
        lines, start = trial.excerpt.lines, np.argsort(-trial.duals).tolist()
        mixture, total = rational.nearest_point(
            lines, [0] * len(lines), start, workspace.clock.check
        )
        if total.any():
            trial.offer_weights(total)
        else:
            weights = [int(weight.p) / int(weight.q) for weight in mixture.values()]
            trial.offer_core(np.array(list(mixture)), np.array(weights))
