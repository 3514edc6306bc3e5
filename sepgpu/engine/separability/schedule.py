"""Running the tasks on this machine's cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from typing import Any

from sepgpu.data.dataset import Dataset
from sepgpu.engine.separability import referee
from sepgpu.engine.separability import workers as pools
from sepgpu.engine.separability.clock import Clock
from sepgpu.engine.separability.conclude import Task, Work, conclude
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.results import Finding
from sepgpu.engine.separability.settings import Settings
from sepgpu.engine.separability.solver import Solver
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.device import cores
from sepgpu.kernels.scaling import Scaling

WORTH_THREADS = 200_000  # the data's entries times its problems
KNOWN_AT_ONCE = 64

Report = Callable[[list[Finding]], None]


def run(
    dataset: Dataset,
    problems: Sequence[Problem],
    settings: Settings,
    backend: Backend,
    clock: Clock,
    report: Report,
    proved: Mapping[Problem, Finding],
    workers: int | None = None,
) -> None:
    """Solve every problem, passing findings to `report`, on this thread, as they come."""
    rows, columns = dataset.matrix.shape
    workers = (workers or cores()) if rows * columns * len(problems) >= WORTH_THREADS else 1
    with ExitStack() as stack:
        stack.enter_context(referee.quiet())
        threads = stack.enter_context(pools.threads(workers, max(1, workers // len(problems))))
        pool = stack.enter_context(pools.processes(workers)) if settings.referee == "full" else None

        def rule_in_full(signed: Any) -> str:
            assert pool is not None
            return pool.submit(referee.rule_in_full, signed, max(clock.left(), 0)).result()

        def batches() -> Iterator[Task]:
            for split in dict.fromkeys(problem.split for problem in problems):
                part, wanted = dataset.split(split), [p for p in problems if p.split == split]
                yield partial(_fingerprint, part)
                with clock.phase("prepare"):
                    work = Work(
                        part, Scaling.of(part.matrix), settings, backend, clock, rule_in_full
                    )
                known = [proved[p] for p in wanted if p in proved]
                for k in range(0, len(known), KNOWN_AT_ONCE):
                    yield partial(conclude, work, known[k : k + KNOWN_AT_ONCE])
                if wanted := [p for p in wanted if p not in proved]:
                    each = threads.map if threads and backend.kind == "cpu" else map
                    solver = Solver(work, len(wanted), each)
                    yield from solver.tasks(wanted, workers)

        if threads is None:
            for task in batches():
                _run_here(task, report)
            return
        events: SimpleQueue[Any] = SimpleQueue()
        searches = workers if backend.kind == "cpu" else 1
        try:
            _run_on(threads, events, batches(), searches, 2 * workers, report)
        except BaseException:
            waiting = [events.get() for _ in range(events.qsize())]
            clock.stopped = True
            report([finding for event in waiting if isinstance(event, list) for finding in event])
            raise


def _fingerprint(dataset: Dataset) -> Iterator[list[Finding]]:
    """Hash the data now: by the time a certificate is wanted, its owner may have changed it."""
    _ = dataset.fingerprint
    yield []


def _run_here(task: Task, report: Report) -> None:
    for outcome in task():
        if isinstance(outcome, list):
            report(outcome)
        else:
            _run_here(outcome, report)


def _run_on(
    threads: ThreadPoolExecutor,
    events: SimpleQueue[Any],
    batches: Iterator[Task],
    searches: int,
    backlog: int,
    report: Report,
) -> None:
    """Keep `searches` batches going, unless more than `backlog` tasks already wait on them."""
    running = {"batch": 0, "task": 0}

    def start(task: Task, kind: str) -> None:
        def work() -> None:
            try:
                for outcome in task():
                    events.put(outcome)
                events.put(kind)
            except BaseException as error:
                events.put(error)

        running[kind] += 1
        threads.submit(work)

    while True:
        while running["batch"] < searches and running["task"] <= backlog:
            if (batch := next(batches, None)) is None:
                break
            start(batch, "batch")
        if not any(running.values()):
            return
        event = events.get()
        if isinstance(event, BaseException):
            raise event
        if isinstance(event, str):
            running[event] -= 1
        elif isinstance(event, list):
            report(event)
        else:
            start(event, "task")
