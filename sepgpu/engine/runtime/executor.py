"""Passing items through a list of steps, in batches, on this machine's cores."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, count
from operator import not_
from queue import Empty, SimpleQueue
from threading import Condition, Thread
from time import perf_counter
from typing import Generic, NamedTuple, Protocol, TypeVar

Item = TypeVar("Item")
THREAD_NAME = "sepgpu"
_LONGEST_WAIT = 1e9  # seconds


class Step(Protocol[Item]):
    def select(self, items: list[Item], /) -> Sequence[bool]:
        """Which items it works on. The others pass it by."""

    def batches(self, items: list[Item], /) -> Iterable[list[Item]]:
        """The items in lists that one worker takes at a time."""

    def __call__(self, items: list[Item], /) -> list[Item]: ...


class Progress(NamedTuple, Generic[Item]):
    """What a step returned: the items that have more steps `ahead`, and those `finished`."""

    ahead: list[Item]
    finished: list[Item]


class Flow(Generic[Item]):
    """Workers take the batch that is furthest along, so that items finish early and steadily.

    With no workers, the batches run on the thread that asks for `progress`.
    """

    def __init__(self, steps: Sequence[Step[Item]], items: list[Item], workers: int) -> None:
        self._steps = steps
        self._waiting: list[tuple[int, int, list[Item]]] = []  # (-step, arrival, batch), a heap
        self._arrivals = count()
        self._unfinished = 0  # batches waiting or running
        self._changed = Condition()
        self._cancelled = False
        self._events: SimpleQueue[Progress[Item] | BaseException | None] = SimpleQueue()
        self._route(items, 0)
        self._threads = [Thread(target=self._work, name=THREAD_NAME) for _ in range(workers)]
        for thread in self._threads:
            thread.start()

    def progress(self, deadline: float = math.inf) -> Iterator[Progress[Item]]:
        """Yield as batches end: until all have, or `perf_counter` passes the deadline."""
        if not self._threads:
            yield from self.pending()
            while self._run_next():
                yield from self.pending()
        working = len(self._threads)
        while working:
            try:
                event = self._events.get(
                    timeout=min(max(deadline - perf_counter(), 0), _LONGEST_WAIT)
                )
            except Empty:
                return
            if isinstance(event, BaseException):
                raise event
            if event is None:  # a worker has left
                working -= 1
            else:
                yield event
        for thread in self._threads:
            thread.join()

    def pending(self) -> Iterator[Progress[Item]]:
        """What has ended and has not been yielded, without waiting."""
        with suppress(Empty):
            while True:
                if isinstance(event := self._events.get_nowait(), Progress):
                    yield event

    def cancel(self) -> None:
        """Start no more batches. Those that are running are left to end by themselves."""
        with self._changed:
            self._cancelled = True
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            while self._run_next():
                pass
            self._events.put(None)
        except BaseException as error:
            self._events.put(error)

    def _run_next(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._unfinished or self._cancelled)
            if self._cancelled or not self._waiting:
                return False
            rank, _, batch = heapq.heappop(self._waiting)
        self._route(self._steps[-rank](batch), 1 - rank)
        with self._changed:
            self._unfinished -= 1
            self._changed.notify_all()
        return True

    def _route(self, items: list[Item], first: int) -> None:
        """Queue each item for the earliest step, from `first` on, that selects it."""
        ahead, batches = [], []
        for number in range(first, len(self._steps)):
            if items and any(selected := self._steps[number].select(items)):
                taken = list(compress(items, selected))
                items = list(compress(items, map(not_, selected)))
                batches += [(number, batch) for batch in self._steps[number].batches(taken)]
                ahead += taken
        self._events.put(Progress(ahead, items))  # before any later news of the same items
        with self._changed:
            for number, batch in batches:
                heapq.heappush(self._waiting, (-number, next(self._arrivals), batch))
            self._unfinished += len(batches)
            self._changed.notify_all()
