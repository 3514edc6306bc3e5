"""The searches for what the batched ones leave open, each on its own problem's lines.

A method works on some of the lines, and the checker judges its offers on all of them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sepgpu.data.matrix import Index
from sepgpu.engine import methods
from sepgpu.engine.findings import Finding, Proposal, WeightedLines
from sepgpu.engine.methods import Trial
from sepgpu.engine.reductions.peeling import Peeling
from sepgpu.engine.runtime.clock import Phase, Stopped
from sepgpu.engine.stages.stage import Search, in_batches
from sepgpu.engine.system import Excerpt, System
from sepgpu.engine.working_set import WorkingSet, first_size
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import shrinking
from sepgpu.proof import cores, planes
from sepgpu.proof.cores import Core
from sepgpu.proof.exact import Floats
from sepgpu.proof.planes import Plane

GPU_TOGETHER = 8  # problems in one batch of the interior-point method


class Attempt:
    """One search of one system. It is the `Judge` of what a method offers for its working set."""

    def __init__(self, system: System, guess: WeightedLines | None, workspace: Workspace) -> None:
        self.system, self.guess, self._clock = system, guess, workspace.clock
        self.proposal: Proposal | None = None
        self.evidence: Plane | Core | None = None
        self.grown = False
        self.working: WorkingSet | None = None
        self.offered = np.zeros(0, np.intp)  # the positions of the lines that the method has
        if guess is not None:
            self.working = WorkingSet(system.positions(guess.rows, guess.rivals))

    def trial(self, peeling: Peeling | None) -> Trial | None:
        """The working set: in floats, less what `peeling` set aside, or else in integers.

        None if peeling leaves nothing of it, so that no method is needed.
        """
        left = np.ones(len(self.system), bool) if peeling is None else peeling.left
        if self.working is None:
            candidates = np.flatnonzero(left if left.any() else ~left)
            self.working = WorkingSet.spread(candidates, self.system.lines.width)
        self.offered = self.working.positions[left[self.working.positions]]
        self.grown = False
        if peeling is None:
            duals = np.zeros(len(self.offered))
            if self.guess is not None:
                duals[: len(self.guess.weights)] = self.guess.weights
            return Trial(self.system.only(self.offered).in_integers(), self, duals)
        if not len(self.offered):
            self.accepts_weights(peeling.lift(np.zeros(self.system.lines.width)))
            return None
        excerpt = self.system.only(self.offered).in_floats()
        return Trial(Excerpt(excerpt.lines, (peeling, *excerpt.reductions)), self)

    def accepts_weights(self, weights: NDArray[Any]) -> bool:
        """Weights that are right on the working set alone make it grow."""
        with self._clock.phase(Phase.PROVE):
            self.evidence, margins = planes.prove(self.system.lines, weights)
        if self.evidence is not None:
            self.proposal = weights
        elif self.working is not None and (margins[self.working.positions] > 0).all():
            self.grown = self.working.admit(margins)
        return self.evidence is not None or self.grown

    def accepts_core(self, positions: Index, weights: Floats | None) -> bool:
        positions = self.offered[positions]
        with self._clock.phase(Phase.PROVE):
            self.evidence = cores.prove(self.system.lines.only(positions))
        if self.evidence is not None:
            known = np.ones(len(positions)) if weights is None else weights
            self.proposal = self.system.weighted(positions, known, cancel=weights is not None)
        return self.evidence is not None

    def hand_on(self, duals: Floats) -> None:
        """Make the working set, with the latest `duals` of the offered lines, the best guess."""
        assert self.working is not None
        weights = np.zeros(len(self.system))
        weights[self.offered] = duals
        self.guess = self.system.weighted(self.working.positions, weights[self.working.positions])


class OneByOne(Search):
    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return in_batches(findings, map(self._entries, findings))

    def _entries(self, finding: Finding) -> int:
        """About the size of the first working set."""
        problem = finding.problem
        data = self.workspace.dataset.split(problem.split)
        width = problem.planes * (data.matrix.shape[1] + 1)
        if finding.guess is not None:
            return len(finding.guess.rows) * width
        lines = sum(data.counts[code] for code, _, _ in problem.comparisons(data))
        return int(min(lines, first_size(width)) * width)

    def run(self, findings: list[Finding]) -> list[Finding]:
        workspace = self.workspace
        workspace.clock.check()
        attempts = [Attempt(workspace.system(f.problem), f.guess, workspace) for f in findings]
        with suppress(Stopped):  # what is settled by then is kept
            self.search(attempts)
        return [
            replace(finding, guess=attempt.guess)
            if attempt.evidence is None
            else replace(
                finding,
                guess=None,
                stage=self.name,
                proposal=attempt.proposal,
                evidence=attempt.evidence,
            )
            for finding, attempt in zip(findings, attempts, strict=True)
        ]

    @abstractmethod
    def search(self, attempts: list[Attempt]) -> None:
        """Give each attempt its evidence or, failing that, a guess."""


class Growing(OneByOne):
    """Applies a `method` to working sets, for as long as its answers make them grow."""

    exact: ClassVar[bool]
    method: ClassVar[Any]

    def search(self, attempts: list[Attempt]) -> None:
        peelings = {a: None if self.exact else Peeling(a.system) for a in attempts}
        while attempts:
            self.workspace.clock.check()
            trials = {a: trial for a in attempts if (trial := a.trial(peelings[a]))}
            type(self).method(list(trials.values()), self.workspace)
            for attempt, trial in trials.items():
                if attempt.evidence is None and not attempt.grown:
                    attempt.hand_on(trial.duals)
            attempts = [attempt for attempt in attempts if attempt.grown and not attempt.evidence]


class LeastSquares(Growing):
    name = "least_squares"
    exact = False
    method = methods.least_squares

    def suits(self, finding: Finding) -> bool:
        return self._entries(finding) <= shrinking.SMALL


class Interior(Growing):
    name = "interior"
    exact = False
    method = methods.interior_point

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        if self.workspace.devices.gpu is None:
            return super().batches(findings)
        return (findings[k : k + GPU_TOGETHER] for k in range(0, len(findings), GPU_TOGETHER))


class Zoom(Growing):
    name = "zoom"
    exact = True
    method = methods.zoom


class Wolfe(Growing):
    name = "wolfe"
    exact = True
    method = methods.wolfe


def decide(system: System, workspace: Workspace) -> Plane | Core:
    """Settle a system that is no problem of the run's, such as one on fewer columns."""
    guess = None
    for stage in (LeastSquares, Interior, Zoom, Wolfe):
        attempt = Attempt(system, guess, workspace)
        stage(workspace).search([attempt])
        if attempt.evidence is not None:
            return attempt.evidence
        guess = attempt.guess
    raise AssertionError("Wolfe's algorithm always ends in a proof")
