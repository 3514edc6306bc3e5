"""Finding and proving the evidence for one split's problems, in tasks that workers can share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isqrt
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import REST
from sepgpu.data.limits import require_memory
from sepgpu.engine.separability import escalate
from sepgpu.engine.separability.clock import Stopped
from sepgpu.engine.separability.conclude import Task, Work, conclude, reason_for
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.proof import plane as plane_proof
from sepgpu.engine.separability.results import Finding, Plane
from sepgpu.errors import InputError
from sepgpu.kernels import newton
from sepgpu.kernels.resident import Batch, Resident

WORTH_BATCHING = 10_000  # the data's entries times its problems
HAND_OVER_SECONDS = 2  # so that an interrupted batch loses little
DENSE_COLUMNS = 1024  # sparse data is held densely up to this many columns,
DENSE_ENTRIES = 1 << 28  # and this many entries
LEAD_ENTRIES = 200_000  # the working sets in one task, which share one call to Clarabel

Open = tuple[Problem, float, "newton.Lead | None"]  # with the seconds spent on it so far


class Solver:
    def __init__(
        self,
        work: Work,
        problems: int,
        each: Callable[..., Any] = map,
    ) -> None:
        self.work, dataset, backend, clock = work, work.dataset, work.backend, work.clock
        self.dataset, self.backend, self.clock = dataset, backend, clock
        n, d = dataset.matrix.shape
        self.resident = None
        with clock.phase("prepare"):
            small = backend.kind == "cpu" and n * d * problems <= WORTH_BATCHING
            dense = not dataset.matrix.sparse or (d <= DENSE_COLUMNS and n * d <= DENSE_ENTRIES)
            if dense and not small:
                if backend.kind == "cpu":
                    require_memory(4 * n * (d + 1) + 64 * n, f"searching {dataset.name}")
                self.resident = Resident(backend, dataset, self.work.scaling, each)

    def tasks(self, problems: Sequence[Problem], workers: int) -> Iterator[Task]:
        """Batches that fit the back end's memory and, on a CPU, keep every worker busy."""
        if self.resident is None:
            yield from self._settle_later([(problem, 0.0, None) for problem in problems])
            return
        counts, columns = self.dataset.counts, self.resident.rows.shape[1]
        for rest in (True, False):
            kind = [p for p in problems if (p.negative == REST) == rest]
            if not kind:
                continue
            plus, minus = np.array([p[1:] for p in kind]).T
            widths = np.full(len(kind), counts.sum()) if rest else counts[plus] + counts[minus]
            # Problems of one size go together, in tiles that take in few classes.
            sizes = np.frexp(np.maximum(widths, 512))[1] // 2
            for size in np.unique(sizes)[::-1]:
                which = np.flatnonzero(sizes == size)
                most = max(1, self.backend.entries("batch") // max(widths[which].max(), columns))
                tile = max(1, isqrt(most))
                which = which[np.lexsort((minus[which] // tile, plus[which] // tile))]
                count = -(-len(which) // most)
                if self.backend.kind == "cpu":
                    count = min(-(-count // workers) * workers, len(which))
                for part in np.array_split(which, count):
                    yield partial(self._search, [kind[k] for k in part.tolist()])

    def _search(self, problems: list[Problem]) -> Iterator[Task | list[Finding]]:
        assert self.resident is not None
        plus, minus = np.array([p[1:] for p in problems]).T
        seconds, waiting = np.zeros(len(problems)), np.ones(len(problems), bool)
        steps, failure, handed = [], None, perf_counter()
        try:
            self.clock.check()
            start = perf_counter()
            for step in newton.search(Batch(self.resident, plus, minus)):
                self.clock.add("search", spent := perf_counter() - start)
                seconds[step.worked] += spent / len(step.worked)
                steps.append(step)
                leads = [(problems[x.problem], float(seconds[x.problem]), x) for x in step.leads]
                waiting[[*step.separated, *(lead.problem for lead in step.leads)]] = False
                yield from self._settle_later(leads)
                if perf_counter() - handed > HAND_OVER_SECONDS:
                    yield from self._hand_over(problems, steps, seconds)
                    steps, handed = [], perf_counter()
                if waiting.any():
                    self.clock.check()
                start = perf_counter()
        except (Stopped, MemoryError) as error:
            failure = error.with_traceback(None)  # its frames would keep the arrays alive
        yield from self._hand_over(problems, steps, seconds)
        left = [problems[k] for k in np.flatnonzero(waiting).tolist()]
        if isinstance(failure, MemoryError) and len(problems) > 1:
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                yield from self._search(half)
        elif left:
            yield from self._settle([(problem, 0.0, None) for problem in left])

    def _hand_over(
        self, problems: list[Problem], steps: list[newton.Step], seconds: NDArray[np.float64]
    ) -> Iterator[Task | list[Finding]]:
        """Prove the planes that some steps found: here, unless a GPU is waiting for this thread."""
        if len(found := np.concatenate([np.zeros(0, np.intp), *(s.separated for s in steps)])):
            batch, weights = (
                [problems[k] for k in found],
                np.concatenate([s.weights for s in steps]),
            )
            task = partial(self._prove, batch, weights, seconds[found])
            yield from task() if self.backend.kind == "cpu" else [task]

    def _settle_later(self, cases: Sequence[Open]) -> Iterator[Task]:
        columns = self.dataset.matrix.shape[1] + 1
        size = max(1, LEAD_ENTRIES // (newton.working_size(columns) * columns))
        return (partial(self._settle, cases[k : k + size]) for k in range(0, len(cases), size))

    def _prove(
        self, problems: list[Problem], weights: NDArray[np.float32], seconds: NDArray[np.float64]
    ) -> Iterator[Task | list[Finding]]:
        """Check a batch's planes together. One that fails goes on to the stronger methods."""
        start = perf_counter()
        with self.clock.phase("prove"):
            planes: NDArray[Any] = self.work.scaling.planes(weights)
            plus, minus = np.array([p[1:] for p in problems]).T
            gaps = plane_proof.gaps(self.dataset, plus, minus, planes)
            with np.errstate(over="ignore"):
                compact = planes.astype(np.float32)
        planes = compact if (compact == planes).all() else planes
        spent = (seconds + (perf_counter() - start) / len(problems)).tolist()
        cases = list(zip(problems, spent, planes, gaps.tolist(), strict=True))
        yield from self._settle_later([(p, t, None) for p, t, _, gap in cases if min(gap) <= 0])
        proved = [Finding(p, t, Plane(w, tuple(gap))) for p, t, w, gap in cases if min(gap) > 0]
        yield from conclude(self.work, proved)

    def _settle(self, cases: Sequence[Open]) -> Iterator[Task | list[Finding]]:
        proved = []
        for problem, seconds, lead in cases:
            start = perf_counter()
            try:
                self.clock.check()
                evidence = escalate.settle(self.work.sides(problem), self.backend, self.clock, lead)
                proved.append(Finding(problem, seconds + perf_counter() - start, evidence))
            except (Stopped, InputError, MemoryError) as error:
                yield [Finding(problem, seconds + perf_counter() - start, reason=reason_for(error))]
        yield from conclude(self.work, proved)
