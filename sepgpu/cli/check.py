"""`sepgpu check`: separability of the user's own data."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sepgpu import files
from sepgpu.cli import options
from sepgpu.cli.session import Session, announce
from sepgpu.data.options import ReadingOptions
from sepgpu.errors import InputError

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.engine.separability.problems import Problem
    from sepgpu.engine.separability.results import Finding


@options.with_reading
def check(
    source: options.Source,
    *,
    reading: ReadingOptions,
    all_pairs: options.AllPairs = False,
    one_vs_rest: options.OneVsRest = False,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="LABEL", help="Only these classes. Repeatable.")
    ] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Only this split's rows.")] = None,
    explain: Annotated[
        bool, Option("--explain", help="Complete, quasi-complete or no separation, and its cause.")
    ] = False,
    max_margin: Annotated[
        bool, Option("--max-margin", help="Find the widest separating hyperplane.")
    ] = False,
    time_limit: options.TimeLimit = None,
    device: options.Device = options.DeviceName.auto,
    referee: options.Referee = options.RefereeName.reduced,
    scheduler: options.Scheduler = None,
    json_file: options.JsonFile = None,
    certificates: options.Certificates = None,
    report_file: options.ReportFile = None,
) -> None:
    """Can a hyperplane separate the classes of your data?"""
    files.require_distinct([Path(source), reading.labels], [json_file, report_file])
    session = Session(json_file, report_file, certificates, scheduler)

    from sepgpu.data import sources
    from sepgpu.engine.separability.problems import pose
    from sepgpu.engine.separability.settings import Settings
    from sepgpu.report import document, terminal

    settings = Settings(device.value, referee.value, explain, max_margin, time_limit)
    dataset = announce(sources.load(source, **reading.record()))
    problems = pose(
        dataset, split, all_pairs=all_pairs, one_vs_rest=one_vs_rest, classes=classes or ()
    )
    known = _resume(dataset, problems, certificates) if certificates else []
    if known:
        notice = f"Resuming: {len(known):,} of {len(problems):,} verdicts come from certificates."
        terminal.notice(notice)
        dataset = replace(dataset, notices=(*dataset.notices, notice))
    results = session.solve(dataset, problems, settings, known)
    found = document.build("check", results, certificates is not None)
    if json_file or report_file:
        from sepgpu.report import evidence

        evidence.add(found, results)
    session.finish(found)


def _resume(dataset: Dataset, problems: Sequence[Problem], folder: Path) -> list[Finding]:
    """What the certificates already in the folder prove about these problems."""
    from sepgpu.engine.separability import certificate, verification
    from sepgpu.engine.separability.results import Finding

    present = {path.name for path in folder.glob("*.json")}
    names = [
        name for p in problems if (name := certificate.file_name(dataset.classes, p)) in present
    ]

    def read(name: str) -> object:
        with suppress(InputError, OSError):
            return files.read_json(folder / name)
        return None

    outcomes = verification.verify(dataset, names, read)
    return [outcome for outcome in outcomes if isinstance(outcome, Finding)]
