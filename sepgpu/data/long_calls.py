"""Calls into libraries that hold Python's lock throughout, so that no time limit can reach them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Answer = TypeVar("Answer")
Runner = Callable[..., Any]

LONG_STEPS = 5e8  # of arithmetic: about half a second

_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)


@contextmanager
def run_by(runner: Runner | None) -> Iterator[None]:
    """Have `runner(function, *arguments)` make this thread's long calls."""
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


def call(steps: float, function: Callable[..., Answer], *arguments: Any) -> Answer:
    """`function(*arguments)`, which takes about `steps`. All of them must be picklable."""
    runner = _runner.get()
    if runner is None or steps < LONG_STEPS:
        return function(*arguments)
    return runner(function, *arguments)
