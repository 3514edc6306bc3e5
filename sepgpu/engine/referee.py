"""Clarabel's rulings. This is the only module that talks to CVXPY."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.limits import require_memory

Doubles = NDArray[np.float64]

FEASIBLE, INFEASIBLE, NO_STATUS = "optimal", "infeasible", "solver_error"  # as CVXPY says them
MOST_BIASES = 128  # their LP has a row for each two scores
MOST_SUMS = 8  # of a core's lines, in the first LP that Clarabel gets

# The reduced LPs arrive well scaled, so Clarabel can take longer steps with less care. Its
# tolerances stay as they are, and an LP that it does not settle this way is put to it again.
_BOLD = {
    "equilibrate_enable": False,
    "iterative_refinement_enable": False,
    "max_step_fraction": 0.9999,
}
_BYTES_PER_ENTRY = 400  # what CVXPY and Clarabel need for a dense LP
_TINY = 1e-300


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
        return NO_STATUS
    return problem.status


def _rule(
    cases: Sequence[Any], build: Callable[[Sequence[Any]], Any], expected: str, **settings: Any
) -> list[str]:
    """One call for all the cases, if it gives the `expected` status; else one for each half."""
    matrix, right = build(cases)
    constraint = matrix @ load().Variable(matrix.shape[1]) >= right
    status = _status(constraint, **_BOLD, **settings)
    if status == expected:
        return [status] * len(cases)
    if len(cases) == 1:
        return [_status(constraint, **settings)]
    halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
    return [status for half in halves for status in _rule(half, build, expected, **settings)]


def rule_on_directions(lowest: Doubles) -> list[str]:
    """The status of each LP t·lowest[i, j] + bᵢ - bⱼ ≥ 1, with t ≥ 0 and b₀ = 0.

    `lowest` is (problems, scores, scores), and infinite where no line compares two scores. The LPs
    share no variable, so their stack is feasible only if each one is. With very many scores the
    biases stay as proposed, which leaves one lowest margin.
    """
    if lowest.shape[1] > MOST_BIASES:
        lowest = np.where(np.eye(2), np.inf, lowest.min(axis=(1, 2), keepdims=True))
    return _rule(lowest, _stack_directions, FEASIBLE)  # type: ignore[arg-type]


def _stack_directions(lowest: Any) -> tuple[Any, Doubles]:
    """Each problem's variables are t, in the place of b₀, and then its other biases."""
    from scipy.sparse import csc_array

    count, scores, _ = lowest.shape
    owners, winners, rivals = np.nonzero(np.isfinite(lowest))
    largest = np.abs(lowest).max(axis=(1, 2), where=np.isfinite(lowest), initial=_TINY)
    lines, own_t = np.arange(len(owners)), scores * owners
    blocks = [
        (lowest[owners, winners, rivals] / largest[owners], lines, own_t),
        (np.sign(winners), lines, own_t + winners),
        (-np.sign(rivals), lines, own_t + rivals),
        (np.ones(count), len(lines) + np.arange(count), scores * np.arange(count)),
    ]
    values, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
    return csc_array((values, (rows, columns))), np.append(np.ones(len(lines)), np.zeros(count))


def rule_on_cores(cores: Sequence[Doubles], time_left: Callable[[], float]) -> list[str]:
    """The status of each LP A·β ≥ 1, for a core's lines, each times its proposed weight.

    Sums of lines must be positive too, so if a few sums cannot be, the lines cannot. Clarabel gets
    those first: it takes time in the cube of a dense LP's size.
    """
    scaled = [lines / np.abs(lines).max(axis=0, initial=_TINY) for lines in cores]
    statuses = _rule([_summed(lines) for lines in scaled], _stack_cores, INFEASIBLE)
    for k, lines in enumerate(scaled):
        if statuses[k] != INFEASIBLE and len(lines) > MOST_SUMS:
            # Clarabel ends the whole process if it cannot allocate.
            require_memory(_BYTES_PER_ENTRY * lines.size, "Clarabel's ruling")
            settings = {"direct_solve_method": "faer", "time_limit": max(time_left(), 1e-3)}
            (statuses[k],) = _rule([lines], _stack_cores, INFEASIBLE, **settings)
    return statuses


def _summed(lines: Doubles) -> Doubles:
    """At most `MOST_SUMS` sums, which take in every line once."""
    if len(lines) <= MOST_SUMS:
        return lines
    return np.add.reduceat(lines, np.arange(MOST_SUMS) * len(lines) // MOST_SUMS)


def _stack_cores(cores: Sequence[Doubles]) -> tuple[Any, Doubles]:
    """A·β ≥ t with one t for each core, and a mean t of at least 1: infeasible only if each is."""
    from scipy.sparse import csc_array

    last, first = sum(map(len, cores)), 0
    entries, places, heights = [], [], []
    for lines in cores:  # the columns of its β, then that of its t, which reaches the last row
        m, d = lines.shape
        entries += [lines.ravel("F"), np.full(m, -1.0), np.array([float(m)])]
        places += [first + np.arange(m * (d + 1)) % m, np.array([last])]
        heights += [m] * d + [m + 1]
        first += m
    starts = np.cumsum([0, *heights])
    matrix = csc_array((np.concatenate(entries), np.concatenate(places), starts))
    matrix.eliminate_zeros()
    return matrix, np.append(np.zeros(last), last)


def rule_in_full(lines: Any, seconds: float = math.inf) -> str:
    """The status of the whole LP A·β ≥ 1."""
    with quiet():
        return _status(lines @ load().Variable(lines.shape[1]) >= 1, time_limit=seconds)


def paper_recipe(X: Any, signs: NDArray[Any]) -> str:
    """The paper's model, as the paper writes it."""
    cp = load()
    with quiet():
        return _status(cp.multiply(signs, X @ cp.Variable(X.shape[1]) + cp.Variable()) >= 1)
