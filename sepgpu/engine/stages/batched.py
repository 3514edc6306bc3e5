"""The searches that advance many two-sided problems together, in float32, on the CPU or a GPU."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import isqrt
from time import perf_counter

import numpy as np
from msgspec.structs import replace

from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.residence import Residence
from sepgpu.engine.runtime.clock import Stopped
from sepgpu.engine.stages.stage import ResidentSearch
from sepgpu.kernels import newton
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.batch import Batch, Singles
from sepgpu.proof.problem import Comparisons

WORTH_BATCHING = 10_000  # the data's entries times its problems
BATCH_MARGINS = 1 << 21  # in all of a batch's problems: what the caches hold
BATCH_PRODUCTS = 7e10  # in one step's Gram matrices, so that an interruption loses only seconds
MEANS_CLASSES = 12  # with fewer, the pairs that means settle do not pay for trying the others


class Batched(ResidentSearch):
    def needed(self) -> bool:
        matrix = self.workspace.dataset.split(self.workspace.scope).matrix
        small = matrix.shape[0] * matrix.shape[1] * self.workspace.problems <= WORTH_BATCHING
        return Residence.suits(matrix) and (not small or self.workspace.devices.gpu is not None)

    def suits(self, finding: Finding) -> bool:
        return finding.problem.planes == 1

    def batches(self, findings: list[Finding]) -> Iterator[list[Finding]]:
        """Problems of one size go together, in tiles that take in few classes."""
        workspace, problems = self.workspace, [finding.problem for finding in findings]
        comparisons = Comparisons.of(workspace.dataset, problems)
        widths = np.bincount(comparisons.owners, comparisons.sizes())
        firsts = np.searchsorted(comparisons.owners, np.arange(len(problems)))
        leading, following = comparisons.groups[firsts], comparisons.groups[firsts + 1]
        columns = workspace.dataset.matrix.shape[1] + 1
        magnitudes = np.frexp(np.maximum(widths, 512))[1] // 2
        for magnitude in np.unique(magnitudes)[::-1]:
            alike = np.flatnonzero(magnitudes == magnitude)
            widest = int(widths[alike].max())
            lines = min(widest, newton.working_size(columns))
            products = lines * columns * min(lines, columns)
            most = min(BATCH_MARGINS // max(widest, columns), int(BATCH_PRODUCTS / products)) or 1
            tile = isqrt(most)
            alike = alike[np.lexsort((following[alike] // tile, leading[alike] // tile))]
            count = -(-len(alike) // most)
            if len(findings) == workspace.problems:  # the first work of the run: share it evenly
                count = min(-(-count // workspace.workers) * workspace.workers, len(alike))
            for part in np.array_split(alike, count):
                yield [findings[k] for k in part.tolist()]

    def run(self, findings: list[Finding]) -> list[Finding]:
        self.workspace.clock.check()
        devices = self.workspace.devices
        further = devices.run(lambda backend: self._run_on(backend, findings), len(findings) > 1)
        left = sum([finding.stage is None and finding.guess is None for finding in further])
        devices.searched += (len(further) - left) / self.workspace.problems
        return further

    @abstractmethod
    def steps(self, batch: Batch, rounding: Singles) -> Iterable[newton.Advance]: ...

    def _run_on(self, backend: Backend, findings: list[Finding]) -> list[Finding]:
        workspace, further = self.workspace, list(findings)
        residence, scaling = Residence.of(workspace), workspace.scaling
        batch = residence.batch(backend, [finding.problem for finding in findings])
        rounding = np.append(scaling.rounding * scaling.scale, 0).astype(np.float32)
        seconds, start = np.zeros(len(findings)), perf_counter()
        with suppress(Stopped):  # what is found by then is still proved
            for step in self.steps(batch, rounding):
                seconds[step.worked] += (perf_counter() - start) / len(step.worked)
                planes = _compact(scaling.lift(step.weights))
                spent = seconds[step.separated].tolist()
                for k, plane, own in zip(step.separated.tolist(), planes, spent, strict=True):
                    problem, earlier = findings[k].problem, findings[k].seconds
                    further[k] = Finding(problem, earlier + own, stage=self.name, proposal=plane)
                for left in step.unseparated:
                    finding = findings[left.problem]
                    rows = residence.split_rows(left.rows, finding.problem.split)
                    rivals = (left.signs < 0).astype(np.intp)
                    guess = WeightedLines(
                        rows, rivals, left.shortfalls.astype(float), left.converged
                    )
                    total = finding.seconds + float(seconds[left.problem])
                    further[left.problem] = replace(finding, guess=guess, seconds=total)
                workspace.clock.check()
                start = perf_counter()
        return further


def _compact(planes: np.ndarray) -> np.ndarray:
    """In float32, if that loses nothing."""
    with np.errstate(over="ignore"):
        singles = planes.astype(np.float32)
    return singles if (singles == planes).all() else planes


class Means(Batched):
    """The difference of the two sides' means, which settles most pairs of many classes."""

    name = "means"

    def needed(self) -> bool:
        return super().needed() and len(self.workspace.dataset.classes) >= MEANS_CLASSES

    def steps(self, batch: Batch, rounding: Singles) -> Iterable[newton.Advance]:
        return [newton.by_means(batch, rounding)]


class Newton(Batched):
    """Newton's method. It proposes a plane, or hands on the lines that seem to conflict."""

    name = "newton"

    def steps(self, batch: Batch, rounding: Singles) -> Iterable[newton.Advance]:
        return newton.search(batch, rounding)
