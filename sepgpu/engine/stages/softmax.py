"""The search for a softmax: fit the whole layer, and look for a conflict among few classes.

A core of some classes is a core of them all, and is far smaller: two classes need d + 2 lines, and
k classes (k - 1)·(d + 1) + 1. The fit shows which classes to try.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from sepgpu.data.matrix import Index
from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.layers import layer_for, short_lines
from sepgpu.engine.residence import Residence
from sepgpu.engine.stages.batched import Newton
from sepgpu.engine.stages.one_by_one import decide
from sepgpu.engine.stages.shrink import Shrink
from sepgpu.engine.stages.stage import ResidentSearch
from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels.backend import Backend, Singles
from sepgpu.kernels.layer import Layer
from sepgpu.proof.cores import Core
from sepgpu.proof.kinds.softmax import Softmax
from sepgpu.proof.problem import Problem

WORTH_IT = 5_000  # entries of A; least squares settles smaller problems at once
QUICK_STEPS = 40
THOROUGH_STEPS = 30
SHRINK_STEPS = (2, 5, 10)  # of convergence, after which a core is sought
THOROUGH_WIDTH = 8192  # the most weights whose Hessian is factored
PAIR_STEPS = (1, 4, 8, 14)  # after which the most confused pairs are tried,
PAIRS_AT_ONCE = 2  # this many at a time
LARGEST_GROUP = 0.75  # of the classes; a larger one costs nearly as much as all


class Layers(ResidentSearch):
    """Proposes a softmax's planes or a core, or hands on the lines that seem to conflict."""

    name = "layer"

    def suits(self, finding: Finding) -> bool:
        problem = finding.problem
        if problem.planes == 1 or not isinstance(problem, Softmax):
            return False
        data = self.workspace.dataset.split(problem.split)
        lines = int(data.counts[list(problem.members)].sum()) * problem.planes
        return lines * problem.planes * (data.matrix.shape[1] + 1) > WORTH_IT

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        return ([finding] for finding in findings)

    def run(self, findings: list[Finding]) -> list[Finding]:
        (finding,) = findings
        found = self.workspace.devices.run(lambda backend: self._search(finding.problem, backend))
        stage = None if found.proposal is None else self.name
        return [replace(finding, stage=stage, proposal=found.proposal, guess=found.guess)]

    def _search(self, problem: Problem, backend: Backend) -> Finding:
        layer, numbers = layer_for(problem, self.workspace, backend)
        dense = Residence.suits(self.workspace.dataset.split(self.workspace.scope).matrix)
        tried = np.tri(len(problem.members), dtype=bool)
        for step in self._quick_steps(layer):
            if dense and step in PAIR_STEPS and (found := self._in_pairs(problem, layer, tried)):
                return found
        if self._separates(layer):
            return self._proposing(problem, layer)
        if not dense:  # the search for sparse lines starts afresh
            return Finding(problem)
        if found := self._in_pairs(problem, layer, tried):
            return found
        for scores in _growing_groups(layer.confusion()):
            part = _among(problem, scores)
            own, own_numbers = layer_for(part, self.workspace, backend)
            own.planes[:] = layer.planes[scores]
            own.margins[:] = layer.margins[scores][:, np.searchsorted(numbers, own_numbers)]
            found = self._thoroughly(part, own, own_numbers)
            if isinstance(found.proposal, WeightedLines):
                return _widened(found, problem, scores)
        return self._thoroughly(problem, layer, numbers)

    def _quick_steps(self, layer: Layer) -> Iterator[int]:
        """Advance until the layer separates, or seems unable to. Yields between the steps."""
        for step in range(QUICK_STEPS):
            self.workspace.clock.check()
            layer.advance()
            last = layer.ridge <= steer.LAST_RIDGE * layer.scale
            if self._separates(layer) or (last and layer.in_conflict):
                return
            yield step
            layer.relax()

    def _thoroughly(self, problem: Problem, layer: Layer, numbers: Index) -> Finding:
        """Go on with exact Newton steps, under which a conflict's shortfalls come to cancel."""
        layer.ridge = steer.LAST_RIDGE * layer.scale
        converged = 0  # for so many steps
        for _ in range(THOROUGH_STEPS):
            self.workspace.clock.check()
            layer.advance(thorough=layer.planes.size <= THOROUGH_WIDTH)
            if self._separates(layer):
                return self._proposing(problem, layer)
            converged = converged + 1 if layer.converged else 0
            if converged in SHRINK_STEPS:
                guess = short_lines(layer, numbers, cancel=True)
                found = self._shrunk(Finding(problem, guess=guess))
                if found.proposal is not None:
                    return found
            layer.relax()
        guess = short_lines(layer, numbers, cancel=False)
        return Finding(problem, guess=guess if len(guess.rows) else None)

    def _separates(self, layer: Layer) -> bool:
        """For a few steps, hold out for a gap that is wider than the data's own rounding."""
        scaling, early = self.workspace.scaling, layer.ridge > steer.LAST_RIDGE * layer.scale
        rounding = np.append(scaling.rounding * scaling.scale * early, 0)
        return layer.is_separated(rounding.astype(np.float32))

    def _proposing(self, problem: Problem, layer: Layer) -> Finding:
        return Finding(problem, proposal=self.workspace.scaling.lift(layer.weights))

    def _shrunk(self, finding: Finding) -> Finding:
        shrink = Shrink(self.workspace)
        return shrink([finding])[0] if shrink.suits(finding) else finding

    def _in_pairs(self, problem: Problem, layer: Layer, tried: np.ndarray) -> Finding | None:
        """A core of one of the most confused pairs that are not yet `tried`, which this updates."""
        confusion = np.where(tried, 0, layer.confusion())
        for place in np.argsort(-confusion, axis=None)[:PAIRS_AT_ONCE].tolist():
            if confusion.flat[place] < steer.LEAST_CONFLICT:
                break
            tried.flat[place] = True
            scores = np.array(divmod(place, len(tried)))
            found = self._pair(_among(problem, scores))
            if isinstance(found.proposal, WeightedLines):
                return _widened(found, problem, scores)
        return None

    def _pair(self, pair: Problem) -> Finding:
        found = self._shrunk(Newton(self.workspace).run([Finding(pair)])[0])
        if found.proposal is None:
            with suppress(MemoryError):
                if isinstance(core := decide(self.workspace.system(pair), self.workspace), Core):
                    lines = WeightedLines(core.rows, core.rivals, core.weights, cancel=True)
                    return Finding(pair, proposal=lines, guess=lines)
        return found


def _among(problem: Problem, scores: Index) -> Softmax:
    return Softmax(problem.split, tuple(problem.members[k] for k in scores.tolist()))


def _widened(found: Finding, problem: Problem, scores: Index) -> Finding:
    """A finding on some `scores` alone, as one on the whole problem."""
    core, guess = found.proposal, found.guess
    assert isinstance(core, WeightedLines) and guess is not None
    core, guess = (replace(lines, rivals=scores[lines.rivals]) for lines in (core, guess))
    return Finding(problem, proposal=core, guess=guess)


def _growing_groups(confusion: Singles) -> Iterator[Index]:
    """Ever more of the scores that are most confused with each other: three or more, never all."""
    group = list(divmod(int(confusion.argmax()), len(confusion)))
    wanted = 3
    while confusion.any() and wanted <= LARGEST_GROUP * len(confusion):
        ties = confusion[group].sum(axis=0)
        ties[group] = -1
        group.append(int(ties.argmax()))
        if len(group) == wanted:
            yield np.sort(group)
            wanted = wanted * 3 // 2
