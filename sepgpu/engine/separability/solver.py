"""Search, rule, prove: the work on one split of a data set, cut into tasks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import REST, Dataset
from sepgpu.data.limits import require_memory
from sepgpu.engine.separability import escalate, referee, rounding
from sepgpu.engine.separability.clock import Clock, Stopped
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.proof import plane as plane_proof
from sepgpu.engine.separability.results import Core, Finding, Plane, Verdict
from sepgpu.engine.separability.sides import Sides
from sepgpu.errors import InputError
from sepgpu.kernels import newton
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.resident import Batch, Resident
from sepgpu.kernels.scaling import Scaling

DENSE_COLUMNS = 1024  # sparse data is held densely up to this many columns,
DENSE_ENTRIES = 1 << 28  # and this many entries
LEAD_ENTRIES = 200_000  # the working sets in one task, which share one call to Clarabel

# A task yields what it has found, and further tasks, which any worker may run.
Task = Callable[[], Iterator["Task | list[Finding]"]]
Open = tuple[Problem, float, "newton.Lead | None"]  # with the seconds spent on it so far


@dataclass(frozen=True)
class Settings:
    device: str = "auto"
    referee: str = "reduced"
    explain: bool = False
    max_margin: bool = False
    time_limit: float | None = None

    def __post_init__(self) -> None:
        if self.referee not in referee.MODES:
            modes = ", ".join(referee.MODES)
            raise InputError(f"unknown referee {self.referee!r}: choose from {modes}")
        if self.time_limit is not None and not self.time_limit >= 0:
            raise InputError(f"the time limit is a number of seconds, not {self.time_limit}")


class Solver:
    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        backend: Backend,
        clock: Clock,
        rule_in_full: Callable[[Any], str],
        each: Callable[..., Any] = map,
    ) -> None:
        self.dataset, self.settings, self.backend, self.clock = dataset, settings, backend, clock
        self.rule_in_full = rule_in_full
        n, d = dataset.matrix.shape
        self.resident = None
        with clock.phase("prepare"):
            self.scaling = Scaling.of(dataset.matrix)
            if not dataset.matrix.sparse or (d <= DENSE_COLUMNS and n * d <= DENSE_ENTRIES):
                if backend.kind == "cpu":
                    require_memory(4 * n * (d + 1) + 64 * n, f"searching {dataset.name}")
                self.resident = Resident(backend, dataset, self.scaling, each)

    def tasks(self, problems: Sequence[Problem], workers: int) -> Iterator[Task]:
        """Batches that fit the back end's memory and, on a CPU, keep every worker busy."""
        if self.resident is None:
            yield from (partial(self._settle, [(problem, 0.0, None)]) for problem in problems)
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
        separated, planes, failure = [], [], None
        try:
            self.clock.check()
            start = perf_counter()
            for step in newton.search(Batch(self.resident, plus, minus)):
                self.clock.add("search", spent := perf_counter() - start)
                seconds[step.worked] += spent / len(step.worked)
                separated.append(step.separated)
                planes.append(step.weights)
                leads = [(problems[x.problem], float(seconds[x.problem]), x) for x in step.leads]
                waiting[[*step.separated, *(lead.problem for lead in step.leads)]] = False
                yield from self._settling(leads)
                if waiting.any():
                    self.clock.check()
                start = perf_counter()
        except (Stopped, MemoryError) as error:
            failure = error.with_traceback(None)  # its frames would keep the arrays alive
        if len(found := np.concatenate([np.zeros(0, np.intp), *separated])):
            batch = [problems[k] for k in found.tolist()]
            yield partial(self._prove, batch, np.concatenate(planes), seconds[found])
        left = [problems[k] for k in np.flatnonzero(waiting).tolist()]
        if isinstance(failure, MemoryError) and len(problems) > 1:
            for half in filter(None, (left[: len(left) // 2], left[len(left) // 2 :])):
                yield from self._search(half)
        elif left:
            yield from self._settle([(problem, 0.0, None) for problem in left])

    def _settling(self, cases: Sequence[Open]) -> Iterator[Task]:
        columns = self.dataset.matrix.shape[1] + 1
        size = max(1, LEAD_ENTRIES // (newton.working_size(columns) * columns))
        return (partial(self._settle, cases[k : k + size]) for k in range(0, len(cases), size))

    def _prove(
        self, problems: list[Problem], weights: NDArray[np.float32], seconds: NDArray[np.float64]
    ) -> Iterator[Task | list[Finding]]:
        """Check a batch's planes together. One that fails goes on to the stronger methods."""
        start = perf_counter()
        with self.clock.phase("prove"):
            planes = self.scaling.planes(weights)
            plus, minus = np.array([p[1:] for p in problems]).T
            gaps = plane_proof.gaps(self.dataset, plus, minus, planes)
            with np.errstate(over="ignore"):
                compact = planes.astype(np.float32)
        planes = compact if (compact == planes).all() else planes
        spent = (seconds + (perf_counter() - start) / len(problems)).tolist()
        cases = list(zip(problems, spent, planes, gaps.tolist(), strict=True))
        yield from self._settling([(p, t, None) for p, t, _, gap in cases if min(gap) <= 0])
        proved = [(p, t, Plane(w, tuple(gap))) for p, t, w, gap in cases if min(gap) > 0]
        yield from self._conclude(proved)

    def _settle(self, cases: Sequence[Open]) -> Iterator[Task | list[Finding]]:
        proved = []
        for problem, seconds, lead in cases:
            start = perf_counter()
            try:
                self.clock.check()
                evidence = escalate.settle(self._sides(problem), self.backend, self.clock, lead)
                proved.append((problem, seconds + perf_counter() - start, evidence))
            except (Stopped, InputError, MemoryError) as error:
                yield [Finding(problem, seconds + perf_counter() - start, reason=_reason(error))]
        yield from self._conclude(proved)

    def _sides(self, problem: Problem) -> Sides:
        return Sides(self.dataset.matrix, self.scaling, *self.dataset.signed(*problem[1:]))

    def _conclude(self, proved: Sequence[tuple[Problem, float, Plane | Core]]) -> Iterator[Task | list[Finding]]:
        """Have Clarabel rule on the reduced LPs, and hand on what needs more work."""
        if not proved:
            return
        start, evidence = perf_counter(), [case[2] for case in proved]
        statuses: Sequence[str | None] = [None] * len(proved)
        if self.settings.referee == "reduced":
            with self.clock.phase("rule"):
                cores = [self._weighted(p, e) for p, _, e in proved if isinstance(e, Core)]
                yes = iter(referee.rule_on_planes([e.gaps for e in evidence if isinstance(e, Plane)]))
                no = iter(referee.rule_on_cores(cores))
                statuses = [next(no if isinstance(e, Core) else yes) for e in evidence]
        share = (perf_counter() - start) / len(proved)
        more = self.settings.referee == "full" or self.settings.explain or self.settings.max_margin
        done = []
        for (problem, seconds, proof), status, doubt in zip(
            proved, statuses, rounding.doubtful(self.scaling, evidence), strict=True
        ):
            notes = _dissent(status, proof)
            finding = Finding(problem, seconds + share, proof, status, notes=notes)
            if more or doubt:
                yield partial(self._follow_up, finding)
            else:
                done.append(finding)
        yield done

    def _weighted(self, problem: Problem, core: Core) -> NDArray[np.float64]:
        signs = np.where(self.dataset.codes[core.rows] == problem.positive, 1, -1)
        columns, block = self.dataset.matrix.touched(core.rows)
        return self.scaling.signed_rows(columns, block, signs * core.weights)

    def _follow_up(self, finding: Finding) -> Iterator[list[Finding]]:
        """What is done problem by problem: the full ruling, the explanation and the margin."""
        start, sides, evidence = perf_counter(), self._sides(finding.problem), finding.evidence
        assert evidence is not None
        try:
            if self.settings.referee == "full":
                self.clock.check()
                with self.clock.phase("rule"):
                    status = self.rule_in_full(self._assemble(sides))
                finding = replace(finding, referee=status, notes=_dissent(status, evidence))
            with self.clock.phase("explain"):
                if self.settings.explain:
                    from sepgpu.engine.separability.explain import explain

                    separation = explain(sides, evidence, self.backend, self.clock)
                    finding = replace(finding, separation=separation)
                if self.settings.max_margin and isinstance(evidence, Plane):
                    from sepgpu.engine.separability.widest import widest

                    finding = replace(finding, widest=widest(sides, evidence, self.clock))
                finding = replace(finding, notes=finding.notes + rounding.notes(sides, finding, self.clock))
        except (Stopped, InputError, MemoryError) as error:
            finding = replace(finding, reason=f"the verdict is proved, but then {_reason(error)}")
        yield [replace(finding, seconds=finding.seconds + perf_counter() - start)]

    def _assemble(self, sides: Sides) -> Any:
        """The paper's constraint matrix, y·(x, 1) in the data's own units."""
        from scipy.sparse import csr_array, diags_array, hstack, vstack

        signs = sides.signs.astype(np.float64)
        if sides.matrix.sparse:
            return hstack([diags_array(signs) @ sides.stored(), signs[:, None]], format="csr")
        backend, xp, blocks = self.backend, self.backend.xp, []
        step = max(1, (1 << 22) // sides.matrix.shape[1])
        for start in range(0, len(signs), step):
            values = backend.put(sides.matrix.values[sides.rows[start : start + step]])
            y = backend.put(signs[start : start + step, None])
            blocks.append(csr_array(backend.get(xp.concat([xp.astype(values, y.dtype) * y, y], axis=1))))
        return vstack(blocks, format="csr")


def _reason(error: Exception) -> str:
    return "the memory ran out" if isinstance(error, MemoryError) else str(error)


def _dissent(status: str | None, evidence: Plane | Core) -> tuple[str, ...]:
    verdict = Verdict.SEPARABLE if isinstance(evidence, Plane) else Verdict.NOT_SEPARABLE
    if status is None or referee.RULINGS.get(status) == verdict:
        return ()
    how = "contradicts the proof" if status in referee.RULINGS else "is no ruling"
    return (f"Clarabel's status, {status}, {how}, so the proof decides.",)
