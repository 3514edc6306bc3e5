import numpy as np
import pytest
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA

from sepgpu.bench.essay_calibration import planted
from sepgpu.parts import inference

pytestmark = pytest.mark.colab


@pytest.mark.parametrize("shape", [(6, 6), (20, 20)], ids=["tall", "wide"])
def test_each_resample_refits_pca_and_cca(shape, draw, run, monkeypatch):
    seen = []
    monkeypatch.setattr(inference, "interval", lambda _, *both: seen.extend(both))
    images = draw(100, shape, noise=2)
    run([images], resamples=6)
    first, second = images.reshape(100, 2, -1).transpose(1, 0, 2)

    def correlation(*parts):
        a, b = (PCA(3, svd_solver="full").fit_transform(part) for part in parts)
        u, v = CCA(1, tol=1e-12, max_iter=10_000).fit_transform(a, b)
        return np.corrcoef(u.ravel(), v.ravel())[0, 1]

    expected = [
        (correlation(first[rows], second[rows]), correlation(first, second[order]))
        for rows, order in inference.draws(100, 6, seed=0)
    ]
    np.testing.assert_allclose(np.transpose(seen), expected, atol=1e-3)


def test_the_permutation_test_holds_its_false_positive_rate(run):
    results = run(planted(0, 200, 150, seed=0), resamples=99)
    p = np.array([result.p_value for result in results])
    assert 2 <= np.sum(p <= 0.05) <= 18  # the central 99% of Binomial(200, 0.05)
    assert p.mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("correlation", [0.3, 0.8])
def test_intervals_cover_a_planted_correlation(correlation, run):
    results = run(planted(correlation, 200, 150, seed=1), resamples=99)
    low, high = np.transpose([result.interval for result in results])
    assert np.mean((low <= correlation) & (correlation <= high)) >= 0.9
    # Not by being wide: Fisher's interval for a plain correlation is the yardstick.
    assert np.mean(high - low) < 1.6 * 2 * 1.96 * (1 - correlation**2) / np.sqrt(150)


def test_a_very_faint_part_gets_the_same_interval(draw, run):
    images = draw(100)
    plain, faint = (run([images * np.repeat([1, s], 3)[:, None]], resamples=6) for s in (1, 1e-25))
    assert faint[0].interval == pytest.approx(plain[0].interval, abs=1e-3)


def test_the_seed_fixes_the_interval(draw, run):
    same, again, other = (run([draw(100)], resamples=6, seed=s)[0].interval for s in (1, 1, 2))
    assert same == again != other
