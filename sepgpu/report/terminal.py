"""The terminal: results on standard output, notices and progress on standard error."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from sepgpu.documents.words import plain

if TYPE_CHECKING:
    from sepgpu.documents.table import Table

WIDTH = 80


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has seen enough, such as `head`, changes no exit status."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        self.quiet = True


def _console(stderr: bool = False) -> Console:
    return _Console(stderr=stderr, width=WIDTH, markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str = "") -> None:
    """A paragraph of results."""
    lines = Text(plain(text)).wrap(console := _console(), WIDTH)
    console.print("\n".join(line.plain.rstrip() for line in lines), style=style)


def lines(texts: Iterable[str]) -> None:
    """Results that are not wrapped."""
    _console().out("\n".join(map(plain, texts)))


def notice(text: str, style: str = "") -> None:
    """One line on standard error."""
    _console(stderr=True).print(plain(text), style=style, soft_wrap=True)


def table(shown: Table) -> None:
    padding = (0, 0, 0, 1) if len(shown.header) < 8 else 0
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=padding)
    for k, name in enumerate(shown.header):
        grid.add_column(plain(name), justify="right" if k else "left", overflow="fold")
    for row in shown.texts:
        grid.add_row(*map(plain, row))
    say(shown.heading, style="bold")
    _console().print(grid)
    if shown.note:
        say(shown.note, style="dim")
    say()


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished work: a bar on a terminal, else a line now and then."""
    console = _console(stderr=True)
    if console.is_terminal:
        from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(description, total=total)
            yield lambda count: bar.advance(task, count)
        return
    done, spoke = 0, time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, spoke
        done += count
        if time.monotonic() - spoke > 5:
            spoke = time.monotonic()
            notice(f"{description}: {done} of {total}")

    yield advance
