"""What every stage has in common: its time is charged, and its failures become reasons."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import ClassVar

from msgspec.structs import replace

from sepgpu.data.limits import TooLargeError
from sepgpu.engine.apart import long_calls_apart
from sepgpu.engine.findings import Finding
from sepgpu.engine.runtime.clock import Phase, Reason, Stop, Stopped
from sepgpu.engine.workspace import Workspace

BATCH_ENTRIES = 400_000  # in the lines that one worker writes out at a time, unless one has more
FAILURES = (Stopped, MemoryError, TooLargeError)  # those that end a problem, and not the run


def stop_for(failure: Exception) -> Stop:
    if isinstance(failure, Stopped):
        return failure.stop
    return Stop(Reason.MEMORY, str(failure) if isinstance(failure, TooLargeError) else "")


class Stage(ABC):
    phase: ClassVar[Phase]

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def needed(self) -> bool:
        """Whether this run can have any work for it."""
        return True

    @abstractmethod
    def select(self, findings: list[Finding]) -> Sequence[bool]:
        """Which findings it has something to do for."""

    def batches(self, findings: list[Finding]) -> Iterable[list[Finding]]:
        """The lists that it should be run on: by default, all together."""
        return [findings]

    @abstractmethod
    def run(self, findings: list[Finding]) -> list[Finding]:
        """The same findings, further on."""

    def stopped(self, finding: Finding, stop: Stop) -> Finding:
        """What becomes of a finding that it could not finish."""
        return replace(finding, stop=stop, guess=None)

    def __call__(self, findings: list[Finding]) -> list[Finding]:
        """Run, and share among the findings whatever time `run` has not charged itself."""
        start = perf_counter()
        with self.workspace.clock.phase(self.phase), long_calls_apart(self.workspace):
            further = self._run_or_stop(findings)
        charged = sum([f.seconds for f in further]) - sum([f.seconds for f in findings])
        share = (perf_counter() - start - charged) / len(further)
        return [replace(finding, seconds=finding.seconds + share) for finding in further]

    def _attempt(self, findings: list[Finding]) -> list[Finding]:
        return self.run(findings)

    def _run_or_stop(self, findings: list[Finding]) -> list[Finding]:
        """A list that runs out of memory is halved."""
        try:
            return self._attempt(findings)
        except FAILURES as error:
            stop = stop_for(error)
        if stop.reason is Reason.MEMORY and (half := len(findings) // 2):
            return self._run_or_stop(findings[:half]) + self._run_or_stop(findings[half:])
        return [self.stopped(finding, stop) for finding in findings]


class Search(Stage):
    """A stage that settles open problems. Their results carry its `name`."""

    name: ClassVar[str]
    phase = Phase.SEARCH

    def select(self, findings: list[Finding]) -> Sequence[bool]:
        return [f.stage is None and f.stop is None and self.suits(f) for f in findings]

    def suits(self, finding: Finding) -> bool:
        """Whether it is worth trying on an open problem."""
        return True

    def _attempt(self, findings: list[Finding]) -> list[Finding]:
        """Each finding notes where its latest search ran."""
        devices = self.workspace.devices
        devices.used_gpu()  # forget earlier work
        further = self.run(findings)
        on_gpu = devices.used_gpu()
        return [f if f.on_gpu == on_gpu else replace(f, on_gpu=on_gpu) for f in further]


class ResidentSearch(Search):
    """A search on a copy of the rows. Out of memory, it hands on to those that keep none."""

    def stopped(self, finding: Finding, stop: Stop) -> Finding:
        return finding if stop.reason is Reason.MEMORY else super().stopped(finding, stop)


def in_batches(
    findings: list[Finding], entries: Iterable[int], most: int = BATCH_ENTRIES
) -> Iterable[list[Finding]]:
    """Runs of findings whose `entries` add up to about `most`."""
    batch: list[Finding] = []
    total = 0
    for finding, own in zip(findings, entries, strict=True):
        if batch and total + own > most:
            yield batch
            batch, total = [], 0
        batch.append(finding)
        total += own
    if batch:
        yield batch
