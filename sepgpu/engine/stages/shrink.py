"""From lines that nearly cancel to a core."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.stage import Search, in_batches
from sepgpu.kernels import shrinking
from sepgpu.proof.exact import Floats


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
        guesses = [f.guess.only(np.flatnonzero(f.guess.weights > 0)) for f in findings if f.guess]
        written = self.workspace.in_floats([finding.problem for finding in findings], guesses)
        return list(map(self._shrunk, findings, guesses, written))

    def _shrunk(self, finding: Finding, guess: WeightedLines, lines: Floats) -> Finding:
        if (found := shrinking.shrink(lines, guess.weights)) is None:
            return finding
        positions, weights = found
        core = replace(guess.only(positions), weights=weights)
        return replace(finding, stage=self.name, proposal=core)
