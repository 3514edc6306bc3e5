"""One model, from its design to its table of coefficients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import perf_counter

import numpy as np

from sepgpu.engine import run
from sepgpu.engine.results import Results
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.clock import Clock, Reason, Stop
from sepgpu.engine.runtime.devices import Devices
from sepgpu.engine.settings import Settings
from sepgpu.engine.stages.stage import FAILURES, stop_for
from sepgpu.engine.workspace import Workspace
from sepgpu.models import doubt, signs
from sepgpu.models.result import Findings, ModelResult
from sepgpu.models.schema import Estimate
from sepgpu.proof.claims.separation import Separation
from sepgpu.proof.models import finiteness
from sepgpu.proof.models.constraints import Constraints
from sepgpu.proof.models.signs import estimate
from sepgpu.proof.verification import Verified


def settings(device: str, referee: str, time_limit: float | None) -> Settings:
    """The engine's settings for a model, whose separated rows are always wanted."""
    return Settings(device, referee, time_limit, {"explain": True})


def check(
    constraints: Constraints,
    asked: Settings,
    listener: run.Listener,
    known: Sequence[Verified] = (),
    keep_on_interrupt: bool = False,
    on_rows: Callable[[ModelResult], None] = lambda result: None,
) -> ModelResult:
    """Find the separated rows, which `on_rows` hears of, and then the coefficients."""
    start, clock = perf_counter(), asked.clock()
    dataset, problem, _ = constraints.posed
    results = run.solve(
        dataset,
        [problem],
        asked,
        known=known,
        listener=listener,
        keep_on_interrupt=keep_on_interrupt,
    )
    found = Findings(stop=results[0].finding.stop)
    result = ModelResult(constraints, results, found)
    if (separation := results[0].finding.section(Separation)) is not None:
        try:
            found.strict = constraints.strict(separation)
            on_rows(result)
            if not results.interrupted:
                _estimate(constraints, results, found, asked, clock)
        except FAILURES as error:
            found.stop = stop_for(error)
        except KeyboardInterrupt:
            if not keep_on_interrupt:
                raise
            found.stop = Stop(Reason.INTERRUPTED)
    if results.interrupted:
        found.stop = Stop(Reason.INTERRUPTED)
    found.seconds = perf_counter() - start
    return result


def _estimate(
    constraints: Constraints, results: Results, found: Findings, asked: Settings, clock: Clock
) -> None:
    """Fill in the estimates one by one, so that a stop keeps those that are decided."""
    assert isinstance(found.strict, np.ndarray)
    ranks = found.ranks = finiteness.of(constraints, found.strict, clock.check)
    found.nearly, doubtful = doubt.of(constraints, results[0].finding, found.strict, clock)
    found.estimates = dict.fromkeys(constraints.names, Estimate.FINITE)
    found.estimates |= dict.fromkeys(doubtful, Estimate.IN_DOUBT)
    found.estimates |= dict.fromkeys(ranks.aliased, Estimate.ALIASED)
    found.estimates |= dict.fromkeys(ranks.not_finite, Estimate.UNDECIDED)
    with ExitStack() as exits:
        exits.enter_context(pools.blas_threads(1))
        workspace = Workspace(results.dataset, None, 1, asked, clock, Devices("cpu"), exits=exits)
        for j, proof in signs.possible(constraints, found.strict, ranks, workspace):
            found.signs[j], found.estimates[j] = proof, Estimate(estimate(proof))
