"""What the commands share: notices and, for `bench` and `check`, solving and ending."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NoReturn

from sepgpu.cli.outputs import Outputs

if TYPE_CHECKING:
    from sepgpu.cli.certificates import CertificateFolder
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.findings import Finding
    from sepgpu.engine.results import Results
    from sepgpu.engine.settings import Settings
    from sepgpu.proof.problem import Problem
    from sepgpu.report.schema import Document

INTERRUPTED = 130


def announce(dataset: Dataset) -> Dataset:
    from sepgpu.report import terminal

    for notice in dataset.notices:
        terminal.notice(notice, "bold")
    return dataset


@dataclass
class Session(Outputs):
    """A run of `bench` or `check`. Its `folder` is for the certificates."""

    scheduler: str | None = None
    certificates: CertificateFolder | None = field(default=None, init=False)
    notices: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler:  # the results tell of a lost cluster, and Dask's log would bury them
            os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
            logging.getLogger("distributed.client").disabled = True  # it has a level of its own

    def notify(self, notice: str) -> None:
        """Say it now, and keep it for the results and the page."""
        from sepgpu.report import terminal

        self.notices.append(notice)
        terminal.notice(notice)

    def solve(
        self, dataset: Dataset, problems: Sequence[Problem], settings: Settings, resume: bool
    ) -> Results:
        """Solve, saving each certificate as soon as it exists. Ctrl-C keeps what is finished."""
        from sepgpu.engine import run
        from sepgpu.report import terminal

        known = []
        if self.folder:
            from sepgpu.cli.certificates import CertificateFolder

            folder = self.certificates = CertificateFolder(self, dataset, problems, resume)
            known = [folder.verified[p] for p in problems if resume and p in folder.verified]
        if known:
            count = f"{len(known):,} of {len(problems):,}"
            self.notify(f"Resuming: {count} verdicts come from certificates.")
        with terminal.progress("problems", len(problems)) as advance:
            listener = run.Listener(
                device=lambda name: terminal.notice(f"device: {name}"),
                notice=lambda text: terminal.notice(text, "bold"),
                proved=self._save_certificates,
                finished=advance,
            )
            results = run.solve(
                dataset,
                problems,
                settings,
                scheduler=self.scheduler,
                known=known,
                listener=listener,
                keep_on_interrupt=True,
            )
        return replace(results, notices=(*self.notices, *results.notices))

    def _save_certificates(self, findings: list[Finding]) -> None:
        if self.certificates:
            for finding in findings:
                with self.writing():
                    self.certificates.save(finding)

    def document(self, command: str, results: Results) -> Document:
        from sepgpu.report import document

        saved_as = self.certificates.name if self.certificates else None
        return document.build(command, results, saved_as)

    def finish(self, document: Document, incomplete: bool = False) -> NoReturn:
        """Save first, so that a closed pipe loses nothing; then print, and exit.

        It is `incomplete` if it lacks something that was asked for, besides its problems' results.
        """
        import typer

        from sepgpu.report import prose, screen, terminal

        self.save(document)
        screen.show(document)
        if document.interrupted:
            self.tell_failures()
            terminal.notice("Interrupted: the finished results are kept.", "bold")
            raise typer.Exit(INTERRUPTED)
        unfinished = incomplete or any(entry.reason for entry in document.problems)
        self.exit(int(unfinished or bool(prose.differences(document))))
