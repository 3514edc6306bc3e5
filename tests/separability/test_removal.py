"""The rows whose removal turns a no into a yes, and the bounds on their number."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import planted
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.datasets import load_iris

import sepgpu
from sepgpu.engine.analyses.removing import bounds
from sepgpu.engine.runtime.clock import Reason, Stopped

HARD = Path(__file__).parents[1] / "cases" / "hard"
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def flipped(rows, columns, flips, classes=2):
    X, y = planted.blobs(np.random.default_rng(0), classes, rows // classes, columns, 0.03)
    wrong = np.arange(flips) * (len(y) // flips)
    X[wrong] = [X[y == label].mean(axis=0) for label in y[wrong]]
    X[wrong] += 1e-3 * np.random.default_rng(1).normal(size=(flips, columns))
    y[wrong] = (y[wrong] + 1) % classes
    return X, y, wrong.tolist()


def test_iris():
    X, y = load_iris(return_X_y=True)
    setosa, versicolor, virginica = sepgpu.check_all(X, y, one_vs_rest=True, removal=True)
    assert setosa.removal is None
    assert 15 <= versicolor.removal["lower"] <= versicolor.removal["upper"] == 25
    assert virginica.removal["lower"] == virginica.removal["upper"] == 1
    kept = np.delete(np.arange(150), versicolor.removal["rows"])
    assert sepgpu.check(X[kept], y[kept] == 1).verdict == "separable"
    assert sepgpu.verify(X, y, versicolor)


@settings(max_examples=15)
@given(rngs, st.integers(1, 2), st.integers(2, 3))
def test_the_fewest_lies_between_the_bounds(rng, columns, classes):
    X, y = rng.integers(-2, 3, (8, columns)), rng.permutation(8) % classes
    result = sepgpu.check(X, y, softmax=True, removal=True, explain=False, referee="off")
    if result.verdict == "separable":
        assert result.removal is None
        return

    def fits(removed):
        kept = np.delete(np.arange(8), removed)
        return len(set(y[kept])) < 2 or planted.softmax_fits(X[kept], y[kept])

    assert fits(result.removal["rows"])
    assert not any(fits(list(rows)) for rows in combinations(range(8), result.removal["lower"] - 1))
    assert sepgpu.verify(X, y, result)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4])
def test_flipped_labels_are_found(device, classes):
    X, y, wrong = flipped(1200, 6, 10, classes)
    result = sepgpu.check(X, y, softmax=classes > 2, removal=True, device=device)
    assert result.removal["rows"] == wrong
    assert 8 <= result.removal["lower"] <= result.removal["upper"] == 10
    assert sepgpu.verify(X, y, result)


def test_wide_sparse_rows():
    X, y, wrong = flipped(400, 4, 5)
    wide = csr_array(np.c_[X, np.zeros((400, 3000))])
    result = sepgpu.check(wide, y, removal=True)
    assert result.removal["rows"] == wrong
    assert sepgpu.verify(wide, y, result)


def test_twins_prove_a_categorical_table_s_fewest():
    X, y = np.repeat([[0], [1]], 500, axis=0), np.repeat([0, 1, 0, 1], [400, 100, 150, 350])
    removal = sepgpu.check(X, y, removal=True).removal
    assert removal["lower"] == removal["upper"] == 250


def test_a_removal_that_takes_a_whole_class_says_so():
    removal = sepgpu.check([[0], [1], [2], [3], [4]], list("aabaa"), removal=True).removal
    assert removal == {"rows": [2], "upper": 1, "lower": 1, "emptied": "b"}


@pytest.mark.slow
def test_every_hard_table_gets_proved_bounds():
    for path in sorted(HARD.glob("*.csv")):
        data, name = sepgpu.load(path), path.name
        result = sepgpu.check(data, removal=True, explain=False, referee="off")
        assert (result.removal is None) == (result.verdict == "separable"), name
        assert result.reason is None, name
        assert sepgpu.verify(data, result), name


def test_a_false_claim_is_refused():
    X, y, _ = flipped(200, 3, 4)
    good = sepgpu.check(X, y, removal=True).certificate
    claim, core = good["removal"], good["removal"]["cores"][0]
    for change in (
        {"rows": claim["rows"][1:], "upper": 3},
        {"rows": claim["rows"][:3] * 2, "upper": 6},
        {"rows": [*claim["rows"], 200], "upper": 5},
        {"upper": 3},
        {"lower": 5},
        {"w": ["0"] * 3, "b": "0"},
        {"cores": []},
        {"cores": [core] * 4},
        {"cores": [core | {"share": 4}]},
        {"cores": [*claim["cores"], core | {"share": -1}]},
        {"cores": [core | {"rows": core["rows"][1:]}, *claim["cores"][1:]]},
    ):
        assert not sepgpu.verify(X, y, good | {"removal": claim | change}), change
    assert sepgpu.verify(X, y, good)


def test_fewest_is_said_only_where_the_bounds_meet(run):
    X, y = load_iris(return_X_y=True)
    np.savez("iris.npz", X=X, y=y)
    for label, fewest in (("1", False), ("2", True)):
        done = run("check", "iris.npz", "--one-vs-rest", "--class", label, "--removal")
        assert ("the fewest" in done.text, "Fewer may do" in done.text) == (fewest, not fewest)


def test_a_run_that_is_stopped_keeps_its_rows_and_resumes(run, monkeypatch):
    def stop(*_):
        raise Stopped(Reason.TIME_LIMIT)

    def bounds_of(status):
        assert run("check", "d.npz", "--removal", "--certificates", "c").status == status
        assert run("verify", "d.npz", "c").status == 0
        removal = json.loads(Path("c/1-0.json").read_text())["removal"]
        return removal["lower"], removal["upper"]

    X, y, _ = flipped(200, 3, 4)
    np.savez("d.npz", X=X, y=y)
    with monkeypatch.context() as patch:
        patch.setattr(bounds, "closer", stop)
        assert bounds_of(status=1) == (1, 4)
    assert bounds_of(status=0) == (4, 4)
    monkeypatch.setattr(bounds, "closer", stop)
    assert bounds_of(status=0) == (4, 4)


def test_bench_ranks_by_rows_and_then_by_margin(run):
    X, y = load_iris(return_X_y=True)
    np.savez("iris.npz", X=X, y=y)
    done = run("bench", "--data", "iris.npz", "--removal", "--report", "r.html")
    ranking = done.text.partition("Pairs, least separable first")[2]
    assert ranking.index("1 vs 2") < ranking.index("0 vs 1") < ranking.index("0 vs 2")
    assert "Zhong" not in ranking
    assert "least separable first" in Path("r.html").read_text("utf-8")


def test_a_result_has_the_weights_of_its_core_and_its_support():
    X, y = load_iris(return_X_y=True)
    no = sepgpu.check(X, y, classes=[1, 2])
    signed = np.where(y[no.core_rows] == 1, 1, -1) * no.core_weights
    assert np.allclose(signed @ X[no.core_rows], 0)
    assert np.isclose(sum(no.core_weights), 1)
    yes = sepgpu.check(X, y, classes=[0, 1], max_margin=True)
    signed = np.where(y[yes.support_rows] == 1, 1, -1) * yes.support_weights
    assert np.isclose(np.linalg.norm(signed @ X[yes.support_rows]), 2 * yes.margin[1])
    assert no.support_weights is yes.core_weights is None


@pytest.mark.slow
def test_mnist_s_hardest_pair(mnist_file):
    result = sepgpu.check(sepgpu.load(mnist_file), split="train", classes=[7, 9], removal=True)
    assert result.removal["upper"] <= 100
