"""One model, from its design to its table of coefficients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter

import numpy as np

from sepgpu.data.formulas.coding import coarsened
from sepgpu.engine import run
from sepgpu.engine.results import Results
from sepgpu.engine.runtime import pools
from sepgpu.engine.runtime.clock import Clock, Reason, Stop, Stopped
from sepgpu.engine.runtime.devices import Devices
from sepgpu.engine.settings import Settings
from sepgpu.engine.stages.stage import FAILURES, stop_for
from sepgpu.engine.workspace import Workspace
from sepgpu.models import signs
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
    start, clock = perf_counter(), Clock(asked.time_limit)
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
                found.near_in_sound_digits = _near_in_sound_digits(constraints, found, clock)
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


def _near_in_sound_digits(constraints: Constraints, found: Findings, clock: Clock) -> list[int]:
    """The rows that are separated, or nearly, once computed columns lose their spurious digits.

    scale(x) of a column with 7 digits shows 17, which hides its rounding from the first search.
    """
    regression = constraints.regression
    assert found.ranks is not None and found.strict is not None
    # Cutting digits would make an aliased column a new one, of pure noise.
    if not regression.design.sound_digits or found.ranks.aliased or found.strict.all():
        return []
    coarse = Constraints.of(replace(regression, design=coarsened(regression.design)))
    left = None if clock.limit is None else max(clock.left(), 0)
    (result,) = run.solve(
        coarse.posed.dataset, [coarse.posed.problem], settings("cpu", "off", left)
    )
    if result.finding.stop:
        clock.check()
        raise Stopped(*result.finding.stop)
    rows = result.separated_rows + (result.nearly_separated_rows or [])
    return coarse.source_rows(np.array(rows, np.intp))


def _estimate(
    constraints: Constraints, results: Results, found: Findings, asked: Settings, clock: Clock
) -> None:
    """Fill in the estimates one by one, so that a stop keeps those that are decided."""
    assert isinstance(found.strict, np.ndarray)
    ranks = found.ranks = finiteness.of(constraints, found.strict, clock.check)
    found.estimates = dict.fromkeys(constraints.names, Estimate.FINITE)
    found.estimates |= dict.fromkeys(ranks.aliased, Estimate.ALIASED)
    found.estimates |= dict.fromkeys(ranks.not_finite, Estimate.UNDECIDED)
    with ExitStack() as exits:
        exits.enter_context(pools.blas_threads(1))
        workspace = Workspace(results.dataset, None, 1, asked, clock, Devices("cpu"), exits=exits)
        for j, proof in signs.possible(constraints, found.strict, ranks, workspace):
            found.signs[j], found.estimates[j] = proof, Estimate(estimate(proof))
