"""The stage that runs one analysis."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from itertools import compress

from msgspec.structs import replace

from sepgpu.engine.analyses.analysis import Analysis
from sepgpu.engine.findings import Finding
from sepgpu.engine.runtime.clock import Phase, Reason
from sepgpu.engine.stages.stage import FAILURES, Stage, stop_for
from sepgpu.engine.workspace import Workspace

INSTANT_SECONDS = 2  # after which an analysis that nobody asked for is dropped


class Analyse(Stage):
    phase = Phase.EXPLAIN

    def __init__(self, workspace: Workspace, analysis: Analysis) -> None:
        super().__init__(workspace)
        self._analysis = analysis
        option = analysis.option
        self._asked = True if option is None else workspace.settings.analyses.get(option, False)

    def needed(self) -> bool:
        return self._asked is not False

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        selected = [finding.evidence is not None and finding.stop is None for finding in findings]
        if self._asked is None:
            instant = self._analysis.is_instant
            selected = [
                s and instant(f, self.workspace) for s, f in zip(selected, findings, strict=True)
            ]
        if not any(selected):
            return selected
        wanted = iter(self._analysis.select(list(compress(findings, selected)), self.workspace))
        return [decided and next(wanted) for decided in selected]

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return self._analysis.batches(findings, self.workspace)

    def run(self, findings: list[Finding]) -> list[Finding]:
        workspace, further = self.workspace, list(findings)
        if self._asked is None:
            workspace = dataclasses.replace(
                workspace, clock=workspace.clock.within(INSTANT_SECONDS)
            )
        try:
            workspace.clock.check()
            for k, section in self._analysis.compute_all(findings, workspace):
                further[k] = replace(findings[k], sections=(*findings[k].sections, section))
        except FAILURES as error:
            stop = stop_for(error)
            if stop.reason is Reason.MEMORY and len(findings) > 1:
                raise  # the halves may fit
            if self._asked is None:
                return findings
            return [
                new if len(findings) > 1 and self._is_done(old, new) else replace(new, stop=stop)
                for old, new in zip(findings, further, strict=True)
            ]
        return further

    def _is_done(self, old: Finding, new: Finding) -> bool:
        return new is not old and self._analysis.is_final(new.sections[-1])
