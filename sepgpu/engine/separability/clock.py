"""Time by phase, the time limit, and the signal to stop."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

PHASES = ("prepare", "search", "shrink", "rule", "prove", "explain")
INTERRUPTED = "the run was interrupted"
UNFINISHED = "the verdict is proved, but the work after it is unfinished: "
PENDING = UNFINISHED + "it was not reached"  # a later finding replaces one with this reason


class Stopped(Exception):
    """Work on a problem ended early. The message is the reason that its result gives."""


class Clock:
    """Shared by the threads of one run. `phases` adds up their seconds, innermost phase only."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit, self.started = limit, perf_counter()
        self.phases: dict[str, float] = dict.fromkeys(PHASES, 0.0)
        self.stopped = False
        self._lock, self._inner = threading.Lock(), Counter[int]()

    def left(self) -> float:
        return math.inf if self.limit is None else self.limit - (perf_counter() - self.started)

    def check(self) -> None:
        if self.stopped:
            raise Stopped(INTERRUPTED)
        if self.left() <= 0:
            raise Stopped(f"the time limit of {self.limit:g} s ran out")

    def add(self, name: str, seconds: float) -> None:
        with self._lock:
            self.phases[name] += seconds
            self._inner[threading.get_ident()] += seconds  # type: ignore[assignment]

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        thread = threading.get_ident()
        start, counted = perf_counter(), self._inner[thread]
        try:
            yield
        finally:
            self.add(name, perf_counter() - start - (self._inner[thread] - counted))
