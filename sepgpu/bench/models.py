"""`python -m sepgpu.bench.models FILE FORMULA FAMILY`: time `check_model` beside its peers.

The formula has numeric columns, and then fixed effects after `|`. All get the table as a pandas
frame, and are warm. sepgpu's time includes its design matrix, its proof and its coefficients. A
peer's is for the separated rows alone, in floats.
"""

import sys
import warnings
from collections.abc import Callable, Collection
from time import perf_counter, process_time
from typing import Any

import numpy as np

from sepgpu.engine.runtime.pools import processes

PEER_SECONDS = 300  # after which a peer is stopped
WARM_UP_ROWS = 2000

Found = tuple[Collection[int], Any]  # the separated rows, and the seconds that they took


def _now() -> Any:
    """Seconds on the clock, and of the processor."""
    return np.array([perf_counter(), process_time()])


def _columns(formula: str) -> tuple[str, list[str], list[str]]:
    """The outcome, the numeric columns and the fixed effects."""
    outcome, _, right = formula.replace(" ", "").partition("~")
    terms, _, effects = right.partition("|")
    return outcome, terms.split("+"), effects.split("+")


def ours(frame: Any, formula: str, family: str) -> Found:
    """sepgpu, from the frame to the table of coefficients."""
    import sepgpu

    start = _now()
    rows = sepgpu.check_model(frame, formula, family).separated_rows
    assert rows is not None
    return rows, _now() - start


def _highs(method: str) -> Callable[[Any, str, str], Found]:
    def solve(frame: Any, formula: str, family: str) -> Found:
        """Maximise Σ u subject to Aᵀ(u + v) + Eᵀz = 0, 0 ≤ u ≤ 1, v ≥ 0. Solving time only."""
        from scipy.optimize import linprog
        from scipy.sparse import csr_array, diags_array, hstack

        outcome, terms, effects = _columns(formula)
        count, positive = len(frame), frame[outcome].to_numpy() > 0
        levels = (frame[name].factorize()[0] for name in effects)
        indicators = [csr_array((np.ones(count), (np.arange(count), codes))) for codes in levels]
        X = hstack([csr_array(frame[terms].to_numpy(float)), *indicators], format="csr")
        lines = diags_array(np.where(positive, 1.0, -1.0)) @ X
        unequal = np.arange(count) if family == "binomial" else np.flatnonzero(~positive)
        bounds = np.tile([-np.inf, np.inf], (len(unequal) + count, 1))
        bounds[: len(unequal)] = 0, 1
        bounds[len(unequal) + unequal, 0] = 0
        cost = np.append(-np.ones(len(unequal)), np.zeros(count))
        equations = hstack([lines[unequal].T, lines.T], format="csc")
        start = _now()
        found = linprog(cost, None, None, equations, np.zeros(X.shape[1]), bounds, method)
        return unequal[found.x[: len(unequal)] < 0.5].tolist(), _now() - start

    return solve


def _pyfixest(method: str) -> Callable[[Any, str, str], Found]:
    def check(frame: Any, formula: str, family: str) -> Found:
        """The check that `fepois` and `feglm` run before they fit."""
        from pyfixest.demeaners import MapDemeaner
        from pyfixest.estimation.internals.separation import check_for_separation

        outcome, terms, effects = _columns(formula)
        frame = frame.assign(**{name: frame[name].factorize()[0] for name in effects})
        start = _now()
        rows = check_for_separation(
            Y=frame[[outcome]],
            X=frame[terms],
            fe=frame[effects],
            effects=frame[effects].to_numpy(),
            outcome_bounds=(0.0,) if family == "poisson" else (0.0, 1.0),
            demeaner=MapDemeaner(),
            collin_tol=1e-9,
            methods=[method],
        )
        return rows, _now() - start

    return check


CONTENDERS = {
    "sepgpu": ours,
    "highs-ds": _highs("highs-ds"),
    "highs-ipm": _highs("highs-ipm"),
    "pyfixest-fe": _pyfixest("fe"),
    "pyfixest-ir": _pyfixest("ir"),
}


def _run(name: str, path: str, formula: str, family: str) -> Found:
    import pandas as pd

    frame = pd.read_csv(path)
    with warnings.catch_warnings(action="ignore"):
        CONTENDERS[name](frame[:WARM_UP_ROWS].copy(), formula, family)
        return CONTENDERS[name](frame, formula, family)


def main(path: str, formula: str, family: str, *names: str) -> None:
    """Print a line for each contender, or for those that are named. Each has its own process."""
    proved: set[int] | None = None
    for name in names or CONTENDERS:
        with processes(1) as pool:
            try:
                rows, seconds = pool.submit(_run, name, path, formula, family).result(PEER_SECONDS)
            except TimeoutError:
                print(f"{name}: over {PEER_SECONDS} s", flush=True)
                continue
            except (ImportError, MemoryError, RuntimeError, ValueError) as error:
                print(f"{name}: failed ({type(error).__name__}: {str(error)[:80]})", flush=True)
                continue
        proved = set(rows) if name == "sepgpu" else proved
        wrong = "" if proved is None else f", {len(proved ^ set(rows)):,} unlike the proof"
        taken = "{:.3f} s ({:.3f} s of CPU)".format(*seconds)
        print(f"{name}: {taken}, {len(rows):,} separated rows{wrong}", flush=True)


if __name__ == "__main__":
    from sepgpu.bench import models  # under its own name, so that other processes can find it

    models.main(*sys.argv[1:])
