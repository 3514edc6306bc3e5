"""Copies of this process, for many small problems, on which threads would queue for the GIL.

A copy shares the data and the imported libraries, so it starts in milliseconds. Forking is safe
only before other threads start work, and only in a process whose libraries we know. So a command
of our own may `allow` it, and a call from Python never forks.
"""

from __future__ import annotations

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

allowed = False


def allow() -> None:
    global allowed
    allowed = sys.platform == "linux"


@contextmanager
def copies(count: int, work: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
    """`work`, as a function that runs in one of `count` copies, which are killed on leaving.

    It returns None if the work failed, or the copy died, or none could be made.
    """
    context, idle = multiprocessing.get_context("fork"), SimpleQueue[Connection]()
    ends, children = list[Connection](), list[Any]()

    def call(argument: Any) -> Any:
        if not children:
            return None
        end = idle.get()
        try:
            end.send(argument)
            return end.recv()
        except (EOFError, OSError):
            return None
        finally:
            idle.put(end)

    try:
        # Other threads may draw the progress, hash the data or serve CUDA. A copy needs none.
        with (
            suppress(OSError),
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        ):
            for _ in range(count):
                ours, theirs = context.Pipe()
                ends.append(ours)
                child = context.Process(target=_serve, args=(theirs, ends, work), daemon=True)
                with theirs:
                    child.start()
                children.append(child)
                idle.put(ours)
        yield call
    finally:
        for child in children:
            child.kill()
        for child in children:
            child.join()


def _serve(own: Connection, parents: list[Connection], work: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C stops
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in parents:  # so that the parent's death ends this loop
        end.close()
    with suppress(Exception):  # the parent does that work again, and reports what goes wrong
        while True:
            own.send(work(own.recv()))
