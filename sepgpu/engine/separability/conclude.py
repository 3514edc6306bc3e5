"""From proved evidence to a finding: Clarabel's ruling, and whatever else the user asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.engine.separability import referee, rounding
from sepgpu.engine.separability.clock import PENDING, UNFINISHED, Clock, Stopped
from sepgpu.engine.separability.problems import Problem
from sepgpu.engine.separability.results import Core, Finding, Plane, Verdict
from sepgpu.engine.separability.settings import Settings
from sepgpu.engine.separability.sides import Sides
from sepgpu.errors import InputError
from sepgpu.kernels.backend import Backend
from sepgpu.kernels.scaling import Scaling

# A task yields what it has found, and further tasks, which any worker may run.
Task = Callable[[], Iterator["Task | list[Finding]"]]


@dataclass(frozen=True)
class Work:
    """What the tasks on one split share."""

    dataset: Dataset
    scaling: Scaling
    settings: Settings
    backend: Backend
    clock: Clock
    rule_in_full: Callable[[Any], str]

    def sides(self, problem: Problem) -> Sides:
        return Sides(self.dataset.matrix, self.scaling, *self.dataset.signed(*problem[1:]))


def reason_for(error: Exception) -> str:
    return "the memory ran out" if isinstance(error, MemoryError) else str(error)


def conclude(work: Work, proved: Sequence[Finding]) -> Iterator[Task | list[Finding]]:
    """Have Clarabel rule on the reduced LPs together, and hand on what needs more work."""
    start, settings = perf_counter(), work.settings
    planes = [f.evidence for f in proved if isinstance(f.evidence, Plane)]
    statuses: Sequence[str | None] = [None] * len(proved)
    if settings.referee == "reduced":
        with work.clock.phase("rule"):
            yes = iter(referee.rule_on_planes([plane.gaps for plane in planes]))
            cores = [
                _weighted(work, f.problem, f.evidence)
                for f in proved
                if isinstance(f.evidence, Core)
            ]
            no = iter(referee.rule_on_cores(cores))
            statuses = [next(no if isinstance(f.evidence, Core) else yes) for f in proved]
    share = (perf_counter() - start) / max(len(proved), 1)
    more = settings.referee == "full" or settings.explain or settings.max_margin
    done, later = [], []
    for finding, status in zip(proved, statuses, strict=True):
        finding = _ruled(finding, status, share)
        if more or rounding.doubtful(work.scaling, finding.evidence):
            later.append(partial(_follow_up, work, finding))
            finding = replace(finding, reason=PENDING)  # what stands if the run is interrupted
        done.append(finding)
    yield done
    yield from later


def _weighted(work: Work, problem: Problem, core: Core) -> NDArray[np.float64]:
    signs = np.where(work.dataset.codes[core.rows] == problem.positive, 1, -1)
    return work.scaling.signed_rows(*work.dataset.matrix.touched(core.rows), signs * core.weights)


def _ruled(finding: Finding, status: str | None, seconds: float = 0) -> Finding:
    verdict = Verdict.SEPARABLE if isinstance(finding.evidence, Plane) else Verdict.NOT_SEPARABLE
    notes: tuple[str, ...] = ()
    if status is not None and referee.RULINGS.get(status) != verdict:
        how = "contradicts the proof" if status in referee.RULINGS else "is no ruling"
        notes = (f"Clarabel's status, {status}, {how}, so the proof decides.",)
    return replace(finding, referee=status, notes=notes, seconds=finding.seconds + seconds)


def _follow_up(work: Work, finding: Finding) -> Iterator[list[Finding]]:
    """What is done problem by problem: the full ruling, the explanation and the margin."""
    start, sides, evidence = perf_counter(), work.sides(finding.problem), finding.evidence
    settings, clock = work.settings, work.clock
    assert evidence is not None
    try:
        if settings.referee == "full":
            clock.check()
            with clock.phase("rule"):
                finding = _ruled(finding, work.rule_in_full(_assemble(sides, work.backend)))
        with clock.phase("explain"):
            if settings.explain and not finding.separation:
                from sepgpu.engine.separability.explain import explain

                finding = replace(finding, separation=explain(sides, evidence, work.backend, clock))
            if settings.max_margin and isinstance(evidence, Plane) and not finding.widest:
                from sepgpu.engine.separability.widest import widest

                finding = replace(finding, widest=widest(sides, evidence, clock))
                clock.check()  # or the bounds may be loose
        with clock.phase("search"):
            finding = replace(finding, notes=finding.notes + rounding.notes(sides, finding, clock))
    except (Stopped, InputError, MemoryError) as error:
        finding = replace(finding, reason=UNFINISHED + reason_for(error))
    yield [replace(finding, seconds=finding.seconds + perf_counter() - start)]


def _assemble(sides: Sides, backend: Backend) -> Any:
    """The paper's constraint matrix, y·(x, 1) in the data's own units."""
    from scipy.sparse import csr_array, diags_array, hstack, vstack

    signs = sides.signs.astype(np.float64)
    if sides.matrix.sparse:
        return hstack([diags_array(signs) @ sides.stored(), signs[:, None]], format="csr")
    xp, blocks, step = (
        backend.xp,
        [],
        max(1, backend.entries("stack") // sides.matrix.shape[1] // 4),
    )
    for start in range(0, len(signs), step):
        y = backend.put(signs[start : start + step, None])
        x = xp.astype(backend.put(sides.matrix.values[sides.rows[start : start + step]]), y.dtype)
        blocks.append(csr_array(backend.get(xp.concat([x * y, y], axis=1))))
    return vstack(blocks, format="csr")
