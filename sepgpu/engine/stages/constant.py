"""Problems whose rows are all on one side, as those of a tag that every row carries are."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from sepgpu.engine.findings import Finding
from sepgpu.engine.stages.stage import Search


class Constant(Search):
    """The intercept alone separates them. Every later search needs rows on both sides."""

    name = "constant"

    def needed(self) -> bool:
        data = self.workspace.dataset
        return bool(data.tags) or not data.counts.all()

    def suits(self, finding: Finding) -> bool:
        return self._side(finding) != 0

    def run(self, findings: list[Finding]) -> list[Finding]:
        w = np.zeros(self.workspace.dataset.matrix.shape[1])
        return [replace(f, stage=self.name, proposal=np.append(w, self._side(f))) for f in findings]

    def _side(self, finding: Finding) -> int:
        return finding.problem.only_side(self.workspace.dataset.split(finding.problem.split))
