"""The solvers that sepgpu is timed against, each with one process on every core."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from time import perf_counter, sleep
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.dataset import Dataset
from sepgpu.engine import referee
from sepgpu.engine.findings import RULINGS, Verdict
from sepgpu.engine.runtime.pools import processes
from sepgpu.kernels.device import cores
from sepgpu.proof.lines import Lines
from sepgpu.proof.problem import Problem


def clarabel(X: Any, signs: NDArray[Any]) -> Verdict:
    """The paper's recipe."""
    return RULINGS.get(referee.paper_recipe(X, signs), Verdict.UNDECIDED)


def highs(X: Any, signs: NDArray[Any], method: str = "highs-ipm") -> Verdict:
    """HiGHS on the same LP: by default, its interior-point method."""
    from scipy.optimize import linprog

    signed = _signed(X, signs)
    zero, ones = np.zeros(signed.shape[1]), np.ones(len(signs))
    found = linprog(zero, -signed, -ones, bounds=(None, None), method=method)
    if found.status == 2 and "is Infeasible" in found.message:  # a model error is also status 2
        return Verdict.NOT_SEPARABLE
    return Verdict.SEPARABLE if found.status == 0 else Verdict.UNDECIDED


def highs_separated(X: Any, signs: NDArray[Any], method: str = "highs-ipm") -> int | None:
    """How many rows HiGHS finds separated: maximise Σ u with Aᵀ(u + v) = 0, 0 ≤ u ≤ 1, v ≥ 0."""
    from scipy.optimize import linprog
    from scipy.sparse import hstack

    flipped, count = _signed(X, signs).T, len(signs)
    costs, bounds = np.repeat([-1.0, 0], count), np.repeat([[0, 1], [0, np.inf]], count, axis=0)
    equations, zero = hstack([flipped, flipped]), np.zeros(flipped.shape[0])
    found = linprog(costs, A_eq=equations, b_eq=zero, bounds=bounds, method=method)
    return int(np.count_nonzero(found.x[:count] < 0.5)) if found.status == 0 else None


def _signed(X: Any, signs: NDArray[Any]) -> Any:
    from scipy.sparse import csr_array, diags_array, hstack

    return diags_array(signs) @ hstack([csr_array(X), np.ones((len(signs), 1))], format="csr")


def logistic(X: Any, signs: NDArray[Any]) -> Verdict:
    """scikit-learn's unpenalised L-BFGS, in float32 and without blank columns. It cannot say no."""
    from sklearn.linear_model import LogisticRegression

    if (signs == signs[0]).all():  # a constant tag, which it refuses to fit
        return Verdict.UNDECIDED
    X = X[:, np.flatnonzero(abs(X).sum(axis=0))].astype(np.float32)
    X /= abs(X).max()
    with warnings.catch_warnings(action="ignore"):  # of the iterations, and of an infinite C
        model = LogisticRegression(C=np.inf, max_iter=1000, tol=1e-7).fit(X, signs)
    fits = (model.decision_function(X) * signs > 0).all()
    return Verdict.SEPARABLE if fits else Verdict.UNDECIDED


EXPLAINING = "-explain"  # ends the name of a peer whose answer is a count of separated rows
PEERS: dict[str, Callable[[Any, NDArray[Any]], Any]] = {
    "clarabel": clarabel,
    "highs": highs,
    "simplex": partial(highs, method="highs-ds"),
    "logistic": logistic,
    "highs" + EXPLAINING: highs_separated,
    "simplex" + EXPLAINING: partial(highs_separated, method="highs-ds"),
}


def signed_rows(dataset: Dataset, problem: Problem) -> tuple[Any, NDArray[Any]]:
    """A two-sided problem as the peers take it: its rows, and each one's y."""
    lines = Lines.of(dataset.split(problem.split), problem)
    return lines.matrix.values[lines.rows], lines.signs


@dataclass(frozen=True)
class Timing:
    """A peer's verdict and seconds on each problem that it ran, and its `wall` time for those.

    `seconds` is for every problem on the same cores: an estimate where the peer ran a sample, and a
    lower bound where it was stopped before it `finished`.
    """

    answers: dict[Problem, tuple[Verdict, float]]
    seconds: float
    wall: float
    sampled: bool
    finished: bool


def solve(name: str, X: Any, signs: NDArray[Any]) -> tuple[Verdict, float]:
    """One problem's verdict and seconds, building the model included."""
    X, start = X if name == "logistic" else X.astype(np.float64), perf_counter()
    return PEERS[name](X, signs.astype(np.float64)), perf_counter() - start


def warm_up(name: str) -> None:
    solve(name, np.eye(2), np.array([1, -1]))


def _ready(name: str) -> None:
    warm_up(name)
    sleep(0.5)  # so that no process takes two of these


def time(
    name: str,
    dataset: Dataset,
    problems: Sequence[Problem],
    sample: int | None = None,
    advance: Callable[[int], None] = lambda count: None,
    limit: float | None = None,
) -> Timing:
    """Run a peer on all the problems, or on a random sample. Its start-up is not counted."""
    chosen = list(problems)
    if sample is not None and sample < len(problems):
        chosen = [problems[k] for k in np.random.default_rng(0).permutation(len(problems))[:sample]]
    workers, answers = min(cores(), len(chosen)), dict[Problem, tuple[Verdict, float]]()
    with processes(workers) as pool:
        list(pool.map(_ready, [name] * workers))
        start, waiting, running = perf_counter(), iter(chosen), dict[Any, Problem]()
        while len(answers) < len(chosen):
            for problem in islice(waiting, 2 * workers - len(running)):
                running[pool.submit(solve, name, *signed_rows(dataset, problem))] = problem
            left = None if limit is None else max(limit - (perf_counter() - start), 0)
            if not (done := wait(running, left, FIRST_COMPLETED).done):
                break
            for future in done:
                answers[running.pop(future)] = future.result()
                advance(1)
        seconds = wall = perf_counter() - start
    sampled, finished = len(chosen) < len(problems), len(answers) == len(chosen)
    if sampled:
        busy = sum(spent for _, spent in answers.values()) if finished else wall
        seconds = busy / len(chosen) * len(problems) / min(cores(), len(problems))
    return Timing(answers, seconds, wall, sampled, finished)
