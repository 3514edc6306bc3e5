"""The batched kernels, each way that size or the device may choose, against plain references."""

import numpy as np
import pytest
import simulated
from scipy.optimize import linprog, minimize

from sepgpu.kernels import newton, separation, shrinking, small_cholesky
from sepgpu.kernels.batch import Batch, Spans
from sepgpu.kernels.cpu import Cpu
from sepgpu.kernels.resident import Resident


@pytest.fixture(params=[Cpu, simulated.gpu])
def backend(request):
    return request.param()


def is_separable(lines):
    zeros = np.zeros(lines.shape[1])
    return linprog(zeros, -lines, -np.ones(len(lines)), bounds=(None, None)).status == 0


def with_ones(rows):
    return np.concatenate([rows, np.ones((*rows.shape[:-1], 1))], axis=-1)


def test_a_stack_of_problems_may_each_have_their_own_rows(backend):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 24, 8)).astype(np.float32)
    signs = rng.choice([-1, 0, 1], (60, 24), p=[0.4, 0.2, 0.4])
    lines = [(with_ones(x) * y[:, None])[y != 0] for x, y in zip(rows, signs, strict=True)]
    planes, others = {}, []
    for step in separation.search(Batch.of_stack(backend, rows, signs), np.zeros(9, np.float32)):
        planes.update(zip(step.separated.tolist(), step.weights, strict=True))
        others += step.unseparated.problems.tolist() if step.unseparated else []
    assert all((lines[k] @ plane > 0).all() for k, plane in planes.items())
    assert sorted(others) == [k for k, own in enumerate(lines) if not is_separable(own)]
    assert 10 < len(planes) == 60 - len(others) < 50


@pytest.mark.parametrize("scoring", [Batch._on_all_rows, Batch._from_copies, Batch._by_runs])
def test_every_way_of_scoring_gives_the_margins(backend, scoring):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(30, 4)), rng.normal(size=(3, 5)).astype(np.float32)
    resident = Resident(backend, 30, values.__getitem__, np.zeros(4), np.ones(4))
    spans = [(0, 0, 10, 1), (0, 10, 5, -1), (1, 15, 15, 1), (1, 0, 10, -1), (2, 10, 5, 1)]
    spans += [(2, 0, 10, -1), (2, 15, 15, -1)]
    batch = Batch(resident, Spans(*np.transpose(spans)))
    found = backend.get(scoring(batch, backend.put(weights), None))
    for k, margins in enumerate(found):
        own = [y * with_ones(values[at : at + n]) for owner, at, n, y in spans if owner == k]
        expected = np.vstack(own) @ weights[k]
        assert margins == pytest.approx(np.pad(expected, (0, 30 - len(expected))), abs=1e-5)


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize(("m", "d"), [(20, 3), (150, 50)])
def test_shrinking_ends_on_a_core(backend, count, m, d):
    """A lone problem on the host has pivots of its own."""
    rng = np.random.default_rng(0)
    shares = rng.uniform(0.5, 1, (count, m)) * rng.choice([-1, 1], (count, m))
    rows = rng.normal(size=(count, m, d))
    rows[:, :, -1] = rows[:, :, 0] * (np.arange(count) % 2)[:, None]  # a blank or repeated column
    rows[:, 0] = -np.einsum("bm,bmd->bd", shares[:, 1:], rows[:, 1:]) / shares[:, :1]
    stack, rough = backend.put(rows), shares * rng.uniform(0.99, 1.01, shares.shape)
    cores = shrinking.cores(backend, stack, shrinking.projected(backend, stack, rough))
    for own, signs, (positions, weights) in zip(rows, np.sign(shares), cores, strict=True):
        lines = (own * signs[:, None])[positions]
        assert weights.min() > 0
        assert np.abs(weights @ lines).max() < 1e-8 * weights.max()
        assert np.linalg.matrix_rank(lines, tol=1e-8) == len(lines) - 1


@pytest.mark.parametrize("count", [1, 3, small_cholesky.FEWEST])
def test_a_failed_factorisation_spoils_only_its_own_solution(backend, count):
    rng = np.random.default_rng(0)
    stack, right = rng.normal(size=(count, 20, 6)), rng.normal(size=(count, 6))
    ridge = np.ones((count, 1))
    ridge[0] = -1e3
    gram, none = backend.gram(backend.put(stack)), backend.put(0 * ridge)
    found = backend.get(backend.cholesky(gram, none, backend.put(ridge))(backend.put(right)))
    expected = np.linalg.solve(stack.mT @ stack + np.eye(6), right[:, :, None])[:, :, 0]
    assert not np.isfinite(found[0]).all()
    assert found[1:] == pytest.approx(expected[1:])


def test_newton_s_steps_reach_the_least_loss():
    class Dense:
        def times(self, weights):
            return weights @ A.T

        def solve(self, shortfalls, weights, ridge):
            short = A[shortfalls[0] > 0]
            gradient = np.maximum(shortfalls, 0) @ A - ridge * weights
            return gradient @ np.linalg.inv(short.T @ short + ridge * np.eye(5))

    A, weights = np.random.default_rng(0).normal(0.5, size=(80, 5)), np.zeros((1, 5))
    for _ in range(12):
        weights = newton.step(Cpu(), Dense(), weights, 1 - weights @ A.T, 0.1).weights
    best = minimize(lambda w: np.square(np.maximum(1 - A @ w, 0)).sum() + 0.1 * w @ w, np.zeros(5))
    assert weights[0] == pytest.approx(best.x, abs=1e-4)
