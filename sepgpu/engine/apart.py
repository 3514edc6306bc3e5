"""Under a time limit, long calls run in a process that is killed when the time is up."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager
from typing import Any

from sepgpu.data import long_calls
from sepgpu.engine.runtime import pools
from sepgpu.engine.workspace import Workspace


def long_calls_apart(workspace: Workspace) -> AbstractContextManager[None]:
    """Within this, the current thread's long calls end with the workspace's time limit."""
    clock = workspace.clock

    def start() -> Any:
        return workspace.exits.enter_context(pools.processes(workspace.workers))

    def run(function: Callable[..., Any], *arguments: Any) -> Any:
        clock.check()
        try:
            future = workspace.once(long_calls, start).submit(function, *arguments)
        except (AssertionError, OSError):  # a daemon, such as Dask's worker, may start no process
            return function(*arguments)
        pools.wait_for(future, clock)
        try:
            return future.result()
        except BrokenExecutor:  # FLINT ends its process when the memory runs out
            clock.check()
            raise MemoryError from None

    return long_calls.run_by(None if clock.limit is None else run)
