"""How likely a yes is under random labels."""

import json
from pathlib import Path

import numpy as np
import planted
import pytest
from scipy.optimize import nnls
from scipy.sparse import csr_array

import sepgpu
from sepgpu.data.arrays import to_dataset
from sepgpu.engine import chance
from sepgpu.engine.posing import pose
from sepgpu.kernels import ranks


def estimates(X, y, *kinds):
    data = to_dataset(X, y)
    return [chance.chance(data, problem) for problem in pose(data, None, kinds)]


def shuffled(X, y, rng, trials=150):
    """How often 0 is outside the hull of the lines, by least squares."""
    separable = 0
    for _ in range(trials):
        lines, _ = planted.softmax_lines(X, rng.permutation(y))
        system = np.vstack([lines.T, np.ones(len(lines))])
        separable += nnls(system, np.eye(len(system))[-1], maxiter=10_000)[1] > 1e-8
    return separable / trials


def gaussian(columns):
    return lambda rng, rows: rng.normal(size=(rows, columns))


def low_rank(rng, rows):
    return rng.integers(-9, 9, (rows, 10)) @ rng.integers(-9, 9, (10, 60))


def repeated(rng, rows):
    return rng.normal(size=(rows - 2, 40))[np.arange(rows) % (rows - 2)]


def rare_words(rng, rows):
    return np.c_[rng.normal(size=(rows, 8)), np.eye(rows)[:, ::2]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (gaussian(10), (5, 5)),
        (gaussian(10), (10, 10)),
        (gaussian(10), (13, 13)),
        (gaussian(10), (30, 30)),
        (gaussian(10), (5, 40)),
        (gaussian(5), (1, 100)),
        (gaussian(10), (8, 8, 8)),
        (gaussian(10), (20, 6, 6, 3)),
        (low_rank, (12, 12)),
        (repeated, (11, 11)),
        (rare_words, (20, 20)),
    ],
)
def test_it_is_about_what_shuffled_labels_give(make, sizes):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    X = make(rng, len(y))
    (estimate,) = estimates(X, y, "softmax")
    assert estimate == pytest.approx(shuffled(X, y, rng), abs=0.15)
    assert estimates(csr_array(X), y, "softmax") == [estimate]


def test_many_classes_are_measured_once_each_to_the_same_effect(monkeypatch):
    rng, y = np.random.default_rng(0), np.repeat(np.arange(5), (4, 9, 12, 12, 30))
    for X in (low_rank(rng, len(y)), rng.normal(size=(len(y), 12))):
        X[5] = X[4]
        each_pair = estimates(X, y)
        with monkeypatch.context() as patch:
            patch.setattr(chance, "PAIRWISE_PRODUCTS", 0)
            assert estimates(X, y) == each_pair


def test_units_offsets_and_rounding_do_not_change_it():
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    X = rng.normal(size=(24, 10)) @ rng.normal(size=(10, 60))
    for other in (X.astype(np.float32), X * np.logspace(-100, 100, 60), X + 1e6, X * 1e307):
        assert estimates(other, y) == estimates(X, y)


def test_plenty_of_rows_need_no_rank(monkeypatch):
    monkeypatch.delattr(ranks, "rank")
    X, y = planted.blobs(np.random.default_rng(0), 3, 100, 10, 0.01)
    results = sepgpu.check_all(X, y, all_pairs=True, one_vs_rest=True, softmax=True)
    assert [result.chance for result in results] == [0] * 7


def test_a_no_has_none():
    assert sepgpu.check(*planted.overlapping(np.random.default_rng(0), 30, 3)).chance is None


@pytest.mark.parametrize(("each", "warnings"), [(8, 1), (200, 0)])
def test_a_run_says_once_that_its_yeses_may_be_luck(run, each, warnings):
    X, y = planted.blobs(np.random.default_rng(0), 5, each, 40, 0.1)
    np.savez("data.npz", X=X, y=y)
    done = run("check", "data.npz", "--json", "r.json", "--report", "r.html")
    assert done.text.count("luck") == done.text.count("All 10 yeses may be luck") == warnings
    assert Path("r.html").read_text("utf-8").count("may be luck") == warnings
    problems = json.loads(Path("r.json").read_text())["problems"]
    assert [problem["chance"] for problem in problems] == [warnings] * 10


def test_a_few_lucky_yeses_are_named(run):
    X, y = planted.blobs(np.random.default_rng(0), 2, 300, 10, 0.1)
    np.savez("data.npz", X=np.r_[X, 9 + X[:30:5], -9 + X[:30:5]], y=np.r_[y, [2] * 6, [3] * 6])
    assert "1 of the 6 yeses (2 vs 3) may be luck" in run("check", "data.npz").text
