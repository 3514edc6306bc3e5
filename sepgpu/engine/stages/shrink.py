"""From lines that nearly cancel to a core."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.stage import Search, in_batches
from sepgpu.kernels import shrinking


class Shrink(Search):
    """Proposes a core, where an earlier search has guessed at a conflict."""

    name = "shrink"
    phase = Phase.SHRINK

    def suits(self, finding: Finding) -> bool:
        guess = finding.guess
        return guess is not None and guess.cancel and int((guess.weights > 0).sum()) > 1

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        columns = self.workspace.dataset.matrix.shape[1] + 1
        return in_batches(findings, (len(f.guess.rows) * columns for f in findings if f.guess))

    def run(self, findings: list[Finding]) -> list[Finding]:
        self.workspace.clock.check()
        return [self._shrink(finding) for finding in findings]

    def _shrink(self, finding: Finding) -> Finding:
        assert finding.guess is not None
        guess = _only(finding.guess, np.flatnonzero(finding.guess.weights > 0))
        system = self.workspace.subsystem(finding.problem, guess)
        assert system is not None
        if (found := shrinking.shrink(system.in_floats().lines, guess.weights)) is None:
            return finding
        return replace(finding, stage=self.name, proposal=system.weighted(*found, cancel=True))


def _only(lines: WeightedLines, positions: np.ndarray) -> WeightedLines:
    return WeightedLines(lines.rows[positions], lines.rivals[positions], lines.weights[positions])
