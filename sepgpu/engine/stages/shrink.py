"""From lines that nearly cancel to a core, in batches, on the CPU or a GPU."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from sepgpu.data.limits import require_memory
from sepgpu.engine.findings import Finding, WeightedLines
from sepgpu.engine.residence import Residence
from sepgpu.engine.runtime.clock import Phase
from sepgpu.engine.stages.stage import ResidentSearch, in_batches
from sepgpu.kernels import shrinking
from sepgpu.kernels.backend import Backend, DeviceArray

CPU_ENTRIES = 1 << 21  # in the lines of one batch
GPU_SHARE = 4  # of a stack of float32s, since the lines are in float64, and are copied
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
        backend, columns = (
            self.workspace.devices.backend,
            self.workspace.dataset.matrix.shape[1] + 1,
        )
        most = CPU_ENTRIES if backend.on_host else backend.stack_entries() // GPU_SHARE
        yield from ([finding] for finding in findings if finding.problem.planes > 1)
        two_sided = [finding for finding in findings if finding.problem.planes == 1]
        two_sided.sort(key=lambda finding: len(_guess(finding).rows))
        yield from in_batches(two_sided, (len(_guess(f).rows) * columns for f in two_sided), most)

    def run(self, findings: list[Finding]) -> list[Finding]:
        self.workspace.clock.check()
        found = self.workspace.devices.run(lambda on: self._cores(on, findings), len(findings) > 1)
        return list(map(self._proposing, findings, found))

    def _proposing(self, finding: Finding, found: shrinking.Cancelling | None) -> Finding:
        if found is None:
            return finding
        (positions, weights), guess = found, _guess(finding)
        core = WeightedLines(guess.rows[positions], guess.rivals[positions], weights, cancel=True)
        return replace(finding, stage=self.name, proposal=core)

    def _cores(
        self, backend: Backend, findings: list[Finding]
    ) -> list[shrinking.Cancelling | None]:
        workspace, check = self.workspace, self.workspace.clock.check
        problems, guesses = [f.problem for f in findings], list(map(_guess, findings))
        sizes = np.array([len(guess.rows) for guess in guesses])
        entries = int(sizes.sum()) * (workspace.dataset.matrix.shape[1] + 1)
        if problems[0].planes > 1 or (backend.on_host and entries <= shrinking.SMALL):
            written = zip(workspace.in_floats(problems, guesses), guesses, strict=True)
            return [shrinking.shrink(lines, own.weights, backend=backend) for lines, own in written]
        if backend.on_host:
            require_memory(BYTES_PER_ENTRY * entries, "shrinking these rows to a core")

        residence = Residence.of(workspace)
        resident, real = residence.on(backend), np.arange(sizes.max()) < sizes[:, None]
        rows, shares = np.full(real.shape, resident.blank), np.zeros(real.shape)
        rows[real] = residence.resident_rows(problems, [guess.rows for guess in guesses])
        signs = 1 - 2 * np.concatenate([guess.rivals for guess in guesses])
        shares[real] = signs * np.concatenate([guess.weights for guess in guesses])
        stack = resident.narrow_stack(rows)
        shares = shrinking.projected(backend, stack, shares, check)
        if not resident.exact:
            stack, shares = self._in_float64(backend, findings, real.shape[1]), np.abs(shares)
        return shrinking.cores(backend, stack, shares, check)

    def _in_float64(self, backend: Backend, findings: list[Finding], height: int) -> DeviceArray:
        """The guesses' lines, where the resident rows are too rough to find a core among."""
        problems, guesses = [f.problem for f in findings], list(map(_guess, findings))
        written = self.workspace.in_floats(problems, guesses)
        stack = np.zeros((len(written), height, max(lines.shape[1] for lines in written)))
        for padded, lines in zip(stack, written, strict=True):
            padded[: len(lines), : lines.shape[1]] = lines
        return backend.put(stack)


def _guess(finding: Finding) -> WeightedLines:
    assert finding.guess is not None
    return finding.guess
