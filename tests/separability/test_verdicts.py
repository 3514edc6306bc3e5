import json
from pathlib import Path

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import assert_proved
from scipy import sparse
from sklearn import datasets

import sepgpu

rngs = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.smoke
def test_the_hard_tables():
    folder = Path(__file__).parents[1] / "cases" / "hard"
    expected = json.loads((folder / "expected.json").read_text())
    assert len(expected) == 41
    for name, answer in expected.items():
        data = sepgpu.load(folder / name, label="label")
        result = sepgpu.check(data, explain=True, max_margin=True)
        found = {"separation": result.separation, "separated_rows": result.separated_rows}
        assert found == {key: answer[key] for key in found}, name
        assert (result.verdict == "separable") == (result.separation == "complete"), name
        assert result.referee == ("optimal" if result.verdict == "separable" else "infeasible")
        assert sepgpu.verify(data, json.loads(json.dumps(result.certificate))), name


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("load", "inseparable"),
    [
        (datasets.load_iris, ["1 vs 2"]),
        (datasets.load_wine, []),
        (datasets.load_breast_cancer, []),
        (datasets.load_digits, []),
    ],
)
def test_scikit_learn_s_data(load, inseparable):
    X, y = load(return_X_y=True)
    results = sepgpu.check_all(X, y)
    assert [r.title for r in results if r.verdict != "separable"] == inseparable
    assert all(sepgpu.verify(X, y, result.certificate) for result in results)


@pytest.mark.smoke
@given(rngs, st.integers(30, 90), st.integers(1, 6), st.sampled_from([1, 1e-4, 1e-9, 1e-13]))
def test_a_planted_gap_is_found(rng, n, d, gap):
    X, y = planted.separable(rng, n, d, gap)
    assert_proved(X, y, sepgpu.check(X, y), "separable")


@pytest.mark.smoke
@given(rngs, st.integers(6, 90), st.integers(1, 12))
def test_a_planted_overlap_is_found(rng, n, d):
    X, y = planted.overlapping(rng, n, d)
    assert_proved(X, y, sepgpu.check(X, y), "not_separable")


@given(rngs, st.integers(1, 7))
def test_a_verdict_survives_exact_changes(rng, d):
    n = 2 * d + 2  # where random labels are separable half the time
    X, y = rng.integers(-4, 5, (n, d)), rng.permutation(n) % 2
    verdict = sepgpu.check(X, y).verdict
    order, again = rng.permutation(n), np.append(np.arange(n), rng.integers(0, n, 5))
    for changed, labels in (
        (X[order][:, rng.permutation(d)], y[order]),
        (X[again], y[again]),
        (X, 1 - y),
        (X * 2.0 ** rng.integers(-300, 300, d) * 3**20, y),
        (X / 10.0 ** rng.integers(0, 12, d), y),
        (X + rng.integers(-(2**62), 2**62, d), y),
        (np.c_[X, X @ rng.integers(-3, 4, (d, 2)), np.ones(n, int)], y),
    ):
        if changed.dtype.kind == "i" or np.array_equal(changed != 0, X != 0):
            assert_proved(changed, labels, sepgpu.check(changed, labels), verdict)


@pytest.mark.parametrize("closed", [False, True])
def test_weights_beyond_the_range_of_floats(closed):
    d = 40
    X = np.vstack([np.eye(d, dtype=int) - 10**9 * np.eye(d, k=1, dtype=int), np.zeros((1, d), int)])
    y = np.append(np.ones(d, int), 0)
    if closed:
        X, y = np.vstack([X, -np.eye(1, d, dtype=int)]), np.append(y, 1)
    assert_proved(X, y, sepgpu.check(X, y), "not_separable" if closed else "separable")


def test_decimals_mean_what_was_typed():
    X, y = np.array([[0.1, 0.6], [0.2, 0.5], [0.3, 0.4]]), [0, 1, 0]
    assert sepgpu.check(X, y).verdict == "not_separable"
    assert sepgpu.check(X.astype(np.float32), y).verdict == "separable"


@pytest.mark.smoke
@pytest.mark.parametrize("gap", [1e-11, -1e-11])
def test_a_thin_gap_among_many_rows(gap):
    X, y = planted.separable(np.random.default_rng(0), 5000, 30, gap)
    result = sepgpu.check(X, y)
    assert result.verdict == ("separable" if gap > 0 else "not_separable")
    assert sepgpu.verify(X, y, result)


def test_columns_that_are_dependent_up_to_float32_rounding():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 200))
    X, y = (X - X.mean(axis=1, keepdims=True)).astype(np.float32), rng.integers(0, 2, 800)
    result = sepgpu.check(X, y)
    assert len(result.core_rows) == 202
    assert sepgpu.verify(X, y, result)


@pytest.mark.smoke
@pytest.mark.parametrize("conflict", [False, True])
def test_wide_sparse_data(conflict):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.3, (900, 30)) % 5000
    X = sparse.coo_array((np.ones(words.size), (np.arange(900).repeat(30), words.ravel()))).tocsr()
    y = np.arange(900) % 3
    if conflict:
        X, y = sparse.vstack([X, X[[0]] + X[[3]]]).tocsr(), np.append(y, 1)
        X.data[X.indptr[-2] :] /= 2
    results = sepgpu.check_all(X, y, explain=True)
    assert [r.verdict == "separable" for r in results] == [not conflict, True, True]
    assert sorted(results[0].core_rows or []) == ([0, 3, 900] if conflict else [])
    assert all(sepgpu.verify(X.toarray(), y, result) for result in results)


@pytest.mark.slow
def test_data_that_is_not_mnist(mnist_file):
    rng = np.random.default_rng(0)
    X, y = sepgpu.load(mnist_file)
    rows = rng.choice(np.flatnonzero(np.isin(y, ["1", "3", "5", "7"])), 8000, replace=False)
    X, y = X[rows][:, rng.permutation(784)], y[rows]
    y[:500] = rng.permutation(y[:500])
    results = sepgpu.check_all(X, y, all_pairs=True, one_vs_rest=True)
    assert {r.referee for r in results if r.verdict == "not_separable"} == {"infeasible"}
    assert all(sepgpu.verify(X, y, result) and not result.notes for result in results)
