"""Time by phase, the time limit, and the reasons for stopping."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from enum import StrEnum, auto
from time import perf_counter
from typing import NamedTuple


class Phase(StrEnum):
    PREPARE = auto()
    SEARCH = auto()
    SHRINK = auto()
    RULE = auto()
    PROVE = auto()
    EXPLAIN = auto()


class Reason(StrEnum):
    """Every way in which work on a problem can end early."""

    TIME_LIMIT = auto()
    INTERRUPTED = auto()
    MEMORY = auto()
    FLOAT_RANGE = auto()
    REFUSED = auto()
    SCHEDULER_LOST = auto()
    WORKERS_LOST = auto()
    WORKERS_KILLED = auto()

    def __repr__(self) -> str:
        return repr(self.value)


_SENTENCES = {
    Reason.TIME_LIMIT: "the time limit ran out",
    Reason.INTERRUPTED: "the run was interrupted",
    Reason.MEMORY: "the memory ran out",
    Reason.FLOAT_RANGE: "it needs numbers beyond the range of float64",
    Reason.REFUSED: "the checker refused what was found",
    Reason.SCHEDULER_LOST: "the scheduler was lost",
    Reason.WORKERS_LOST: "the cluster lost all its workers",
    Reason.WORKERS_KILLED: "every worker that tried it died",
}


class Stop(NamedTuple):
    """A reason, and a fuller `detail` to say in place of its usual sentence."""

    reason: Reason
    detail: str = ""

    def __str__(self) -> str:
        return self.detail or _SENTENCES[self.reason]


class Stopped(Exception):
    """Work on a problem ended early."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.stop = Stop(reason, detail)


class Clock:
    """Shared by the threads of one run. `phases` adds up their seconds, innermost phase only."""

    def __init__(self, limit: float | None = None, left: float | None = None) -> None:
        """`left` is what remains of the `limit`, if the run began elsewhere."""
        self.limit = limit
        left = limit if left is None else left
        self.deadline = math.inf if limit is None or left is None else perf_counter() + left
        self.phases = dict.fromkeys(Phase, 0.0)
        self.halted = threading.Event()
        self._lock = threading.Lock()
        self._counted: dict[int, float] = defaultdict(float)  # by thread

    def within(self, seconds: float) -> Clock:
        """This clock, with a deadline at most `seconds` away."""
        sooner = copy(self)
        sooner.deadline = min(self.deadline, perf_counter() + seconds)
        return sooner

    def left(self) -> float:
        return self.deadline - perf_counter()

    def stop(self) -> Stop | None:
        """Why no more work should start, if it should not."""
        if self.left() <= 0:
            detail = "" if self.limit is None else f"the time limit of {self.limit:g} s ran out"
            return Stop(Reason.TIME_LIMIT, detail)
        return Stop(Reason.INTERRUPTED) if self.halted.is_set() else None

    def check(self) -> None:
        if stop := self.stop():
            raise Stopped(*stop)

    def add(self, phase: Phase, seconds: float) -> None:
        with self._lock:
            self.phases[phase] += seconds
            self._counted[threading.get_ident()] += seconds

    @contextmanager
    def phase(self, phase: Phase) -> Iterator[None]:
        thread = threading.get_ident()
        start, counted = perf_counter(), self._counted[thread]
        try:
            yield
        finally:
            inner = self._counted[thread] - counted
            self.add(phase, perf_counter() - start - inner)
