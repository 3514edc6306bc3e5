"""From lines that nearly cancel to a core, in batches, on the CPU or a GPU."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np
from msgspec.structs import replace

from sepgpu.data.limits import require_memory
from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.residence import Residence
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.stage import ResidentSearch, in_batches
from sepgpu.kernels import shrinking
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.resident import Resident
from sepgpu.proof.exact import Floats
from sepgpu.proof.problem import Problem

CPU_ENTRIES = 1 << 20  # in the lines of one batch
CPU_COLUMNS = 150  # beyond which a problem's own pivots outweigh the calls that a batch shares
SINGLES_PER_ENTRY = 4  # on a GPU, since the lines are in float64, and are copied
BYTES_PER_ENTRY = 32


class Shrink(ResidentSearch):
    """Proposes a core, where an earlier search has guessed at a conflict."""

    name = "shrink"
    phase = Phase.SHRINK

    def suits(self, finding: Finding) -> bool:
        guess = finding.guess
        return guess is not None and guess.cancel and len(guess.rows) > 1

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        """Those with about as many lines go together, so that little is padding."""
        yield from ([finding] for finding in findings if finding.problem.planes > 1)
        two_sided = [finding for finding in findings if finding.problem.planes == 1]
        two_sided.sort(key=lambda finding: len(_guess(finding).rows))
        backend, columns = self.workspace.devices.backend, self._columns
        most = self.workspace.devices.stack_entries // SINGLES_PER_ENTRY
        if backend.on_host:
            most = CPU_ENTRIES if columns <= CPU_COLUMNS else 0
        yield from in_batches(two_sided, (len(_guess(f).rows) * columns for f in two_sided), most)

    @property
    def _columns(self) -> int:
        return self.workspace.dataset.matrix.shape[1] + 1

    def run(self, findings: list[Finding]) -> list[Finding]:
        self.workspace.clock.check()
        problems, guesses = [f.problem for f in findings], list(map(_guess, findings))
        devices, work = self.workspace.devices, partial(self._cores, problems, guesses)
        planes, lines = problems[0].planes, len(guesses[0].rows)
        if planes > 1 and planes * lines * self._columns <= shrinking.SMALL:
            cores = work(devices.cpu)
        else:
            cores = devices.run(work, len(guesses) > 1)
        return [
            finding if core is None else replace(finding, stage=self.name, proposal=core)
            for finding, core in zip(findings, cores, strict=True)
        ]

    def _cores(
        self, problems: list[Problem], guesses: list[WeightedLines], backend: Backend
    ) -> list[WeightedLines | None]:
        entries = sum([len(guess.rows) for guess in guesses]) * self._columns
        if problems[0].planes > 1 or (backend.on_host and entries <= shrinking.SMALL):
            written = zip(self.workspace.in_floats(problems, guesses), guesses, strict=True)
            found = [
                shrinking.shrink(lines, own.weights, backend=backend) for lines, own in written
            ]
        else:
            resident = Residence.of(self.workspace).on(backend)
            if backend.on_host or not resident.exact:
                require_memory(BYTES_PER_ENTRY * entries, "shrinking these rows to a core")
            found = self._on_resident_rows(problems, guesses, resident)
        return [
            core and WeightedLines(guess.rows[core[0]], guess.rivals[core[0]], core[1], cancel=True)
            for guess, core in zip(guesses, found, strict=True)
        ]

    def _on_resident_rows(
        self, problems: list[Problem], guesses: list[WeightedLines], resident: Resident
    ) -> list[shrinking.Cancelling | None]:
        """The device builds the lines from the rows that it has, given only their numbers."""
        workspace, backend = self.workspace, resident.backend
        sizes = np.array([len(guess.rows) for guess in guesses])
        real = np.arange(sizes.max()) < sizes[:, None]
        rows, shares = np.full(real.shape, resident.blank), np.zeros(real.shape)
        rows[real] = Residence.of(workspace).resident_rows(problems, [g.rows for g in guesses])
        signs = 1 - 2 * np.concatenate([guess.rivals for guess in guesses])
        shares[real] = signs * np.concatenate([guess.weights for guess in guesses])
        stack = resident.narrow_stack(rows)
        shares = shrinking.projected(backend, stack, shares, workspace.clock.check)
        if not resident.exact:  # a core of rounded rows may be no core of the data
            stack = backend.put(_padded(workspace.in_floats(problems, guesses)))
            shares = abs(shares)
        return shrinking.cores(backend, stack, shares, workspace.clock.check)


def _guess(finding: Finding) -> WeightedLines:
    assert finding.guess is not None
    return finding.guess


def _padded(matrices: list[Floats]) -> Floats:
    stack = np.zeros((len(matrices), *np.max([matrix.shape for matrix in matrices], axis=0)))
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: len(matrix), : matrix.shape[1]] = matrix
    return stack
