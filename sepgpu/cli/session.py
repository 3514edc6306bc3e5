"""What the commands share: notices and saving and, for `bench` and `check`, the solving too."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from sepgpu import files

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.separability.problems import Problem
    from sepgpu.engine.separability.results import Finding, Result
    from sepgpu.engine.separability.run import Results
    from sepgpu.engine.separability.settings import Settings
    from sepgpu.parts.schema import PartsDocument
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
class Outputs:
    """Where the results go. A place that cannot be written is refused before any work."""

    json_file: Path | None
    report_file: Path | None

    def __post_init__(self) -> None:
        files.require_writable(self.json_file)
        files.require_writable(self.report_file)

    def save(self, document: Document | PartsDocument) -> None:
        if self.json_file:
            files.write_json(self.json_file, document)
        if self.report_file:
            from sepgpu.report import page

            files.write(self.report_file, page.render(document))


@dataclass
class Session(Outputs):
    certificates: Path | None
    scheduler: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler:  # the results tell of a lost cluster, and Dask's log would bury them
            os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
        files.require_writable(self.certificates, folder=True)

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

        with terminal.progress("problems", len(problems)) as advance:

            def save(results: list[Result]) -> None:
                for result in results:
                    if self.certificates and (proof := result.certificate):
                        name = certificate.file_name(dataset.classes, result.finding.problem)
                        files.write_json(self.certificates / name, proof)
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

    def finish(self, document: Document) -> None:
        """Save first, so that a closed pipe loses nothing; then print, and exit."""
        from sepgpu.report import prose, screen, terminal

        self.save(document)
        screen.show(document)
        if document.interrupted:
            terminal.notice("Interrupted: the finished results are kept.", "bold")
            sys.stdout.flush()
            os._exit(INTERRUPTED)  # without waiting for a worker that is deep in a library call
        unfinished = any(entry.reason for entry in document.problems)
        raise typer.Exit(int(unfinished or bool(prose.differences(document))))
