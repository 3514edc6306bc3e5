import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from sepgpu.parts import models
from sepgpu.parts.estimator import PartsAnalysis

pytestmark = pytest.mark.colab


def halves(images):
    return images.reshape(len(images), 2, -1).transpose(1, 0, 2)


def test_scikit_learns_checks_pass():
    results = check_estimator(PartsAnalysis(1, image_shape=(-1, 1)), on_skip=None, on_fail=None)
    assert len(results) > 30
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_completion_is_pca_and_least_squares(draw):
    images = draw(100)
    model = PartsAnalysis(3).fit(images[:90])
    top, bottom = halves(images)
    wanted = PCA(3).fit(bottom[:90])
    link = make_pipeline(PCA(3), LinearRegression()).fit(top[:90], wanted.transform(bottom[:90]))
    completed = model.complete(images[90:])
    assert np.array_equal(completed[:, :3], images[90:, :3])
    expected = wanted.inverse_transform(link.predict(top[90:]))
    np.testing.assert_allclose(halves(completed)[1], expected, atol=1e-4)
    np.testing.assert_allclose(
        abs(model.components_[1, :, 18:]), abs(wanted.components_), atol=1e-4
    )
    measured = np.corrcoef(model.transform(images[:90]).T)[:3, 3:]
    np.testing.assert_allclose(measured, np.diag(model.correlations_), atol=1e-4)


def test_a_half_image_is_completed_in_any_form(draw):
    images = draw(90)
    model = PartsAnalysis(3).fit(images)
    expected, holed = model.complete(images), images.copy()
    holed[:, 3:] = np.nan
    assert np.allclose(model.complete(holed), expected)
    assert np.allclose(model.complete(images[:, :3]), expected)
    assert np.allclose(model.complete(holed.reshape(90, 36)), expected.reshape(90, 36))
    assert np.allclose(model.complete(holed[0]), expected[0])
    assert np.allclose(model.complete(images[0, :3]), expected[0])
    with pytest.raises(ValueError, match="first part of X contains NaN"):
        model.complete(holed[:, ::-1])
    with pytest.raises(ValueError, match="shape"):
        model.complete(images.reshape(90, 4, 9))


def test_grid_search_prefers_enough_components(draw):
    search = GridSearchCV(
        make_pipeline(PartsAnalysis()), {"partsanalysis__n_components": [1, 3]}, cv=2
    )
    assert search.fit(draw(180)).best_params_ == {"partsanalysis__n_components": 3}


@pytest.mark.smoke
def test_resampling_sets_an_interval(draw):
    model = PartsAnalysis(3, n_resamples=19).fit(draw(90))
    assert model.interval_[0] < model.correlations_[0] < model.interval_[1]
    assert model.p_value_ == 0.05


def test_kernel_pca_is_exact_while_every_row_is_a_landmark(draw):
    images = draw(90)
    model = PartsAnalysis(3, method="kernel-pca").fit(images)
    a, b = (
        KernelPCA(3, kernel="rbf", gamma=0.5 / part.var(0).sum()).fit_transform(part)
        for part in halves(images)
    )
    expected = np.linalg.svd(np.corrcoef(a.T, b.T)[:3, 3:], compute_uv=False)
    np.testing.assert_allclose(model.correlations_, expected, atol=1e-4)


def test_non_linear_methods_find_what_the_linear_one_cannot():
    random = np.random.default_rng(0)
    t = random.uniform(-1, 1, (800, 1))
    images = np.hstack([t * random.normal(size=18), t**2 * random.normal(size=18)])
    images += 0.02 * random.normal(size=images.shape)
    scores = {
        method: PartsAnalysis(3, method=method).fit(images[:700]).score(images[700:])
        for method in ("linear", "kernel-pca", "mlp")
    }
    assert scores["linear"] < 0.05
    assert min(scores["kernel-pca"], scores["mlp"]) > 0.8


@pytest.mark.smoke
@pytest.mark.parametrize("method", models.METHODS)
def test_held_out_scores_come_from_a_fit_that_never_saw_those_rows(method, draw, run):
    if method not in models.available():
        pytest.skip("umap-learn is not installed")
    images = draw(100)
    images[90:] += 2  # so that a fit which saw these rows would differ clearly
    blind = clone(PartsAnalysis(3, method=method, random_state=7)).fit(images[:90])
    blind = pickle.loads(pickle.dumps(blind))
    [result] = run([images], methods=(method,), seed=7)
    assert result.methods[method].r2 == pytest.approx(blind.score(images[90:]), abs=1e-4)
    assert result.methods["linear"].r2 == pytest.approx(result.r2, abs=1e-5)


@pytest.mark.parametrize("shape", [(6, 6), (6, 6, 3)])
def test_the_wrong_half_is_refused(shape, draw):
    images = draw(90, shape)
    model = PartsAnalysis(3).fit(images)
    for left in (images[:, :, :3], images[0, :, :3]):
        with pytest.raises(ValueError, match=r"first parts of \(3, 6\)"):
            model.complete(left)
    pixels = images[:, :3].reshape(90, 18, *shape[2:])
    assert np.allclose(model.complete(pixels).ravel(), model.complete(images[:, :3]).ravel())


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({}, (3, 6, 6), "channels first"),
        ({"cut": "all"}, (6, 6), "several cuts.*angle:DEGREES, or name"),
        ({"method": "kernel-pca", "n_resamples": 9}, (6, 6), "n_resamples=0"),
    ],
)
def test_what_would_mislead_is_refused(options, shape, message, draw):
    with pytest.raises(ValueError, match=message):
        PartsAnalysis(3, **options).fit(draw(90, shape))
