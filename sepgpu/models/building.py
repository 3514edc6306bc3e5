"""A model's design matrix and constraints, made within the time limit."""

from __future__ import annotations

import threading
from concurrent.futures import wait
from time import perf_counter
from typing import NamedTuple

from sepgpu.data.formulas.reading import Draft
from sepgpu.documents.usage import Usage
from sepgpu.engine.findings import Finding
from sepgpu.engine.results import Result, Results
from sepgpu.engine.runtime.clock import Clock, Reason, Stop, Stopped
from sepgpu.engine.runtime.pools import in_background
from sepgpu.engine.settings import Settings
from sepgpu.models import aliases
from sepgpu.models.result import Findings, ModelResult
from sepgpu.proof.models.constraints import Constraints

LEAST_SECONDS = 0.5  # under any limit, so that a small model's coefficients are always named


class Built(NamedTuple):
    """`settings` have what is left of the time limit.

    If the work ended early, `stopped` is the model's result, and the design has no columns.
    """

    constraints: Constraints
    settings: Settings
    stopped: ModelResult | None = None


def build(draft: Draft, settings: Settings, keep_on_interrupt: bool = False) -> Built:
    start, limit = perf_counter(), settings.time_limit
    clock = Clock(limit, max(limit or 0, LEAST_SECONDS))
    try:
        made = _constraints(draft, clock) if limit is None else _by_deadline(draft, clock)
        return Built(made, settings.after(perf_counter() - start))
    except Stopped as stopped:
        stop = stopped.stop
    except KeyboardInterrupt:
        if not keep_on_interrupt:
            raise
        stop = Stop(Reason.INTERRUPTED)
    finally:
        clock.halted.set()
    stop = stop._replace(detail=f"{stop} while the design matrix was being made")
    bare, seconds = Constraints.of(draft.bare), perf_counter() - start
    dataset, problem, _ = bare.posed
    undecided = Result(dataset, Finding(problem, stop=stop))
    results = Results(dataset, (undecided,), Usage(), settings.referee, seconds, {})
    return Built(bare, settings, ModelResult(bare, results, Findings(stop=stop, seconds=seconds)))


def _constraints(draft: Draft, clock: Clock) -> Constraints:
    made = aliases.left_out(Constraints.of(draft.finished(clock.check)), clock.check)
    clock.check()
    dataset = made.posed.dataset
    clock.check()
    _ = dataset.fingerprint
    return made


def _by_deadline(draft: Draft, clock: Clock) -> Constraints:
    """One step can be long, so a thread works. If it is left behind, it ends at its next check."""
    future = in_background(lambda: _constraints(draft, clock), "design", daemon=True)
    while not wait([future], min(clock.left(), threading.TIMEOUT_MAX)).done:
        clock.check()
    return future.result()
