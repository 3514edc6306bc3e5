"""The command line: parse, call, print. Only the command that runs is imported."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Collection
from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer

from sepgpu import __version__
from sepgpu.cli import process
from sepgpu.cli.help import GroupedCommand
from sepgpu.data.limits import require_addresses
from sepgpu.engine.runtime.executor import THREAD_NAME
from sepgpu.errors import InputError


class Listing(NamedTuple):
    """What `--help` says of a command: a line in the list, and the arguments of an example."""

    summary: str
    example: str


# Each is the function of that name, in the module of that name.
COMMANDS = {
    "bench": Listing(
        "Reproduce the paper's MNIST tables, with proofs.",
        "--all-pairs --one-vs-rest --report paper.html",
    ),
    "check": Listing(
        "Can a hyperplane separate the classes of your data?",
        "trial.csv --label ill --certificates proofs",
    ),
    "probe": Listing(
        "Compare how separable several layers' features are.",
        "layer1.npz layer2.npz --report layers.html",
    ),
    "model": Listing(
        "Does your regression have finite estimates?",
        "trial.csv 'ill ~ age + site' --tag tagged.csv",
    ),
    "verify": Listing("Check certificates exactly.", "trial.csv proofs"),
    "parts": Listing(
        "Measure how one part of an image predicts the other.",
        "--cut diagonal --resamples 200 --out figures",
    ),
    "suite": Listing(
        "Time sepgpu beside its fastest peer.", "mnist --peer-limit 60 --json times.json"
    ),
    "report": Listing(
        "Make the page or the tables of saved results.",
        "results.json --report page.html --tables tables",
    ),
    "doctor": Listing("Say what is installed, and how to fix the rest.", ""),
}


def application(wanted: Collection[str] = COMMANDS) -> typer.Typer:
    """The commands that are not `wanted` are only listed."""
    app = typer.Typer(
        help="Can a hyperplane separate these classes? Decided in batches, and proved.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_root)
    for name, listing in COMMANDS.items():
        module = import_module(f"{__name__}.{name}") if name in wanted else None
        example = f"sepgpu {name} {listing.example}".strip()
        register = app.command(name, cls=GroupedCommand, short_help=listing.summary, epilog=example)
        register(getattr(module, name) if module else lambda: None)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sepgpu {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    process.tune()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    usual = signal.signal(signal.SIGTERM, _interrupt)
    try:
        status = _run()
    finally:
        signal.signal(signal.SIGTERM, usual)
        gc.freeze()
    _exit(status)


def _exit(status: int | None) -> None:
    """End, without waiting for a worker that was left behind, deep in a library call."""
    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    interrupted = status == 130
    if any(thread.name == THREAD_NAME or (interrupted and not thread.daemon) for thread in others):
        sys.stdout.flush()
        os._exit(status or 0)
    sys.exit(status)


def _interrupt(*_: Any) -> None:
    raise KeyboardInterrupt


def _run() -> Any:
    """The exit status."""
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    try:
        if words:
            require_addresses()
        if words and "--help" not in sys.argv:
            process.defer_unused_imports()
        application(words[:1])()
    except SystemExit as end:
        return end.code
    except KeyboardInterrupt:
        return 130
    except (InputError, OSError) as error:
        cause = str(error)
    except MemoryError:
        cause = "the memory ran out"
    except (
        ImportError,
        SystemError,
    ) as error:  # also how loading a library fails under `ulimit -v`
        said = str(error).strip().rpartition("\n")[2]
        cause = f"a library did not load ({said}): check the memory limit, or run `sepgpu doctor`"
    from sepgpu.documents.words import plain

    print(plain(f"error: {cause}"), file=sys.stderr)
    return 2
