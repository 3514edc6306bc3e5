"""The checker's judgement of proposals, in batches. One that it refuses is open again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.stage import Stage, in_batches
from sepgpu.proof import cores, planes
from sepgpu.proof.cores import Core
from sepgpu.proof.planes import Plane


def _judged(finding: Finding, evidence: Plane | Core | None) -> Finding:
    if evidence is None:
        return replace(finding, stage=None, proposal=None)
    return replace(finding, evidence=evidence, guess=None)


class ProvePlanes(Stage):
    phase = Phase.PROVE

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        return [f.evidence is None and isinstance(f.proposal, np.ndarray) for f in findings]

    def run(self, findings: list[Finding]) -> list[Finding]:
        problems = [finding.problem for finding in findings]
        weights = [f.proposal for f in findings if isinstance(f.proposal, np.ndarray)]
        proofs = planes.prove_many(self.workspace.dataset, problems, weights)
        return list(map(_judged, findings, proofs))


class ProveCores(Stage):
    phase = Phase.PROVE

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        return [f.evidence is None and isinstance(f.proposal, WeightedLines) for f in findings]

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return in_batches(findings, (len(finding.core.rows) ** 2 for finding in findings))

    def run(self, findings: list[Finding]) -> list[Finding]:
        proposals = [finding.core for finding in findings]
        named = self.workspace.named([finding.problem for finding in findings], proposals)
        proofs = iter(cores.prove_many([lines for lines in named if lines is not None]))
        return [
            _judged(finding, None if lines is None else next(proofs))
            for finding, lines in zip(findings, named, strict=True)
        ]
