import json
from dataclasses import replace

import jax
import numpy as np
import pytest
from msgspec import to_builtins
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA

from sepgpu.data.matrix import Matrix
from sepgpu.errors import InputError
from sepgpu.parts import cuts, packing, peer
from sepgpu.parts.kernels.canonical import signs

FIELDS = ("explained", "correlations", "abs_weights", "r2")


def assert_agrees(result, images, k=3):
    first = cuts.make(result.cut, images.shape[1:]).first
    rows = images.astype(float)
    expected = peer.one(rows[:, first], rows[:, ~first], k, resamples=0, tight=True)
    for field in FIELDS:
        np.testing.assert_allclose(
            getattr(result, field), expected[field], atol=1e-4, rtol=0, err_msg=field
        )


@pytest.mark.colab
@pytest.mark.parametrize("route", ["pixels", "images", "implicit"])
def test_every_route_agrees_with_scikit_learn(route, draw, run, monkeypatch):
    plan = packing.plan
    monkeypatch.setattr(
        packing, "plan", lambda *args: [(replace(a, route=route), b) for a, b in plan(*args)]
    )
    classes = [draw(count, (9, 7, 3), seed=count) for count in (90, 41, 67)]
    classes[1][:, :2] = 5
    for result in run(classes, ["diagonal", "centre-surround"], components=7):
        assert_agrees(result, classes[int(result.label)], k=7)


@pytest.mark.colab
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 1e9,
        lambda x: x * 1e-60,
        lambda x: x * 1e60,
        lambda x: (x * 10 + 128).astype(np.uint8),
        lambda x: (x * 12).astype(np.int8),
        lambda x: x > 0,
        lambda x: x + 1e3 * np.sin(np.arange(len(x)))[:, None, None],
        lambda x: np.random.default_rng(1).normal(size=x.shape),
    ],
    ids=["offset", "tiny", "huge", "uint8", "int8", "bool", "one-strong-component", "noise"],
)
def test_awkward_values_agree_with_scikit_learn(change, draw, run):
    images = change(draw(100))
    centred = images - images.mean(0)
    assert_agrees(run([images])[0], centred / centred.std())


@pytest.mark.smoke
def test_held_out_correlations_and_the_sweep_agree_with_separate_fits(draw, run):
    images = draw(100)
    [result] = run([images], sweep=6)
    parts = images[:, :3].reshape(100, -1), images[:, 3:].reshape(100, -1)

    def variates(k, fitted):
        a, b = (PCA(k).fit(part[:fitted]).transform(part) for part in parts)
        return CCA(k, tol=1e-14, max_iter=100_000).fit(a[:fitted], b[:fitted]).transform(a, b)

    u, v = variates(3, 90)
    expected = [np.corrcoef(u[90:, j], v[90:, j])[0, 1] for j in range(3)]
    assert result.held_out_correlations == pytest.approx(expected, abs=1e-4)
    for k in (1, 2, 6):
        pairs = zip(variates(1, 100), variates(k, 100), strict=True)
        stability = np.mean([abs(np.corrcoef(a[:, 0], b[:, 0])[0, 1]) for a, b in pairs])
        r2 = peer.one(*parts, k, resamples=0, tight=True)["r2"]
        assert result.sweep.stability[k - 1] == pytest.approx(stability, abs=1e-4)
        assert result.sweep.r2[k - 1] == pytest.approx(r2, abs=1e-4)


def test_signs_do_not_depend_on_the_rows_order_or_on_rounding(draw, run):
    images = draw(100)
    forwards, backwards = run([images])[0], run([images[::-1]])[0]
    np.testing.assert_allclose(forwards.weights, backwards.weights, atol=1e-4)
    assert max(forwards.weights[0], key=abs) > 0
    assert signs(np.array([[-1, 1.00001, 0], [-1.00001, 1, 0]], "f4")).tolist() == [[-1], [-1]]


@pytest.mark.colab
def test_equal_variances_are_pointed_out(run):
    random = np.random.default_rng(0)
    scores = random.normal(size=(100, 8))
    scores = np.linalg.qr(scores - scores.mean(0))[0] * [9, 4, 4, 1, 9, 6, 3, 1]
    images = np.zeros((100, 6, 6))
    images[:, 0, :4], images[:, 5, :4] = scores[:, :4], scores[:, 4:]
    [result] = run([images])
    assert result.near_ties == ([2], [])
    assert result.explained[0] == pytest.approx(113 / 114)


def blank_top(images):
    images[:, :3] = 7


def blank_until_held_out(images):
    images[:90, :3] = 7


def rank_two(images):
    images[:, 3:] = images[:, 3:4, :1] * np.arange(6) + images[:, 4:5, :1]


def two_pixels(images):
    images[:, 1:3] = images[:, 0, 2:] = 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (blank_top, "class 0: the top part .* is blank"),
        (blank_until_held_out, "the top part .* same in every fitted image"),
        (rank_two, "the bottom part .* has rank 2.* at most 2"),
        (two_pixels, "varies in 2 pixels"),
    ],
)
def test_degenerate_parts_are_refused(spoil, message, draw, run):
    spoil(images := draw(100))
    with pytest.raises(InputError, match=message):
        run([images])


@pytest.mark.colab
def test_the_fewest_images_give_finite_results_and_one_fewer_an_error(draw, run):
    images = draw(12)
    [result] = run([images], components=5, sweep=20, resamples=20)
    assert result.held_out_correlations == [None] * 5
    json.dumps(to_builtins(result), allow_nan=False)
    with pytest.raises(InputError, match=r"too few images \(11\).* at least 12"):
        run([images[:11]], components=5)


@pytest.mark.colab
def test_unequal_classes_share_a_few_layouts(draw):
    matrix = Matrix.from_array(draw(50_000, (16, 16)).reshape(50_000, -1).astype(np.float32))
    sizes = [20 + 50_000 // (i + 2) for i in range(300)]
    groups = [packing.Group.survey(str(n), matrix, np.arange(n), n // 10) for n in sizes]
    batches = packing.plan(groups, cuts.expand(cuts.DEFAULT, (16, 16)), 5, "cpu")
    assert sum(len(some) for _, some in batches) == 300
    assert len({padding for padding, _ in batches}) <= 4
    assert sum(padding.classes * padding.train for padding, _ in batches) < 8 * sum(sizes)


def test_the_users_jax_settings_are_left_alone(draw, run):
    run([draw(100)])
    assert jax.numpy.ones(1).dtype == np.float32
    assert jax.config.jax_default_matmul_precision is None
