"""`sepgpu model`: does a regression have finite estimates?"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sepgpu import files
from sepgpu.cli import options
from sepgpu.cli.help import Group
from sepgpu.cli.inputs import data_files
from sepgpu.cli.outputs import Outputs
from sepgpu.cli.session import INTERRUPTED
from sepgpu.data.options import ReadingOptions

if TYPE_CHECKING:
    from sepgpu.engine.settings import Settings
    from sepgpu.models.schema import ModelDocument
    from sepgpu.proof.models.constraints import Constraints

SEPARATED = 3  # the exit status under --require-overlap
FAMILIES = (
    "binomial, multinomial, cumulative, adjacent, sequential, poisson or log-binomial. "
    "[default: binomial for two values, multinomial for text with more]"
)


@options.with_reading
def model(
    source: Annotated[str, Argument(metavar="SOURCE", help="A file that holds a table.")],
    formula: Annotated[
        str, Argument(metavar="FORMULA", help="As in R or fixest: 'y ~ x * group | person'.")
    ],
    *,
    family: Annotated[str | None, Option(metavar="NAME", help=FAMILIES)] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Frequency weights; 0 leaves a row out.")
    ] = None,
    order: Annotated[
        str | None, Option(metavar="A,B,C", help="The outcome's levels, lowest first.")
    ] = None,
    tag: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the table with a `separated` column.",
            rich_help_panel=Group.SAVING,
        ),
    ] = None,
    require_overlap: Annotated[
        bool, Option("--require-overlap", help="Exit with 3 if a row is separated, or nearly.")
    ] = False,
    reading: ReadingOptions,
    time_limit: options.TimeLimit = None,
    device: options.Device = options.DeviceName.auto,
    referee: options.Referee = options.RefereeName.reduced,
    json_file: options.JsonFile = None,
    certificates: options.Certificates = None,
    report_file: options.ReportFile = None,
) -> None:
    """Does a regression have finite estimates? If not, which rows and coefficients are at fault?"""
    tag = tag and files.expanded(tag)
    inputs = data_files(source)
    outputs = Outputs(json_file, report_file, certificates, inputs=inputs, other_file=tag)

    from sepgpu.data import sources
    from sepgpu.data.formulas import reading as regressions
    from sepgpu.data.formulas.specifying import specification
    from sepgpu.models import building, checking
    from sepgpu.report import model as model_report
    from sepgpu.report import tagged, terminal

    asked = specification(formula, family, weights, order)
    settings = checking.settings(device.value, referee.value, time_limit)
    if tag:
        tagged.require_known_format(tag)
    with sources.open_table(source, reading) as (table, name):
        draft = regressions.draft(table, asked, reading, name)
        copy = tagged.Copy(table, tag, reading) if tag else None
    built = building.build(draft, settings, keep_on_interrupt=True)
    for notice in built.constraints.regression.notices:
        terminal.notice(notice, "bold")
    if built.stopped is None:
        document = _check(built.constraints, built.settings, outputs)
    else:
        document = built.stopped.document()
    found = document.model
    outputs.save(document)
    if copy and found.separated_rows is None:
        terminal.notice(f"{tag} is not written, since the rows are undecided.", "bold")
    elif copy:
        with outputs.writing():
            copy.write(found, terminal.notice)
    model_report.show(document)
    if document.interrupted:
        outputs.tell_failures()
        terminal.notice("Interrupted: the finished results are kept.", "bold")
        raise Exit(INTERRUPTED)
    if require_overlap and (found.separated_rows or found.nearly_separated_rows):
        outputs.exit(SEPARATED)
    outputs.exit(int(found.reason is not None))


def _check(constraints: Constraints, settings: Settings, outputs: Outputs) -> ModelDocument:
    """Save the certificate as soon as the rows are proved, and again with the coefficients."""
    from sepgpu.cli.certificates import ModelCertificateFile
    from sepgpu.engine.run import Listener
    from sepgpu.models import checking
    from sepgpu.report import terminal

    file = ModelCertificateFile(outputs, constraints)
    if file.known:
        terminal.notice("Resuming: the separated rows come from the certificate.")
    listener = Listener(
        device=lambda name: terminal.notice(f"device: {name}"),
        notice=lambda text: terminal.notice(text, "bold"),
    )
    with terminal.progress("models", 1):
        result = checking.check(
            constraints, settings, listener, file.known, keep_on_interrupt=True, on_rows=file.save
        )
    file.save(result)
    return result.document(file.saved_as)
