"""Separation that only a computation's rounding hides."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import SplineTransformer, StandardScaler

import sepgpu

FAULTS = Path(__file__).parents[1] / "cases" / "faults"


def planted(rng, n=200, d=5, separated=8):
    """The first rows are the only ones on which two columns differ, and all have one label."""
    X = rng.normal(50, 10, (n, d)).round(1)
    y = rng.random(n) < 1 / (1 + np.exp(-(X[:, 0] - 50) / 10))
    X[:, 2] = X[:, 0] + X[:, 1]
    X[:separated, 2] += rng.integers(1, 9, separated)
    y[:separated] = True
    return X.round(1), y


def saved(X, form):
    if form == "float32":
        return X.astype(np.float32)
    return np.array([[float(form % value) for value in row] for row in X])


CHANGES = {
    "standardised": StandardScaler().fit_transform,
    "in float32": lambda X: StandardScaler().fit_transform(X.astype(np.float32)),
    "rotated": PCA().fit_transform,
    "whitened": PCA(whiten=True).fit_transform,
    "rescaled": lambda X: X / 7 + 1000 / 3,
}
FORMS = ["%.17g", "%.15g", "%.10g", "%.7g", "float32"]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_computation_hides_no_separated_row(change, form):
    for seed, n in enumerate((60, 200, 200, 1500)):
        X, y = planted(np.random.default_rng(seed), n)
        expected = sepgpu.check(X, y, explain=True).separated_rows
        result = sepgpu.check(saved(CHANGES[change](X), form), y, explain=True)
        assert sorted(result.separated_rows + result.nearly_separated_rows) == expected, seed


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("change", CHANGES)
def test_ordinary_overlap_raises_no_alarm(change, form):
    for seed, (n, d) in enumerate(((40, 2), (200, 5), (300, 20), (1500, 4))):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(size=(n, d)) @ rng.normal(size=(d, d))
        y = rng.random(n) < 1 / (1 + np.exp(-2 * X[:, 0] / X[:, 0].std()))
        result = sepgpu.check(saved(CHANGES[change](X), form), y, explain=True)
        assert (result.separation, result.nearly_separated_rows) == ("overlap", []), seed


@pytest.mark.parametrize("form", ["%.17g", "%.8g"])
def test_a_spline_basis_and_an_indicator_s_reference_level(form):
    rng = np.random.default_rng(0)
    x, site = rng.uniform(0, 10, (300, 1)), np.append(np.zeros(6, int), rng.integers(1, 4, 294))
    y = (rng.random(300) < 0.5) | (site == 0)
    X = np.c_[SplineTransformer().fit_transform(x), np.eye(4)[site][:, 1:]]
    result = sepgpu.check(saved(StandardScaler().fit_transform(X), form), y, explain=True)
    assert sorted(result.separated_rows + result.nearly_separated_rows) == list(range(6))


def test_the_words_follow_the_practical_truth(run):
    done = run("check", FAULTS / "standardised.csv", "--explain", "--json", "r.json")
    (problem,) = json.loads(Path("r.json").read_text())["problems"]
    assert (problem["separation"], problem["separated_rows"]) == ("overlap", [])
    assert problem["nearly_separated_rows"] == list(range(8))
    assert "finite" not in done.text
    assert done.text.index("but for rounding") < done.text.index("not separable")
    raw = sepgpu.check(sepgpu.load(FAULTS / "raw.csv"))
    assert (raw.separated_rows, raw.nearly_separated_rows) == (list(range(8)), [])
