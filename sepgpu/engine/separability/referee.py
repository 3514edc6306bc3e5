"""Clarabel's rulings. This is the only module that talks to CVXPY."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.engine.separability.results import Verdict

# Any other status, such as `infeasible_inaccurate` or `user_limit`, is no ruling.
RULINGS = {"optimal": Verdict.SEPARABLE, "infeasible": Verdict.NOT_SEPARABLE}

# The reduced LPs arrive well scaled, so Clarabel can take longer steps with less care. Its
# tolerances stay as they are, and an LP that it does not settle this way is put to it again.
_BOLD = {
    "equilibrate_enable": False,
    "iterative_refinement_enable": False,
    "max_step_fraction": 0.9999,
}
_DENSE_CORE = 100  # rows, from which Clarabel's supernodal factorisation is the quicker


def load() -> Any:
    """CVXPY, which is slow to import."""
    import cvxpy

    return cvxpy


@contextmanager
def quiet() -> Iterator[None]:
    """Hide CVXPY's warning of an inaccurate status, which the result reports anyway."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Solution may be inaccurate")
        yield


def _status(constraint: Any, **settings: Any) -> str:
    cp = load()
    problem = cp.Problem(cp.Minimize(0), [constraint])
    try:
        problem.solve(solver=cp.CLARABEL, max_threads=1, **settings)
    except cp.SolverError:
        return "solver_error"
    return problem.status


def _rule(
    cases: Sequence[Any], build: Callable[[Sequence[Any]], Any], expected: str, **settings: Any
) -> list[str]:
    """One call for all the cases, if it gives the `expected` status; else one for each half."""
    if not len(cases):
        return []
    matrix, right = build(cases)
    constraint = matrix @ load().Variable(matrix.shape[1]) >= right
    status = _status(constraint, **_BOLD, **settings)
    if status == expected:
        return [status] * len(cases)
    if len(cases) == 1:
        return [_status(constraint, **settings)]
    halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
    return [status for half in halves for status in _rule(half, build, expected, **settings)]


def rule_on_planes(gaps: Sequence[tuple[float, float]]) -> list[str]:
    """The status of each problem's LP with w confined to the direction that the search found.

    With w = t·w₀ for t ≥ 0, only each class's nearest row binds, and `gaps` has their signed
    scores. The LPs share no variable, so their stack is feasible only if each one is.
    """

    def build(some: Sequence[tuple[float, float]]) -> tuple[Any, NDArray[np.float64]]:
        from scipy.sparse import csc_array

        count, scores = len(some), np.array(some)
        entries = np.tile([0.0, 0.0, 1.0, 1.0, -1.0], (count, 1))  # column t, then column b
        entries[:, :2] = scores / np.abs(scores).max(axis=1, keepdims=True)
        rows = 3 * np.arange(count)[:, None] + [0, 1, 2, 0, 1]
        starts = np.append(5 * np.arange(count)[:, None] + [0, 3], 5 * count)
        return csc_array((entries.ravel(), rows.ravel(), starts)), np.tile([1.0, 1.0, 0.0], count)

    return _rule(gaps, build, "optimal")


def rule_on_cores(cores: Sequence[NDArray[np.float64]]) -> list[str]:
    """The status of each problem's LP on its core rows, given as weight·y·(x, 1).

    Several stack as A·w ≥ t, with one t for each core and a mean t of at least 1. That is
    infeasible only if each one is.
    """

    def build(some: Sequence[NDArray[np.float64]]) -> tuple[Any, NDArray[np.float64]]:
        from scipy.sparse import csc_array

        scaled = [rows / np.maximum(np.abs(rows).max(axis=0), 1e-300) for rows in some]
        if len(some) == 1:
            # Clarabel's ordering gives up on a row with over 15·√size entries, and factorising then
            # takes five times as long. Variables that no row uses raise the size.
            (m, d), matrix = scaled[0].shape, csc_array(scaled[0])
            matrix.resize(m, max(d, (m // 15 + 2) ** 2 - m))
            return matrix, np.ones(m)
        last, first = sum(map(len, scaled)), 0
        entries, places, heights = [], [], []
        for rows in scaled:  # the columns of its w, then that of its t, which reaches the last row
            m, d = rows.shape
            entries += [rows.ravel("F"), np.full(m, -1.0), np.array([float(m)])]
            places += [first + np.arange(m * (d + 1)) % m, np.array([last])]
            heights += [m] * d + [m + 1]
            first += m
        starts = np.cumsum([0, *heights])
        matrix = csc_array((np.concatenate(entries), np.concatenate(places), starts))
        matrix.eliminate_zeros()
        return matrix, np.append(np.zeros(last), last)

    dense = any(len(rows) >= _DENSE_CORE for rows in cores)
    return _rule(cores, build, "infeasible", direct_solve_method="faer" if dense else "qdldl")


def rule_in_full(signed: Any, seconds: float = math.inf) -> str:
    """The status of the whole LP y·(w·x + b) ≥ 1, for the rows y·(x, 1)."""
    with quiet():
        return _status(signed @ load().Variable(signed.shape[1]) >= 1, time_limit=seconds)


def paper_recipe(X: Any, signs: NDArray[Any]) -> str:
    """The paper's model, as the paper writes it."""
    cp = load()
    with quiet():
        return _status(cp.multiply(signs, X @ cp.Variable(X.shape[1]) + cp.Variable()) >= 1)
