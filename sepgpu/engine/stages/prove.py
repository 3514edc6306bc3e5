"""The checker's judgement of proposals, in batches. One that it refuses is open again."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.stage import Stage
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

    def run(self, findings: list[Finding]) -> list[Finding]:
        systems = [
            self.workspace.subsystem(finding.problem, finding.proposal)
            for finding in findings
            if isinstance(finding.proposal, WeightedLines)
        ]
        proofs = iter(cores.prove_many([system.lines for system in systems if system]))
        return [
            _judged(finding, next(proofs) if system else None)
            for finding, system in zip(findings, systems, strict=True)
        ]
