"""Pools of workers, none of which oversubscribes the cores.

Most work runs on threads: they share the one copy of the data, start at no cost and are safe
beside CUDA, while NumPy, LAPACK and Clarabel all release the GIL. Only full LPs go to processes,
which can be stopped in mid-solve.
"""

import math
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock, Thread
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.runtime.executor import THREAD_NAME

Outcome = TypeVar("Outcome")

_LOOK_SECONDS = 0.05  # between two looks at the clock
_limiting = Lock()
_limits: list[list[tuple[Any, int]]] = []  # for each open limit: each BLAS, and its usual threads


@cache
def _blas(with_scipy: bool) -> list[Any]:
    """The BLAS libraries now loaded, SciPy's first. It has its own, so the answer changes once."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return sorted(libraries, key=lambda library: "scipy" not in Path(library.filepath).parent.name)


@contextmanager
def blas_threads(cores: int) -> Iterator[None]:
    """Let one caller of BLAS use `cores` cores, in the whole process, until the last limit closes.

    NumPy and SciPy may each have a BLAS. Their idle threads spin, so they share the cores.
    """
    libraries = _blas("scipy.linalg" in sys.modules)
    with _limiting:
        _limits.append(_limits[0] if _limits else [(lib, lib.num_threads) for lib in libraries])
        for k, library in enumerate(libraries):
            share = (cores - 1 + len(libraries) - 1 - k) // len(libraries)
            library.set_num_threads(1 + share)  # the caller's own thread works for each
    try:
        yield
    finally:
        with _limiting:
            before = _limits.pop()
            for library, threads in before if not _limits else ():
                library.set_num_threads(threads)


@contextmanager
def mapper(count: int) -> Iterator[Callable[..., Iterable[Any]]]:
    """A `map` that runs on `count` threads. On leaving, no queued work starts."""
    if count < 2:
        yield map
        return
    pool = ThreadPoolExecutor(count)
    try:
        yield pool.map
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def wait_for(future: Future[Any], clock: Clock) -> None:
    """Return once it is done, or raise `Stopped` if the clock stops first."""
    while not wait([future], _LOOK_SECONDS).done:
        clock.check()


def in_background(
    work: Callable[[], Outcome], name: str = THREAD_NAME, daemon: bool | None = None
) -> Future[Outcome]:
    """`work()`, on a thread of its own. `name` and `daemon` are the thread's."""
    outcome: Future[Outcome] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=attempt, name=name, daemon=daemon).start()
    return outcome


def in_time(clock: Clock, work: Callable[[], Outcome]) -> Outcome:
    """`work()`, unless the clock stops first. Its thread is then left behind, to end by itself."""
    if clock.deadline == math.inf:
        return work()
    clock.check()
    try:
        outcome = in_background(work)
        wait_for(outcome, clock)
    except KeyboardInterrupt:
        clock.halted.set()
        raise
    return outcome.result()


@contextmanager
def processes(count: int) -> Iterator[Any]:
    """A pool of single-threaded processes, which is killed on leaving."""
    from loky import ProcessPoolExecutor

    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    deaf = (signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C stops
    pool = ProcessPoolExecutor(count, initializer=signal.signal, initargs=deaf, env=limits)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)
