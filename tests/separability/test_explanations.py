import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.svm import SVC

import sepgpu
from sepgpu.data.arrays import to_dataset
from sepgpu.engine import run
from sepgpu.engine.analyses.explanation import Explanation
from sepgpu.engine.analyses.separating import outside
from sepgpu.engine.posing import pose
from sepgpu.engine.settings import Settings

rngs = st.integers(0, 2**32).map(np.random.default_rng)


def test_the_published_tables(shared):
    folder = shared / "cases" / "public"
    data = sepgpu.load(folder / "endometrial.csv", label="HG")
    result = sepgpu.check(data, explain=True)
    assert (result.separation, result.separating_columns, result.notes) == ("quasi", ["NV"], ())
    assert result.separated_rows == np.flatnonzero(data.X[:, 0] == 1).tolist()
    data = sepgpu.load(folder / "silvapulle1981.csv", label="y")
    result = sepgpu.check(data, explain=True)
    assert result.separated_rows == np.flatnonzero(data.X[:, 0] != 2).tolist()


@given(rngs, st.integers(2, 6), st.integers(1, 8))
def test_planted_separated_rows_are_found(rng, d, separated):
    X, y = planted.quasi(rng, 12 + 3 * d, d, separated)
    result = sepgpu.check(X, y, explain=True)
    assert (result.separation, result.separated_rows) == ("quasi", list(range(separated)))
    assert sepgpu.verify(X, y, result)


@given(rngs, st.integers(1, 6), st.integers(4, 20))
def test_separated_rows_agree_with_an_lp_on_small_integers(rng, d, n):
    X, y = rng.integers(-1, 2, (n, d)) * rng.integers(0, 2, (n, d)), rng.permutation(n) % 2
    signed = np.c_[X, np.ones(n)] * (2 * y - 1)[:, None]
    bounds = [(None, None)] * (d + 1) + [(0, 1)] * n
    most = linprog([0] * (d + 1) + [-1] * n, np.c_[-signed, np.eye(n)], np.zeros(n), bounds=bounds)
    result = sepgpu.check(X, y, explain=True)
    assert result.separated_rows == np.flatnonzero(most.x[d + 1 :] > 0.5).tolist()
    assert sepgpu.verify(X, y, result)


@pytest.mark.parametrize("overlap", [0, 40, 400])
def test_projecting_in_floats_gives_the_same_rows(monkeypatch, overlap):
    rng = np.random.default_rng(0)
    X, y = planted.separable(rng, 400, 24, 0.5)
    X[:overlap, 14:], y[:overlap] = 0, rng.integers(0, 2, overlap)
    X, y = np.vstack([X, X[-5:]]), np.append(y, 1 - y[-5:])
    expected = sepgpu.check(X, y, explain=True)
    monkeypatch.setattr(outside, "COSTLY", 0)
    result = sepgpu.check(X, y, explain=True)
    assert (result.reason, result.separated_rows) == (None, expected.separated_rows)
    assert sepgpu.verify(X, y, result)


@pytest.mark.parametrize("prime", [2**61 - 1, 2**31 - 1, 2**62 - 57])
def test_multiples_of_a_well_known_prime(prime):
    X = np.array([[0, 1, 1], [prime, 1, 1], [2 * prime, 1, 1]])
    assert sepgpu.check(X, [0, 1, 0], explain=True).separation == "overlap"


def test_an_interruption_keeps_a_verdict_whose_explanation_is_unfinished(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Explanation, "compute", interrupt)
    data = to_dataset([[0], [1]], [0, 1])
    (result,) = run.solve(
        data, pose(data), Settings(analyses={"explain": True}), keep_on_interrupt=True
    )
    assert (result.verdict, result.separation) == ("separable", None)
    assert "unfinished" in result.reason


@pytest.mark.parametrize("columns", [[4], [2, 9], [0, 5, 11]])
def test_the_separating_columns_are_few(columns):
    X = np.random.default_rng(0).normal(size=(300, 15))
    result = sepgpu.check(X, X[:, columns].sum(axis=1) > 0, explain=True)
    assert result.separating_columns == [f"column {j}" for j in columns]


def test_a_gap_within_the_rounding_is_pointed_out():
    rows, y = [[0.1, 0.5], [0.5, 0.1], [0.9, 0.9]], [0, 0, 1, 1]
    (note,) = sepgpu.check([*rows, [0.3, 0.4]], y).notes
    assert "rounding" in note
    assert sepgpu.check([*rows, [0.5, 0.4]], y).notes == ()
    assert sepgpu.check([[1], [2], [3], [4]], y).notes == ()
    X, y = [[0.5], [0.5], [0.51], [0.1]], [0, 1, 1, 0]
    assert sepgpu.check(np.array(X)[[0, 1, 3]], [0, 1, 0], explain=True).separation == "quasi"
    sums = np.random.default_rng(1).normal(size=(3, 2))
    X = np.c_[sums, sums.sum(axis=1)][[0, 0, 1, 1, 2, 2, 2]]
    X[6, 2] = np.nextafter(X[6, 2], 9)
    result = sepgpu.check(X, [0, 1, 0, 1, 0, 1, 1], explain=True)
    assert result.separated_rows == [6]
    assert "quasi-complete separation that was found rests on" in result.notes[0]


@given(rngs, st.integers(1, 20), st.sampled_from([0.3, 1e-3, 1e-10]))
def test_the_widest_margin_is_enclosed_tightly(rng, d, gap):
    X, y = planted.separable(rng, 90, d, gap)
    result = sepgpu.check(X, y, max_margin=True)
    lower, upper = result.margin
    assert gap * 0.999 <= lower <= upper <= lower * (1 + 2e-6)
    assert sepgpu.verify(X, y, result)


def test_the_widest_plane_is_the_hard_margin_svm_s():
    X, y = planted.blobs(np.random.default_rng(0), 2, 400, 8, 0.3)
    svm = SVC(kernel="linear", C=1e9, tol=1e-9).fit(X, y)
    result, length = sepgpu.check(X, y, max_margin=True), np.linalg.norm(svm.coef_)
    assert result.support_rows == sorted(svm.support_)
    assert result.margin == pytest.approx((1 / length, 1 / length), rel=1e-5)
    assert result.hyperplane[0] == pytest.approx(svm.coef_[0] / length, abs=1e-5)
    assert result.hyperplane[1] == pytest.approx(svm.intercept_[0] / length, abs=1e-5)
