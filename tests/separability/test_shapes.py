"""Categorical, sparse and tall problems, and the proof of overlap that they get."""

import re
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import planted
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sepgpu
from sepgpu.bench import peers, shapes
from sepgpu.data import long_calls
from sepgpu.data.arrays import to_dataset
from sepgpu.data.matrix import Matrix
from sepgpu.engine.analyses import margin
from sepgpu.engine.analyses.separating import lines
from sepgpu.engine.posing import pose
from sepgpu.kernels import widest
from sepgpu.proof import cores, enclosure, exact
from sepgpu.proof.lines import Lines
from sepgpu.proof.overlap import Overlap
from sepgpu.proof.sparse import Direction, along

rngs = st.integers(0, 2**32).map(np.random.default_rng)
manual = {}
page = (Path(__file__).parents[2] / "docs" / "proofs.md").read_text(encoding="utf-8")
exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], manual)


def explained(X, y, small=0, **options):
    """With the enclosure tried on all lines of more than `small` entries."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "SMALL_ENTRIES", small)
        result = sepgpu.check(X, y, explain=True, **options)
    assert result.reason is None
    assert sepgpu.verify(X, y, result)
    return result


def effects(rng, n, *levels):
    codes = [rng.integers(0, count, n) for count in levels]
    return np.hstack([np.eye(count)[own] for count, own in zip(levels, codes, strict=True)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "scale", "stage"),
    [
        ("survey", 0.03, "shrink"),
        ("ratings", 0.1, "subtable"),
        ("panel", 0.1, "subtable"),
        ("trade", 0.03, "subtable"),
    ],
)
def test_awkward_shapes_agree_with_highs(name, scale, stage):
    X, y = getattr(shapes, name)(np.random.default_rng(1), scale)
    result, data = explained(X, y), to_dataset(X, y)
    assert (result.stage, result.referee, result.certificate["format"]) == (stage, "infeasible", 2)
    assert len(result.separated_rows) == peers.highs_separated(data.X, 2.0 * data.codes - 1)
    assert result.nearly_separated_rows == []


@pytest.mark.slow
def test_a_core_of_noisy_text_has_few_of_its_words():
    X, y = shapes.text(np.random.default_rng(1), 0.21)
    result = explained(X, y)
    assert (result.stage, result.referee, result.separation) == ("conjugate", "infeasible", "quasi")
    assert len(result.certificate["rows"]) < X.shape[1] * 2 / 3


@pytest.mark.smoke
@settings(max_examples=25)
@given(rngs, st.integers(2, 3), st.integers(10, 50))
def test_the_enclosure_finds_the_rows_that_exact_elimination_does(rng, classes, n):
    X = np.c_[effects(rng, n, 5, 4), rng.integers(-2, 3, (n, 2)) / 4]
    y, softmax = rng.permutation(n) % classes, classes > 2
    result, expected = (explained(X, y, small, softmax=softmax) for small in (0, np.inf))
    assert result.separated_rows == expected.separated_rows
    if not softmax:
        rows, labels = [list(map(Fraction, row)) for row in X.tolist()], list(map(str, y))
        assert all(manual["explains"](rows, labels, r.certificate) for r in (result, expected))


def with_total(rng, X):
    parts = rng.normal(size=(len(X), 2))
    return np.c_[X, parts, parts.sum(axis=1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        with_total,
        lambda rng, X: StandardScaler().fit_transform(X),
        lambda rng, X: np.c_[X, X[:, :120] @ rng.normal(size=120)],  # constant within a level
        lambda rng, X: np.c_[X, 2**60 + rng.integers(0, 9, len(X))].astype(np.int64),
        lambda rng, X: sparse.csr_array(with_total(rng, X)),
    ],
)
def test_dependent_and_nearly_dependent_columns_keep_the_short_proof(change):
    rng = np.random.default_rng(0)
    X, y = effects(rng, 900, 120, 4), rng.random(900) < 0.3
    result = explained(change(rng, X), y)
    assert result.certificate["format"] == 2
    assert result.separated_rows == explained(X, y).separated_rows != []


@pytest.mark.slow
def test_rounding_hides_no_separated_row_in_a_sparse_table():
    rng = np.random.default_rng(0)
    levels, y = effects(rng, 2000, 300), rng.random(2000) < 0.5
    parts = rng.normal(50, 10, (2000, 2)).round(1)
    numbers, y[:30] = np.c_[parts, parts.sum(axis=1) + 3 * (np.arange(2000) < 30)].round(1), True
    expected = explained(sparse.csr_array(np.c_[levels, numbers]), y).separated_rows
    computed = StandardScaler().fit_transform(numbers).astype(np.float32)
    result = explained(sparse.csr_array(np.c_[levels, computed].astype(np.float32)), y)
    assert result.nearly_separated_rows
    assert sorted(result.separated_rows + result.nearly_separated_rows) == expected


def test_a_chain_of_levels_is_cut_where_it_has_one_direction():
    """Neighbours beat each other both ways, but for one pair in the middle."""
    first = np.arange(1500).repeat(2)
    X = sparse.csr_array(
        sparse.eye_array(1501).tocsr()[first] - sparse.eye_array(1501, k=1).tocsr()[first]
    )
    y = np.arange(3000) % 2
    y[1400] = 1
    assert explained(X, y).separated_rows == [1400, 1401]


def test_the_proof_does_not_grow_with_the_rows():
    X, y = planted.blobs(np.random.default_rng(0), 2, 40_000, 4, 3)
    X = np.c_[X, np.arange(len(y)) == 7]
    result = explained(X, y)
    assert (result.separated_rows, result.separating_columns) == ([7], ["column 4"])
    assert len(result.certificate["overlap"]["lines"]) < 2000


def test_a_corrupted_proof_of_overlap_is_refused():
    rng = np.random.default_rng(0)
    X, y = np.c_[effects(rng, 600, 80, 3), rng.normal(size=600)], rng.random(600) < 0.3
    good = explained(X, y).certificate
    proof, nothing = good["overlap"], {"w": ["0"] * X.shape[1], "b": "0"}
    weights, (change, *changes) = proof["weights"], proof["changes"]
    for wrong in (
        {"weights": ["1"] * len(weights)},
        {"weights": ["0"] * len(weights)},
        {"weights": ["-" + weight for weight in weights]},
        {"weights": weights[1:]},
        {"weights": [*weights[:-1], "1" + "0" * 400]},
        {"lines": [*proof["lines"][:-1], 10**6]},
        {"lines": [*proof["lines"][:-1], proof["lines"][0]]},
        {"lines": [], "weights": [], "pivots": [], "triangular": 0},
        {"pivots": proof["pivots"][:-1]},
        {"pivots": [*proof["pivots"][:-1], 10**6]},
        {"triangular": len(proof["pivots"])},
        {"triangular": 10**6},
        {"changes": changes},
        {"changes": [change, change, *changes]},
        {"changes": [change | {"factors": ["0"] * len(change["entries"])}, *changes]},
        {"changes": [change | {"factors": ["1" + "0" * 400, *change["factors"][1:]]}, *changes]},
        {"changes": [{"entries": [], "factors": []}]},
    ):
        assert not sepgpu.verify(X, y, good | {"overlap": proof | wrong}), wrong.keys()
    for wrong in (
        {"separation": "overlap", "separated_rows": [], "separating": nothing},
        {"overlap": None},
        {"cancelling": []},
        {"format": 1},
    ):
        assert not sepgpu.verify(X, y, good | wrong), wrong.keys()


def test_changes_that_cannot_be_undone_prove_nothing():
    """Two equal columns separate a row. Neither may be dropped in favour of the other."""
    data = to_dataset([[0, 0], [0, 0], [1, 1]], [0, 1, 1])
    factors, ones = np.array([1, -1], object), np.array([1, 1], object)
    changes = tuple(Direction(np.array(entries), factors) for entries in ([0, 1], [1, 0]))
    proof, every = (
        Overlap(np.arange(2), ones, np.array([2]), 0, changes),
        Lines.of(data, *pose(data)),
    )
    assert proof.cancels(every)
    assert not proof.holds(every)


@given(rngs, st.integers(0, 6), st.sampled_from([0, 1e-17, 1e-12, 1]))
def test_an_enclosure_is_never_narrower_than_the_exact_solution(rng, count, gap):
    square = rng.normal(size=(6, 6))
    square[:count, :count] = np.tril(square[:count, :count])
    if count < 6:
        square[-1] = square[0] + square[1] + gap * rng.normal(size=6)
    right, exactly = rng.normal(size=6) * 1e-30, np.vectorize(Fraction)
    solved = manual["in_terms_of"](exactly(square).tolist(), [exactly(right).tolist()])
    room = np.ones(6)
    if gap == 1:
        assert enclosure.solution_is_within(sparse.csr_array(square), count, abs(right), room)
    if solved:
        k = rng.integers(6)
        room[k] = min(abs(solved[0][k]), 1)
    assert not enclosure.solution_is_within(sparse.csr_array(square), count, abs(right), room)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_sparse_products_mean_what_the_numbers_do(form):
    X = np.array([[0.1, 0.2, 0.3, 1 / 3], [0, 1e20, 1e20, 0], [-0.7, 0.1, -0.5, 2]])
    matrix, rows = Matrix.from_array(form(X)), np.arange(3)
    every = Lines(matrix, 1, rows, np.array([1, 1, 0]), np.array([0, 0, 1]))
    direction = Direction(np.arange(3), np.array([1, 1, -1], object))
    assert along(every, [direction]).toarray().ravel().tolist() == [0, 0, 0.1]
    total = exact.combination(matrix, rows, [7, Fraction(1, 10**20), 1])
    assert (0 in total, total[1], total[3]) == (False, Fraction(5, 2), 7 * Fraction(1 / 3) + 2)


def test_the_widest_margin_of_sparse_text_is_the_svm_s():
    rng = np.random.default_rng(0)
    X = shapes.text(rng, 0.2)[0][:400]
    y = X @ rng.normal(size=X.shape[1]) > 0
    result = sepgpu.check(X, y, max_margin=True)
    lower, upper = result.margin
    svm = SVC(kernel="linear", C=1e9, tol=1e-7).fit(X.toarray(), y)
    assert lower <= upper <= lower * (1 + 2e-6)
    assert lower == pytest.approx(1 / np.linalg.norm(svm.coef_), rel=1e-4)
    assert sepgpu.verify(X, y, result)


@pytest.mark.slow
def test_under_a_time_limit_long_calls_run_in_another_process(monkeypatch):
    from sepgpu.engine.runtime import pools

    started, processes = [], pools.processes
    monkeypatch.setattr(pools, "processes", lambda count: started.append(count) or processes(count))
    monkeypatch.setattr(long_calls, "LONG_STEPS", 0)
    X, y = planted.quasi(np.random.default_rng(0), 15, 3, 4)
    assert sepgpu.check(X, y, explain=True).separated_rows == [0, 1, 2, 3]
    assert not started
    assert sepgpu.check(X, y, explain=True, time_limit=600).separated_rows == [0, 1, 2, 3]
    assert len(started) == 1


def test_indicators_and_copies_beside_floats_need_no_exact_solve(monkeypatch):
    monkeypatch.setattr(cores, "exact_weights", lambda _: pytest.fail("an exact solve"))
    rng = np.random.default_rng(0)
    floats = rng.normal(size=(600, 90))
    X, y = np.c_[floats, floats[:, :2], effects(rng, 600, 3, 4)], rng.integers(0, 2, 600)
    result = sepgpu.check(X, y)
    assert result.verdict == "not_separable"
    assert sepgpu.verify(X, y, result)


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_wide_text_gets_its_margin_from_the_weights_alone(share, monkeypatch):
    def refuse(*_):
        raise AssertionError("solving for the weights did not converge")

    monkeypatch.setattr(widest, "_by_plane", refuse)
    rng = np.random.default_rng(1)
    X, y = shapes.text(rng, 1)[0][:600], rng.random(600) < share
    twice = np.append(np.arange(600), np.arange(100))
    result = sepgpu.check(X[twice], y[twice], max_margin=True)
    lower, upper = result.margin
    svm = SVC(kernel="precomputed", C=1e9, tol=1e-7).fit((X @ X.T).toarray(), y)
    assert lower <= upper <= lower * (1 + 2e-6)
    assert lower == pytest.approx(np.abs(svm.dual_coef_).sum() ** -0.5, rel=1e-4)
    assert sepgpu.verify(X[twice], y[twice], result)


@pytest.mark.parametrize(
    ("rows", "columns", "offset", "fallback"),
    [(700, 320, 0, False), (320, 900, 50, False), (320, 320, 1e13, True)],
)
def test_the_widest_margin_of_many_dense_rows_is_least_squares_own(
    rows, columns, offset, fallback, monkeypatch
):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) > 0
    X[:, 3] = 0
    X[:, 4] += offset
    with monkeypatch.context() as patch:
        patch.setattr(margin, "FEW_SUPPORT", 10**6)
        expected = sepgpu.check(X, y, max_margin=True)
    if not fallback:
        monkeypatch.delattr(margin, "_nearest_means")
    result = sepgpu.check(X, y, max_margin=True)
    assert result.margin == pytest.approx(expected.margin, rel=1e-6)
    assert result.support_rows == expected.support_rows
    assert sepgpu.verify(X, y, result)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("components", [45, 50])
def test_rotated_indicators_get_a_core_without_the_exact_searches(seed, components):
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, 11)
    levels = rng.choice(10, (2000, 5), p=shares / shares.sum())
    indicators = np.eye(10)[levels].reshape(2000, 50)
    y = indicators @ rng.normal(size=50) > rng.logistic(size=2000)
    X = PCA(components, svd_solver="full").fit_transform(indicators)
    result = sepgpu.check(X, y, explain=False)
    assert (result.verdict, result.referee) == ("not_separable", "infeasible")
    assert result.stage not in ("zoom", "wolfe")
    assert sepgpu.verify(X, y, result)


def test_bounds_that_floats_leave_apart_are_not_passed_off_as_the_widest():
    def words(upper):
        widest = margin.WidestPlane(1.0, upper, [3, 4])
        entry = SimpleNamespace(max_margin=widest, reason=None)
        return " ".join(margin.Margin().describe(entry, None))

    assert "may not be the widest" in words(1.4)
    assert "Support rows" not in words(1.4)
    assert "Support rows" in words(1 + 1e-7)
