"""One catalogue of problems, through each stage on its own. No later stage can repair it."""

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import sepgpu
from sepgpu.engine import methods, pipeline
from sepgpu.engine.stages import batched, one_by_one
from sepgpu.engine.stages.prove import ProveCores, ProvePlanes
from sepgpu.engine.stages.rule import RuleOnCores, RuleOnPlanes
from sepgpu.engine.stages.shrink import Shrink
from sepgpu.engine.stages.sparse import Conjugate, Magnify, Subtable

YES, NO = "separable", "not_separable"
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def pixels(rng, rows, noise):
    """Bytes, with blank and rare columns, labelled by a plane and then by chance."""
    X = rng.integers(0, 256, (rows, 60)) * (rng.random((rows, 60)) < np.geomspace(1e-3, 1, 60))
    heights = X @ rng.normal(size=60)
    heights -= np.median(heights)
    X, y = X[np.abs(heights) > 40].astype(np.uint8), heights[np.abs(heights) > 40] > 0
    return X, y ^ (rng.random(len(y)) < noise)


def words(rng, conflict):
    chosen = rng.zipf(1.3, (600, 20)) % 3000
    X = sparse.coo_array((np.ones(chosen.size), (np.arange(600).repeat(20), chosen.ravel())))
    X, y = sparse.vstack([X, X.tocsr()[[0] * conflict]]).tocsr(), np.arange(600) % 2
    return X, np.append(y, [1] * conflict)


def levels(rng):
    codes = rng.integers(0, 60, (2, 900)) + np.array([[0], [60]])
    return np.eye(120)[codes].sum(axis=0), rng.integers(0, 2, 900)


def far_apart(rng):
    X, y = planted.blobs(rng, 2, 900, 12, 0.1)
    return X.astype(np.float32) + 100, y


CATALOGUE = {
    "tiny yes": (lambda rng: planted.separable(rng, 30, 3), YES),
    "tiny no": (lambda rng: planted.overlapping(rng, 30, 3), NO),
    "far apart": (far_apart, YES),
    "tall yes": (lambda rng: planted.separable(rng, 4000, 12, 0.01), YES),
    "tall no": (lambda rng: planted.blobs(rng, 2, 2000, 12, 3), NO),
    "wide": (lambda rng: planted.blobs(rng, 2, 12, 500, 5), YES),
    "pixels yes": (lambda rng: pixels(rng, 3000, 0), YES),
    "pixels no": (lambda rng: pixels(rng, 3000, 0.05), NO),
    "square no": (lambda rng: planted.blobs(rng, 2, 400, 150, 30), NO),
    "thin yes": (lambda rng: planted.separable(rng, 1500, 8, 1e-9), YES),
    "thin no": (lambda rng: planted.separable(rng, 1500, 8, -1e-9), NO),
    "hair yes": (lambda rng: planted.separable(rng, 60, 4, 2e-15), None),
    "words yes": (lambda rng: words(rng, 0), YES),
    "words no": (lambda rng: words(rng, 1), NO),
    "levels no": (levels, NO),
    "softmax yes": (lambda rng: planted.blobs(rng, 4, 150, 20, 0.8), YES),
    "softmax no": (lambda rng: planted.blobs(rng, 4, 150, 3, 3), NO),
}
SMALL = {"tiny yes", "tiny no", "far apart", "tall yes", "tall no", "softmax no"}
ORDINARY = set(CATALOGUE) - {"hair yes"}
NEWTON_YES = {"tiny yes", "far apart", "tall yes", "wide", "pixels yes"}
# Each search, with the stages that it cannot do without, and what it must settle.
SEARCHES = {
    "subtable": ([Subtable], {"levels no"}),
    "means": ([batched.Means, ProvePlanes], {"far apart", "wide"}),
    "newton": ([batched.Newton, ProvePlanes], NEWTON_YES),
    "shrink": ([batched.Newton, Shrink, ProveCores], {"tall no", "pixels no", "square no"}),
    "least_squares": ([one_by_one.LeastSquares], SMALL),
    "conjugate": ([Conjugate], {"words yes", "words no", "softmax yes", "softmax no"}),
    "interior": ([one_by_one.Interior], ORDINARY - {"thin yes"}),
    "zoom": ([one_by_one.Zoom], SMALL | {"wide", "thin yes", "thin no", "hair yes"}),
    "wolfe": ([one_by_one.Wolfe], {"tiny yes", "tiny no", "far apart", "hair yes", "softmax no"}),
}
ON_A_GPU = ("means", "newton", "shrink", "interior")


