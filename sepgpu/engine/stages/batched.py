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
from sepgpu.kernels import separation
from sepgpu.kernels.backend import Backend, Singles
from sepgpu.kernels.batch import Batch
from sepgpu.proof.problem import Comparisons, Problem

WORTH_BATCHING = 10_000  # the data's entries times its problems
CPU_MARGINS = 1 << 21  # in all of a batch's problems: what the caches hold
ENTRIES_PER_MARGIN = 8  # of a GPU's stack, for the same: each margin comes with about 60 bytes
CPU_PRODUCTS = 7e10  # in one step's Gram matrices, so that an interruption loses only seconds
GPU_PRODUCTS = 2e12
MEANS_CLASSES = 12  # with fewer, the pairs that means settle do not pay for trying the others


class Batched(ResidentSearch):
    def needed(self) -> bool:
        matrix = self.workspace.dataset.split(self.workspace.scope).matrix
        small = matrix.shape[0] * matrix.shape[1] * self.workspace.problems <= WORTH_BATCHING
        return Residence.suits(matrix) and (not small or self.workspace.devices.gpu is not None)

    def suits(self, finding: Finding) -> bool:
        return finding.problem.planes == 1 and finding.guess is None

    def batches(self, findings: list[Finding]) -> Iterator[list[Finding]]:
        """Problems of one size go together, in tiles that take in few classes."""
        workspace, problems = self.workspace, [finding.problem for finding in findings]
        comparisons = Comparisons.of(workspace.dataset, problems)
        widths = np.bincount(comparisons.owners, comparisons.sizes())
        firsts = np.searchsorted(comparisons.owners, np.arange(len(problems)))
        leading, following = comparisons.groups[firsts], comparisons.groups[firsts + 1]
        columns = workspace.dataset.matrix.shape[1] + 1
        backend = workspace.devices.backend
        margins, products = CPU_MARGINS, CPU_PRODUCTS
        magnitudes = np.frexp(np.maximum(widths, 512))[1] // 2
        if not backend.on_host:
            margins, products = workspace.devices.stack_entries // ENTRIES_PER_MARGIN, GPU_PRODUCTS
            if len(widths) * widths.max() <= margins:  # padding costs a GPU less than more steps
                magnitudes[:] = 0
        for magnitude in np.unique(magnitudes)[::-1]:
            alike = np.flatnonzero(magnitudes == magnitude)
            widest = int(widths[alike].max())
            lines = min(widest, separation.working_size(columns))
            each = lines * columns * min(lines, columns)
            most = min(margins // max(widest, columns), int(products / each)) or 1
            tile = isqrt(most)
            alike = alike[np.lexsort((following[alike] // tile, leading[alike] // tile))]
            count = -(-len(alike) // most)
            if backend.on_host and len(findings) == workspace.problems:  # share the first work
                count = min(-(-count // workspace.workers) * workspace.workers, len(alike))
            for part in np.array_split(alike, count):
                yield [findings[k] for k in part.tolist()]

    def run(self, findings: list[Finding]) -> list[Finding]:
        self.workspace.clock.check()
        devices = self.workspace.devices
        return devices.run(lambda backend: self._run_on(backend, findings), len(findings) > 1)

    @abstractmethod
    def steps(self, batch: Batch, rounding: Singles) -> Iterable[separation.Advance]: ...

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
                for k, plane, taken in zip(step.separated.tolist(), planes, spent, strict=True):
                    problem, earlier = findings[k].problem, findings[k].seconds
                    further[k] = Finding(problem, earlier + taken, stage=self.name, proposal=plane)
                if (left := step.unseparated) is not None:
                    own = left.problems.tolist()
                    guesses = _guesses(residence, [findings[k].problem for k in own], left)
                    for k, guess in zip(own, guesses, strict=True):
                        total = findings[k].seconds + float(seconds[k])
                        further[k] = replace(findings[k], guess=guess, seconds=total)
                workspace.clock.check()
                start = perf_counter()
        return further


def _guesses(
    residence: Residence, problems: list[Problem], left: separation.Unseparated
) -> Iterator[WeightedLines]:
    """Each problem's lines that fall short. Short of a conflict, the others are worth keeping."""
    kept = (left.shortfalls > 0) | ((left.rivals >= 0) & ~left.converged[:, None])
    counts, rivals, weights = (
        kept.sum(axis=1),
        left.rivals[kept],
        left.shortfalls[kept].astype(float),
    )
    rows = residence.split_rows(problems, left.rows[kept], counts)
    ends = np.cumsum(counts).tolist()
    for start, end, converged in zip([0, *ends], ends, left.converged.tolist(), strict=False):
        yield WeightedLines(rows[start:end], rivals[start:end], weights[start:end], converged)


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

    def steps(self, batch: Batch, rounding: Singles) -> Iterable[separation.Advance]:
        return [separation.by_means(batch, rounding)]


class Newton(Batched):
    """Newton's method. It proposes a plane, or hands on the lines that seem to conflict."""

    name = "newton"

    def steps(self, batch: Batch, rounding: Singles) -> Iterable[separation.Advance]:
        return separation.search(batch, rounding)
