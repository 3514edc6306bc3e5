"""`sepgpu check`: separability of the user's own data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Option

from sepgpu.cli import options
from sepgpu.cli.inputs import data_files
from sepgpu.cli.session import Session, announce
from sepgpu.cli.switches import with_switches
from sepgpu.data.options import ReadingOptions
from sepgpu.engine.switches import ANALYSIS_SWITCHES, KIND_SWITCHES, Asked

if TYPE_CHECKING:
    from sepgpu.data.dataset import Dataset
    from sepgpu.documents.usage import Usage
    from sepgpu.engine.settings import Settings
    from sepgpu.report.schema import Document


@options.with_reading
@with_switches(*KIND_SWITCHES, *ANALYSIS_SWITCHES)
def check(
    source: options.Source,
    *,
    asked: Asked,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="LABEL", help="Only these classes. Repeatable.")
    ] = None,
    split: Annotated[str | None, Option(metavar="NAME", help="Only this split's rows.")] = None,
    suspects: Annotated[
        int | None, Option(metavar="N", help="List the N likeliest label errors: an estimate.")
    ] = None,
    reading: ReadingOptions,
    time_limit: options.TimeLimit = None,
    device: options.Device = options.DeviceName.auto,
    referee: options.Referee = options.RefereeName.reduced,
    scheduler: options.Scheduler = None,
    json_file: options.JsonFile = None,
    certificates: options.Certificates = None,
    report_file: options.ReportFile = None,
) -> None:
    """Can a hyperplane separate the classes of your data?"""
    inputs = data_files(source, reading.labels)
    session = Session(json_file, report_file, certificates, scheduler, inputs=inputs)

    from sepgpu.data import sources
    from sepgpu.engine.held_out import on_test
    from sepgpu.engine.posing import pose
    from sepgpu.engine.settings import Settings

    settings = Settings(device.value, referee.value, time_limit, asked.analyses)
    dataset = announce(sources.read(source, reading))
    problems = pose(dataset, split, asked.kinds, classes or (), session.notify)
    if suspects is not None:
        from sepgpu.probes.suspects import require_possible

        require_possible(dataset.split(split), suspects)
    results = session.solve(dataset, problems, settings, resume=True)
    document = session.document("check", results)
    counts = on_test(dataset, [result.finding for result in results])
    for entry, count in zip(document.problems, counts, strict=True):
        entry.test = count
    if suspects is not None and not results.interrupted:
        _add_suspects(
            document, results.usage, dataset.split(split), suspects, classes or [], settings
        )
    if json_file or report_file:
        from sepgpu.report import evidence

        evidence.add(document, results)
    session.finish(document, incomplete=suspects is not None and document.suspects is None)


def _add_suspects(
    document: Document,
    usage: Usage,
    data: Dataset,
    count: int,
    classes: list[str],
    settings: Settings,
) -> None:
    """Ctrl-C here costs none of the verdicts."""
    from sepgpu.documents.envelope import usage_fields
    from sepgpu.probes.suspects import OUT_OF_TIME, find_in_time_left
    from sepgpu.report import suspects, terminal

    try:
        found, own = find_in_time_left(data, count, classes, settings, document.seconds)
        if found is None:
            document.data.notices.append(OUT_OF_TIME)
            terminal.notice(OUT_OF_TIME, "bold")
        else:
            suspects.add(document, found, data)
            for field, value in usage_fields(usage.plus(own)).items():
                setattr(document, field, value)
    except KeyboardInterrupt:
        document.interrupted = True
