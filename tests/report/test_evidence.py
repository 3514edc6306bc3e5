import numpy as np
import pytest
from scipy.sparse import csr_array

import sepgpu
from sepgpu.documents.thumbnails import Thumbnails, restore
from sepgpu.report import evidence


@pytest.mark.parametrize("store", [np.asarray, csr_array])
@pytest.mark.parametrize("options", [{}, {"one_vs_rest": True}, {"max_margin": True}])
def test_histograms_and_weights_match_the_exact_hyperplane(checked, store, options):
    y = np.repeat(np.arange(3), 40)
    X = 12 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(120, 3))
    results = sepgpu.check_all(store(X), y, device="cpu", referee="off", **options)
    for result, entry in zip(results, checked(store(X), y, **options)["problems"], strict=True):
        (w, b), shown = result.hyperplane, entry["evidence"]
        positive = y == int(result.positive)
        negative = y == int(result.negative) if result.negative else ~positive
        for rows, side in zip((positive, negative), shown["distances"], strict=True):
            far = np.abs(X[rows] @ w + b)
            edges = 2.0 ** side["power"] * np.arange(evidence.BINS + 1)
            assert side["counts"] == np.histogram(far, edges)[0].tolist()
            assert side["nearest"] == pytest.approx(far.min(), rel=0.01)
        expected = {f"column {j}": weight for j, weight in enumerate(w) if weight}
        assert {name: v for name, v, _ in shown["weights"]} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("store", [np.asarray, csr_array])
@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_xor_blends_to_its_centre(checked, store, scale):
    X = scale * np.array([[0, 0], [2, 4], [0, 4], [2, 0.0]])
    shown = checked(store(X), [0, 0, 1, 1])["problems"][0]["evidence"]
    assert np.array(shown["mean"], float) / scale == pytest.approx([1, 2])
    rows = [row for side in shown["sides"] for row in side["rows"]]
    assert np.array_equal(np.array(shown["values"], float).T, X[rows])


def test_long_integers_keep_their_digits_and_their_distances(checked):
    X = 2**62 + np.array([[0], [1], [2], [3]])
    no = checked(X, [0, 1, 0, 0])["problems"][0]["evidence"]
    assert str(2**62 + 1) in no["values"][0]
    yes = checked(X, [0, 0, 1, 1])["problems"][0]["evidence"]
    assert [sum(side["counts"]) for side in yes["distances"]] == [2, 2]
    assert sum(side["nearest"] for side in yes["distances"]) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_the_blend_is_the_image_that_both_classes_make(checked, channels):
    a, b = 2 * np.random.default_rng(0).integers(0, 128, (2, 4, 5, *channels))
    found = checked(np.array([a, b, (a + b) // 2], np.uint8), [1, 1, 0])
    sheet, position = found["problems"][0]["evidence"]["blend"]
    low, high = np.min([a, b]), np.max([a, b])
    blend = low + (high - low) * restore(Thumbnails(**found["pictures"][sheet]))[position]
    assert np.abs(blend - (a + b) / 2).max() < 1


def test_pictures_give_way_to_text_beyond_their_budget(checked, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_PIXELS", 8)
    X = np.array([0, 0, 9]).reshape(3, 1, 1) + np.zeros((3, 3), int)
    found = checked(X, [0, 1, 2])
    no, yes, _ = (entry["evidence"] for entry in found["problems"])
    assert found["pictures"] == []
    assert [side["rows"] for side in no["sides"]] == [[0], [1]]
    assert yes["weights"]
