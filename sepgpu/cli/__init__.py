"""The command line: parse, call, print. Commands import their machinery only when they run."""

import gc
import sys
from typing import Annotated

import typer

from sepgpu import __version__
from sepgpu.cli import bench, check, doctor, parts, report, suite, verify
from sepgpu.errors import InputError

app = typer.Typer(
    help="Can a hyperplane separate these classes? Decided in batches, and proved.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    bench.bench,
    check.check,
    verify.verify,
    parts.parts,
    suite.suite,
    report.report,
    doctor.doctor,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sepgpu {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Importing the solvers makes many objects and no garbage, so collecting often only costs time.
    gc.set_threshold(200_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OSError, MemoryError) as error:
        from sepgpu.report.terminal import notice

        notice(f"error: {'the memory ran out' if isinstance(error, MemoryError) else error}")
        sys.exit(2)
    finally:
        gc.freeze()
