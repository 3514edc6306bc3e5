"""`sepgpu report`: the page and the tables, from saved results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sepgpu import files
from sepgpu.cli import options
from sepgpu.errors import InputError


def report(
    results: Annotated[
        Path, Argument(metavar="RESULTS.json", help="What --json saved: bench, check or parts.")
    ],
    report_file: options.ReportFile = None,
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="Write the tables as Markdown, LaTeX and CSV.")
    ] = None,
) -> None:
    """Make the page or the tables of saved results. With no option, write RESULTS.html."""
    if not results.exists() or results.is_dir():
        raise InputError(f"there is no file {results}: name one that --json saved")
    if not report_file and not tables:
        report_file = results.with_suffix(".html")
    files.require_distinct([results], [report_file, tables])
    files.require_writable(report_file)
    files.require_writable(tables, folder=True)

    from sepgpu.report import exports, page, saved, terminal

    document = saved.read(results)
    outputs = [(report_file, page.render(document))] if report_file else []
    if tables:
        outputs += [(tables / name, text) for name, text in exports.render(document).items()]
    files.require_distinct([results], [path for path, _ in outputs])
    for path, text in outputs:
        files.write(path, text)
    terminal.notice(f"Wrote {' and '.join(str(path) for path in (report_file, tables) if path)}.")
