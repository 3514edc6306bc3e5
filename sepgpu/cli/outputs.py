"""Where a command's results go. A bad place is refused early, and a failed write costs no other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from sepgpu import files
from sepgpu.cli import suffixes

if TYPE_CHECKING:
    from sepgpu.report.saved import AnyDocument

MOST_FAILURES = 2  # named at each end of the list: a full disk can fail a write for every problem


@dataclass
class Outputs:
    """The results file, the page, and a `folder` of certificates, figures or tables.

    `inputs` are the files that the command reads. Making this refuses, before any work, a place
    that cannot be written or that is taken, and a name that promises another format.
    """

    json_file: Path | None = None
    report_file: Path | None = None
    folder: Path | None = None
    inputs: Iterable[Path] = field(default=(), kw_only=True)
    other_file: Path | None = field(default=None, kw_only=True)  # which the command writes itself
    failures: list[files.WriteError] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.json_file = self.json_file and files.expanded(self.json_file)
        self.report_file = self.report_file and files.expanded(self.report_file)
        self.folder = self.folder and files.expanded(self.folder)
        outputs = [self.json_file, self.report_file, self.other_file, self.folder]
        self.inputs = list(self.inputs) if any(outputs) else []
        files.require_distinct(self.inputs, outputs)
        for file in (self.json_file, self.report_file, self.other_file):
            files.require_unnested(file, outputs)
            files.require_writable(file)
        files.require_writable(self.folder, folder=True)
        suffixes.require_json(self.json_file)
        suffixes.require_page(self.report_file)
        suffixes.require_folder(self.folder)

    def reserve(self, is_ours: files.NameTest) -> None:
        """Refuse an input or another output under a name that will be written in the folder."""
        if self.folder:
            others = [self.json_file, self.report_file, self.other_file]
            taken = [*self.inputs, *filter(None, others)]
            files.require_free_names(self.folder, is_ours, taken)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Carry on after a failed write, which `exit` reports."""
        try:
            yield
        except files.WriteError as failure:
            self.failures.append(failure.with_traceback(None))

    def save(self, document: AnyDocument) -> None:
        if self.json_file:
            with self.writing():
                files.write_json(self.json_file, document)
        if self.report_file:
            from sepgpu.report import page

            with self.writing():
                files.write(self.report_file, page.render(document))

    def tell_failures(self) -> None:
        from sepgpu.report import terminal

        messages = list(dict.fromkeys(str(failure) for failure in self.failures))
        left = len(messages) - 2 * MOST_FAILURES
        if left > 1:  # the last ones stay, since the results and the page are written last
            messages[MOST_FAILURES:-MOST_FAILURES] = [f"cannot write {left:,} more files"]
        for message in messages:
            terminal.notice(f"error: {message}")

    def exit(self, status: int = 0) -> NoReturn:
        """End the command with `status` or, if a write failed, with its error and 2."""
        self.tell_failures()
        raise typer.Exit(2 if self.failures else status)
