"""The command line: parse, call, print. Commands import their machinery only when they run."""

import sys

import typer

from sepgpu.cli.parts import parts
from sepgpu.errors import InputError

app = typer.Typer(
    help="Can a hyperplane separate these classes? Decided in batches, and proved.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(parts)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        from sepgpu.report.terminal import notice

        notice(f"error: {error}")
        sys.exit(2)
