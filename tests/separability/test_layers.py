"""The search for a softmax, and the proof of its yes."""

import numpy as np
import planted
import pytest
from scipy.sparse import random_array

import sepgpu
from sepgpu.data.arrays import to_dataset
from sepgpu.engine.posing import pose
from sepgpu.proof import planes


def solve(X, y, verdict, **options):
    result = sepgpu.check(X, y, softmax=True, **options)
    assert (result.verdict, result.stage) == (verdict, "layer")
    assert result.referee == {"separable": "optimal", "not_separable": "infeasible"}[verdict]
    assert sepgpu.verify(X, y, result)
    return result


def test_a_planted_layer_is_found(device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10))
    solve(X * 1000 + 1e5, (X @ rng.normal(size=(10, 6))).argmax(axis=1), "separable", device=device)


def test_many_classes():
    solve(*planted.blobs(np.random.default_rng(0), 80, 6, 16, 0.5), "separable")


def test_wide_sparse_rows():
    X = random_array((600, 3000), density=0.01, format="csr", rng=np.random.default_rng(0))
    solve(X, np.arange(600) % 5, "separable")


@pytest.mark.parametrize("pair", [(0, 3), (2, 5)])
def test_a_pair_s_core_serves_for_all_the_classes(device, pair):
    X, y = planted.blobs(np.random.default_rng(0), 6, 100, 8, 0.1)
    y[np.flatnonzero(y == pair[0])[::2]] = pair[1]
    result = solve(X, y, "not_separable", device=device)
    assert set(y[result.core_rows]) == set(pair)
    assert len(result.core_rows) <= 10


@pytest.mark.parametrize(("classes", "each"), [(3, 38), (10, 28)])
def test_a_conflict_that_no_pair_has(device, classes, each):
    X = np.random.default_rng(0).normal(size=(classes * each, 40))
    y = np.arange(len(X)) % classes
    assert {result.verdict for result in sepgpu.check_all(X, y)} == {"separable"}
    result = solve(X, y, "not_separable", device=device)
    assert len(result.core_weights) == len(result.core_rows)


@pytest.mark.parametrize(("nudge", "proved"), [(1, True), (0, False), (-1, False)])
def test_a_lead_that_floats_cannot_see_is_judged_exactly(nudge, proved):
    data, big = to_dataset([[-1], [1], [2]], [0, 1, 2]), 10**30
    # On the second row, its own score leads the third by the nudge alone.
    weights = np.array([big, nudge, 2 * big, -big], object)
    (proof,) = planes.prove_many(data, pose(data, None, ["softmax"]), [weights])
    assert (proof is not None) == proved


@pytest.mark.slow
@pytest.mark.parametrize(("split", "verdict"), [("test", "separable"), ("train", "not_separable")])
def test_mnist(mnist_file, split, verdict):
    result = sepgpu.check(sepgpu.load(mnist_file), split=split, softmax=True)
    assert (result.verdict, result.stage) == (verdict, "layer")
