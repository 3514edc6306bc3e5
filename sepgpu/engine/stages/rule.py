"""Clarabel's second opinion, on LPs made from the data's rows and the search's proposals.

Nothing here reads what the checker found, so a wrong proposal gets the wrong status.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sepgpu.data.matrix import chunks
from sepgpu.data.numbers import as_integers
from sepgpu.engine import referee
from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.clock import Phase, Stop
from sepgpu.engine.stages.stage import Stage, in_batches
from sepgpu.engine.workspace import Workspace
from sepgpu.kernels import shrinking
from sepgpu.kernels import tolerances as tol
from sepgpu.proof.exact import Floats, whole
from sepgpu.proof.planes import approximate
from sepgpu.proof.problem import Comparisons, Problem

PLANES_AT_ONCE = 4096


def _ruled(finding: Finding, status: str) -> Finding:
    return replace(finding, ruling=status, proposal=None)


class Reduced(Stage):
    phase = Phase.RULE

    def needed(self) -> bool:
        return self.workspace.settings.referee == "reduced"

    def stopped(self, finding: Finding, stop: Stop) -> Finding:
        """A ruling that fails costs neither the verdict nor the work after it."""
        return _ruled(finding, referee.NO_STATUS)


class RuleOnPlanes(Reduced):
    """The whole LP, with each w confined to the proposal's direction, and the biases free.

    Of the lines that compare the same two scores, only the one with the lowest margin binds.
    """

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        return [isinstance(finding.proposal, np.ndarray) for finding in findings]

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        by_planes: dict[int, list[Finding]] = {}
        for finding in findings:
            by_planes.setdefault(finding.problem.planes, []).append(finding)
        for alike in by_planes.values():
            yield from (alike[k : k + PLANES_AT_ONCE] for k in range(0, len(alike), PLANES_AT_ONCE))

    def run(self, findings: list[Finding]) -> list[Finding]:
        problems = [finding.problem for finding in findings]
        proposals = [f.proposal for f in findings if isinstance(f.proposal, np.ndarray)]
        statuses = referee.rule_on_directions(self._lowest_in_floats(problems, proposals))
        for k, status in enumerate(statuses):
            if status != referee.FEASIBLE:  # a thin gap may be lost in floats
                lowest = self._lowest_exactly(problems[k], proposals[k])
                (statuses[k],) = referee.rule_on_directions(lowest[None])
        return list(map(_ruled, findings, statuses))

    def _lowest_in_floats(self, problems: list[Problem], proposals: list[NDArray[Any]]) -> Floats:
        """The lowest margin for each problem, winner and rival; infinite where there is no line."""
        dataset, scores = self.workspace.dataset, problems[0].planes + 1
        near = np.array([w if w.dtype != object else approximate(w[None])[0][0] for w in proposals])
        planes = np.zeros((len(near), scores, near.shape[1] // (scores - 1)), near.dtype)
        planes[:, 1:] = near.reshape(len(near), scores - 1, -1)
        dtype = np.result_type(dataset.matrix.values.dtype, near.dtype)
        comparisons = Comparisons.of(dataset, problems)
        lowest = np.full((len(near), scores, scores), np.inf)
        with np.errstate(all="ignore"):  # what overflows is ruled on again, exactly
            for data, rows, which in comparisons.by_group():
                owners = comparisons.owners[which]
                winners, rivals = comparisons.winners[which], comparisons.rivals[which]
                leads = (planes[owners, winners] - planes[owners, rivals]).astype(dtype)
                w = np.ascontiguousarray(leads[:, :-1].T)
                parts = chunks(len(rows), len(which) if data.matrix.sparse else len(w))
                blocks = (
                    data.matrix.values[rows[part]].astype(dtype, copy=False) for part in parts
                )
                least = np.min([(block @ w).min(axis=0) for block in blocks], axis=0) + leads[:, -1]
                least[~np.isfinite(least)] = -1
                np.minimum.at(lowest, (owners, winners, rivals), least)
        return lowest

    def _lowest_exactly(self, problem: Problem, weights: NDArray[Any]) -> Floats:
        """The same for one problem, in integers, on the lines that floats cannot put above all."""
        system, scores = self.workspace.system(problem), problem.planes + 1
        lines, weights = system.lines, whole(weights)
        written, near = system.whole(), approximate(weights[None])[0][0]
        with np.errstate(all="ignore"):
            margins, doubts = written @ near, abs(written) @ np.abs(near) * tol.DOUBTFUL_MARGIN
            ceilings = np.full((scores, scores), np.inf)
            np.minimum.at(ceilings, (lines.winners, lines.rivals), margins + doubts)
            above = margins - doubts > ceilings[lines.winners, lines.rivals] + tol.TINY**10
        candidates = np.flatnonzero(~above)
        least: dict[tuple[int, int], Fraction] = {}
        for part in chunks(len(candidates), lines.width):
            some = lines.only(candidates[part])
            entries, integers, units = some.integers()
            scaled, unit = as_integers(weights[entries] * np.array(units, object))
            exact = integers @ np.array(scaled, object) * unit
            for pair, margin in zip(
                zip(some.winners, some.rivals, strict=True), exact, strict=True
            ):
                least[pair] = min(least.get(pair, margin), margin)
        largest = max(map(abs, least.values())) or 1
        lowest = np.full((scores, scores), np.inf)
        for pair, margin in least.items():
            lowest[pair] = margin / largest
        return lowest


class RuleOnCores(Reduced):
    """The LP on the proposed core's lines alone. If those conflict, so do all the lines."""

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        return [isinstance(finding.proposal, WeightedLines) for finding in findings]

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return in_batches(findings, (len(finding.core.rows) ** 2 for finding in findings))

    def run(self, findings: list[Finding]) -> list[Finding]:
        cores = [finding.core for finding in findings]
        written = self.workspace.in_floats([finding.problem for finding in findings], cores)
        weighted = list(map(_weighted, cores, written))
        statuses = referee.rule_on_cores(weighted, self.workspace.clock.left)
        return list(map(_ruled, findings, statuses))


def _weighted(core: WeightedLines, lines: Floats) -> Floats:
    weights = core.weights if core.cancel else shrinking.cancelling_weights(lines)
    return lines * (weights / weights.max())[:, None]


class RuleInFull(Stage):
    """The paper's LP on all the lines, in a process that can be stopped in mid-solve."""

    phase = Phase.RULE

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        if self.needed():
            self._pool = workspace.exits.enter_context(pools.processes(workspace.workers))

    def needed(self) -> bool:
        return self.workspace.settings.referee == "full"

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        return [finding.evidence is not None for finding in findings]

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return ([finding] for finding in findings)

    def run(self, findings: list[Finding]) -> list[Finding]:
        workspace, (finding,) = self.workspace, findings
        workspace.clock.check()
        lines = workspace.system(finding.problem).sparse()
        seconds = max(workspace.clock.left(), 0)
        try:
            status = self._pool.submit(referee.rule_in_full, lines, seconds).result()
        except RuntimeError:  # Clarabel ends its process when the memory runs out
            workspace.clock.check()
            status = referee.NO_STATUS
        return [_ruled(finding, status)]
