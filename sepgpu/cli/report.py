"""`sepgpu report`: the page and the tables, from saved results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sepgpu import files
from sepgpu.cli import options
from sepgpu.cli.help import Group
from sepgpu.cli.outputs import Outputs
from sepgpu.errors import InputError


def report(
    results: Annotated[
        Path,
        Argument(metavar="RESULTS.json", help="What --json saved, for any command but suite."),
    ],
    report_file: options.ReportFile = None,
    tables: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Write the tables as Markdown, LaTeX and CSV.",
            rich_help_panel=Group.SAVING,
        ),
    ] = None,
) -> None:
    """Make the page or the tables of saved results. With no option, write RESULTS.html."""
    results = files.expanded(results)
    if not results.exists() or results.is_dir():
        raise InputError(f"there is no file {results}: name one that --json saved")
    if not report_file and not tables:
        report_file = results.with_suffix(".html")
    outputs = Outputs(report_file=report_file, folder=tables, inputs=[results])

    from sepgpu.report import exports, saved, terminal

    document = saved.read(results)
    for notice in saved.former_readings(document):
        terminal.notice(notice)
    if outputs.folder:
        texts = exports.render(document)
        outputs.reserve(lambda name: name.casefold() in texts)
        for name, text in texts.items():
            with outputs.writing():
                files.write(outputs.folder / name, text)
    outputs.save(document)
    if not outputs.failures:
        places = [str(path) for path in (report_file, tables) if path]
        terminal.notice(f"Wrote {' and '.join(places)}.")
    outputs.exit()