def solve(name, **options):
    X, y = CATALOGUE[name][0](np.random.default_rng(0))
    return X, y, sepgpu.check(X, y, softmax=name.startswith("softmax"), explain=False, **options)


def only(patch, search):
    patch.setattr(pipeline, "STAGES", (*SEARCHES[search][0], RuleOnPlanes, RuleOnCores))
    patch.setattr(batched, "WORTH_BATCHING", 0)
    patch.setattr(batched, "MEANS_CLASSES", 0)
    patch.setattr(methods, "WORTH_THE_DEVICE", 0)


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("search", "name"), [(s, name) for s in SEARCHES for name in sorted(SEARCHES[s][1])]
)
def test_each_search_settles_its_share_alone(monkeypatch, device, search, name):
    if device == "cuda" and search not in ON_A_GPU and name not in SMALL:
        pytest.skip("this search stays on the CPU")
    only(monkeypatch, search)
    X, y, result = solve(name, device=device)
    assert result.stage == search
    assert result.verdict == (CATALOGUE[name][1] or result.verdict)
    assert result.referee == {YES: "optimal", NO: "infeasible"}[result.verdict]
    assert sepgpu.verify(X, y, result)


@pytest.mark.parametrize("search", ["means", "newton", "shrink", "least_squares", "conjugate"])
def test_beyond_its_share_a_search_is_right_or_silent(monkeypatch, search):
    only(monkeypatch, search)
    for name in sorted(ORDINARY - SEARCHES[search][1]):
        assert solve(name)[2].verdict in (CATALOGUE[name][1], "undecided"), name


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("tiny yes", "least_squares"),
        ("tiny no", "least_squares"),
        ("tall yes", "newton"),
        ("wide", "newton"),
        ("pixels yes", "newton"),
        ("tall no", "shrink"),
        ("pixels no", "shrink"),
        ("square no", "shrink"),
        ("levels no", "subtable"),
        ("words yes", "conjugate"),
        ("words no", "conjugate"),
    ],
)
def test_typical_problems_stay_on_their_fast_path(name, stage):
    assert solve(name)[2].stage == stage


def test_shares_that_add_up_to_one_but_for_rounding_need_no_exact_search(monkeypatch):
    monkeypatch.setattr(pipeline, "STAGES", (one_by_one.Interior, Magnify, RuleOnCores))
    rng = np.random.default_rng(0)
    X, y = rng.dirichlet(np.full(40, 0.3), 2000), rng.integers(0, 2, 2000)
    result = sepgpu.check(X, y, explain=False)
    assert (result.stage, result.verdict, result.referee) == ("magnify", NO, "infeasible")


def test_many_classes_are_settled_in_batches(device):
    X, y = planted.blobs(np.random.default_rng(0), 16, 300, 10, 0.8)
    stages = [result.stage for result in sepgpu.check_all(X, y, device=device)]
    assert set(stages) >= {"means", "newton", "shrink"}
    assert sum(stage in ("means", "newton", "shrink") for stage in stages) > 0.9 * len(stages)


@pytest.mark.parametrize("search", ["least_squares", "interior", "zoom", "wolfe"])
@given(rng=rngs, d=st.integers(1, 6), classes=st.integers(2, 4))
def test_every_complete_search_agrees_with_an_lp(search, rng, d, classes):
    n = classes * d + 3
    X, y = rng.integers(-2, 3, (n, d)), rng.permutation(n) % classes
    with pytest.MonkeyPatch.context() as patch:
        only(patch, search)
        result = sepgpu.check(X, y, softmax=True, explain=False)
    assert result.verdict == (YES if planted.softmax_fits(X, y) else NO)
    assert sepgpu.verify(X, y, result)


def test_a_search_hands_its_guess_to_the_next(monkeypatch):
    guesses, start = [], one_by_one.Attempt.__init__

    def spy(attempt, system, guess, workspace):
        guesses.append(guess)
        start(attempt, system, guess, workspace)

    monkeypatch.setattr(one_by_one.Attempt, "__init__", spy)
    X, _, result = solve("thin yes")
    assert result.verdict == YES
    assert len(guesses) > 1
    assert all(0 < len(guess.rows) < len(X) for guess in guesses)


@pytest.mark.slow
def test_mnist_stays_on_the_fast_path(mnist_file):
    results = sepgpu.check_all(sepgpu.load(mnist_file), split="train", device="cpu")
    assert sum(result.stage in ("newton", "shrink") for result in results) >= 42
