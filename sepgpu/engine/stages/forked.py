"""On the CPU, batches of many small problems go through the stages in copies of the process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from time import perf_counter

from sepgpu.engine import referee
from sepgpu.engine.findings import Finding
from sepgpu.engine.residence import Residence
from sepgpu.engine.runtime import forks
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.runtime.executor import Flow
from sepgpu.engine.stages.stage import Stage
from sepgpu.engine.workspace import Workspace
from sepgpu.proof.problem import Problem

FEWEST_PROBLEMS = 1000  # in a run
FEWEST_IN_BATCH = 32
MOST_SECONDS = 1  # that a copy goes on with a batch, since an interruption loses what it holds


class Forked(Stage):
    """Takes the batches of the first of some `stages` through all of them.

    What a copy could not finish comes back as it stands, for the same stages in this process.
    """

    phase = Phase.SEARCH

    def __init__(self, workspace: Workspace, stages: Sequence[Stage]) -> None:
        super().__init__(workspace)
        self._stages = stages
        # What the copies would each have to make, they share if it is made first.
        Residence.of(workspace).on(workspace.devices.cpu)
        if workspace.settings.referee == "reduced":
            referee.load()
        self._call = workspace.exits.enter_context(forks.copies(workspace.workers, self._finish))

    @staticmethod
    def pays(workspace: Workspace) -> bool:
        many = workspace.workers > 1 and workspace.problems >= FEWEST_PROBLEMS
        return many and forks.allowed and workspace.devices.gpu is None

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        selected = self._stages[0].select(findings)
        return selected if sum(selected) >= FEWEST_IN_BATCH else ()

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return self._stages[0].batches(findings)

    def run(self, findings: list[Finding]) -> list[Finding]:
        further, phases = self._call(findings) or (findings, {})
        for phase, seconds in phases.items():
            self.workspace.clock.add(phase, seconds)
        return further

    def _finish(self, findings: list[Finding]) -> tuple[list[Finding], dict[Phase, float]]:
        clock = self.workspace.clock
        clock.phases = dict.fromkeys(Phase, 0.0)
        latest, deadline = dict[Problem, Finding](), perf_counter() + MOST_SECONDS
        for news in Flow(self._stages, findings, workers=0).progress():
            latest |= {finding.problem: finding for finding in news.ahead + news.finished}
            if perf_counter() > deadline:
                break
        return list(latest.values()), clock.phases
