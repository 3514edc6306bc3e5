"""Pools of workers, none of which oversubscribes the cores.

Most work runs on threads: they share the one copy of the data, start at no cost and are safe
beside CUDA, while NumPy, LAPACK and Clarabel all release the GIL. Only full LPs go to processes,
which can be stopped in mid-solve.
"""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _blas(with_scipy: bool) -> Any:
    """The BLAS libraries now loaded. SciPy brings its own, so the answer changes once."""
    return ThreadpoolController().select(user_api="blas")


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Limit the threads of each BLAS call, in the whole process."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=count)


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
