import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

import sepgpu
from sepgpu.kernels.cpu import Cpu
from sepgpu.probes import training
from sepgpu.probes.kernels import basis
from sepgpu.probes.kernels.descent import Descent
from sepgpu.probes.kernels.entropy import CrossEntropy

pytestmark = pytest.mark.smoke


@parametrize_with_checks([sepgpu.LinearProbe()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(200, 6), (40, 90)], ids=["tall", "wide"])
def test_each_layer_of_a_batch_is_scikit_learns_fit(blobs, shape):
    X, y = blobs(*shape, gap=0.5)
    turned = basis.of(Cpu(), X + 100, np.ones(shape[1]))
    counted = np.arange(len(y)) % 4 != np.arange(3)[:, None]
    penalties = np.array([1, 0.1, 0.03])
    fits = Descent(CrossEntropy(Cpu(), turned.rows, y, 3), counted, penalties, 1e-7)
    while len(fits.moving):
        fits.advance()
    for weights, rows, penalty in zip(fits.weights, counted, penalties, strict=True):
        peer = LogisticRegression(C=1 / (penalty * turned.length**2), tol=1e-9, max_iter=999)
        ours = softmax(training.Layer(*turned.lift(weights)).scores(X + 100), axis=1)
        assert np.abs(ours - peer.fit(X[rows], y[rows]).predict_proba(X)).max() < 5e-3


def test_digits_on_every_device(device):
    X, y = load_digits(return_X_y=True)
    probe = sepgpu.LinearProbe(device=device).fit(X[::2], y[::2])
    assert probe.score(X[1::2], y[1::2]) > 0.945
    assert probe.device_.startswith(device)


def test_columns_in_unlike_units_need_no_scaling():
    X, y = load_wine(return_X_y=True)
    X = X * np.geomspace(1e-9, 1e9, X.shape[1])
    assert sepgpu.LinearProbe().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.94


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_features_scale_and_origin_do_not_matter(blobs, scale, shift):
    X, y = blobs(gap=0.5)
    plain = sepgpu.LinearProbe().fit(X, y).predict_proba(X)
    moved = X * scale + shift
    assert np.abs(sepgpu.LinearProbe().fit(moved, y).predict_proba(moved) - plain).max() < 0.02


def test_noise_gets_a_strong_penalty_and_constants_get_the_class_shares(blobs):
    X, y = blobs(rows=200, columns=60, classes=2, gap=0)
    assert np.abs(sepgpu.LinearProbe().fit(X, y).predict_proba(X) - 0.5).mean() < 0.15
    blank = np.full((40, 3), 0.1)
    shares = sepgpu.LinearProbe().fit(blank, np.arange(40) < 10).predict_proba(blank)
    assert np.allclose(shares, [0.75, 0.25], atol=0.01)


@pytest.mark.parametrize(
    ("module", "limit", "convert"),
    [
        (basis, "MOST_FILLED", sparse.csr_array),
        (basis, "MOST_AXES", np.asarray),
        (training, "BATCH_ENTRIES", np.asarray),
    ],
)
def test_the_paths_for_large_data(blobs, monkeypatch, device, module, limit, convert):
    X, y = blobs(gap=0.7)
    usual = sepgpu.LinearProbe().fit(X, y).predict(X)
    monkeypatch.setattr(module, limit, 0)
    probe = sepgpu.LinearProbe(device=device).fit(convert(X), y)
    assert (probe.predict(convert(X)) == usual).mean() > 0.96
    assert len(sepgpu.find_suspects(convert(X), y, 3, device=device)) == 3


def test_folds_share_out_every_class():
    codes = np.repeat([0, 1, 2], [50, 7, 23])
    folds = training.stratified(codes, 5, seed=1)
    for code in range(3):
        assert np.ptp(np.bincount(folds[codes == code], minlength=5)) <= 1


@pytest.mark.parametrize(("keywords", "words"), [({"cv": 1}, "folds"), ({"device": "x"}, "device")])
def test_bad_parameters(blobs, keywords, words):
    with pytest.raises(sepgpu.InputError, match=words):
        sepgpu.LinearProbe(**keywords).fit(*blobs())
