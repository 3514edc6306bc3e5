"""What the commands share: notices and, for `bench` and `check`, solving and ending."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from sepgpu import files
from sepgpu.cli.outputs import Outputs

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.separability.problems import Problem
    from sepgpu.engine.separability.results import Finding, Result
    from sepgpu.engine.separability.run import Results
    from sepgpu.engine.separability.settings import Settings
    from sepgpu.report.schema import Document

INTERRUPTED = 130


def given(**reading: Any) -> dict[str, Any]:
    """The reading options that the user gave."""
    return {name: value for name, value in reading.items() if value not in (None, False, [], ())}


def announce(dataset: Dataset) -> Dataset:
    from sepgpu.report import terminal

    for notice in dataset.notices:
        terminal.notice(notice, "bold")
    return dataset


@dataclass
class Session(Outputs):
    """A run of `bench` or `check`. Its `folder` is for the certificates."""

    scheduler: str | None = None
    unsaved: set[str] = field(default_factory=set, init=False)  # certificates, by file name

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler:  # the results tell of a lost cluster, and Dask's log would bury them
            os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")

    def solve(
        self,
        dataset: Dataset,
        problems: Sequence[Problem],
        settings: Settings,
        known: Iterable[Finding] = (),
    ) -> Results:
        """Solve, saving each certificate as soon as it exists. Ctrl-C keeps what is finished."""
        from sepgpu.engine.separability import certificate, run
        from sepgpu.engine.separability.clock import PENDING
        from sepgpu.report import terminal

        if self.folder:
            # Some file systems take two names that differ only in case for one.
            names = {certificate.file_name(dataset.classes, p).casefold() for p in problems}
            self.reserve(lambda name: name.casefold() in names)

        with terminal.progress("problems", len(problems)) as advance:

            def save(results: list[Result]) -> None:
                for result in results:
                    if self.folder and (proof := result.certificate):
                        name = certificate.file_name(dataset.classes, result.finding.problem)
                        self._save_certificate(self.folder / name, proof)
                advance(sum(result.reason != PENDING for result in results))

            return run.solve(
                dataset,
                problems,
                settings,
                scheduler=self.scheduler,
                known=known,
                on_device=lambda name: terminal.notice(f"device: {name}"),
                on_results=save,
                keep_on_interrupt=True,
            )

    def _save_certificate(self, path: Path, proof: object) -> None:
        self.unsaved.add(path.name)
        with self.writing():
            files.write_json(path, proof)
            self.unsaved.remove(path.name)

    def finish(self, document: Document) -> NoReturn:
        """Save first, so that a closed pipe loses nothing; then print, and exit."""
        from sepgpu.report import prose, screen, terminal

        for entry in document.problems if self.unsaved else ():
            if entry.certificate in self.unsaved:
                entry.certificate = None
        self.save(document)
        screen.show(document)
        if document.interrupted:
            self.tell_failures()
            terminal.notice("Interrupted: the finished results are kept.", "bold")
            sys.stdout.flush()
            os._exit(INTERRUPTED)  # without waiting for a worker that is deep in a library call
        unfinished = any(entry.reason for entry in document.problems)
        self.exit(int(unfinished or bool(prose.differences(document))))
