import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import sepgpu

pytestmark = pytest.mark.smoke


def test_layers_are_told_apart(blobs, device):
    (good, y), noise = blobs(rows=90), np.random.default_rng(1).normal(size=(90, 80))
    layers = {"good": good, "narrow": noise[:, :2], "wide": noise}
    good, narrow, wide = sepgpu.probe(layers, y, device=device)
    counts = [(p.separable_pairs, p.shuffled_separable_pairs) for p in (good, narrow, wide)]
    assert counts == [(3, 0), (0, 0), (3, 3)]
    assert (good.softmax, narrow.softmax, wide.softmax) == (
        "separable",
        "not_separable",
        "separable",
    )
    assert (good.accuracy, good.test_rows, good.rows, good.columns) == (1, 18, 90, 8)
    assert wide.accuracy < 0.7
    assert narrow.margin is None
    assert good.margin > wide.margin > 0


def test_the_margin_is_over_the_rows_spread():
    X, y = np.array([[-3.0, 0], [-1, 0], [1, 0], [3, 0]]), [0, 0, 1, 1]
    layers = [X, X * 1e150, X + 1e6, sparse.csr_array(X)]
    assert [p.margin for p in sepgpu.probe(layers, y)] == pytest.approx([5**-0.5] * 4, rel=1e-5)


def test_pairs_do_not_settle_a_softmax():
    folder = Path(__file__).parents[1] / "cases" / "faults"
    probes = sepgpu.probe([folder / "softmax_fits.csv", folder / "softmax_cannot.csv"])
    assert [(p.separable_pairs, p.softmax) for p in probes] == [
        (3, "separable"),
        (3, "not_separable"),
    ]
    assert probes.to_frame()["name"].tolist() == ["softmax_fits.csv", "softmax_cannot.csv"]


@pytest.fixture
def with_splits(run, blobs):
    """A file whose only hard rows are two test rows of class 0 that are labelled 1."""
    X, y = blobs(rows=120, gap=9)
    test_labels = y[90:].copy()
    test_labels[np.flatnonzero(test_labels == 0)[:2]] = 1
    np.savez("a.npz", x_train=X[:90], y_train=y[:90], x_test=X[90:], y_test=test_labels)
    return np.bincount(test_labels)


def test_accuracy_is_on_the_test_split(with_splits):
    (probe,) = sepgpu.probe("a.npz")
    assert (probe.rows, probe.split, probe.separable_pairs, probe.test_rows) == (90, "train", 3, 30)
    assert probe.accuracy == 28 / 30
    assert 0.8 < probe.plane_accuracy < 1


@pytest.mark.parametrize("widest", [False, True])
def test_each_training_plane_is_tried_on_the_test_rows(with_splits, widest):
    data = sepgpu.load("a.npz")
    test = data.split("test")
    for result in sepgpu.check_all(data, split="train", max_margin=widest, referee="off"):
        w, b = result.hyperplane
        signs = 1 * (test.y == result.positive) - (test.y == result.negative)
        errors = (signs * (test.X @ w + b) < 0).sum()
        assert (result.test.rows, result.test.errors) == (np.count_nonzero(signs), errors)
    layer = sepgpu.check(data, split="train", softmax=True, referee="off")
    assert layer.test.rows == 30
    assert layer.test.errors >= 2
    assert sepgpu.check(data, classes=[0, 2], referee="off").test is None


def test_check_shows_the_planes_on_the_test_rows(run, with_splits):
    done = run("check", "a.npz", "--split", "train", "--json", "a.json", "--report", "a.html")
    first = json.loads(Path("a.json").read_text())["problems"][0]
    assert first["test"] == {"rows": with_splits[:2].sum(), "errors": 2}
    for text in (done.text, Path("a.html").read_text()):
        assert "The training planes on the test rows" in text


def test_a_core_says_which_split_its_rows_count_in(run):
    X, y = np.arange(3.0)[:, None], np.array([0, 1, 0])
    np.savez("a.npz", x_train=X, y_train=y, x_test=X, y_test=y)
    assert "Rows count from 0 in the test split." in run("check", "a.npz", "--split", "test").text


def test_the_command(run, blobs):
    X, y = blobs(rows=30, columns=40)
    np.savez("a.npz", **{"layer10": X, "layer2": X[:, :1], "<i>": X[:, :5]}, labels=y)
    done = run("probe", "a.npz", "--json", "a.json", "--report", "a.html")
    document = json.loads(Path("a.json").read_text())
    assert (done.status, document["command"], document["device"]) == (0, "probe", "cpu")
    assert [result["name"] for result in document["results"]] == ["<i>", "layer2", "layer10"]
    assert "On layer10, shuffled labels separate half of the pairs or more" in done.text
    page = Path("a.html").read_text()
    assert (page.count("<polyline"), "<i>" in page) == (3, False)
    assert run("report", "a.json", "--report", "b.html", "--tables", "t").status == 0
    assert Path("b.html").read_text() == page
    assert "layer10" in Path("t/tables.md").read_text()

    np.savez("b.npz", layer2=X, y=y)
    run("probe", "a.npz", "b.npz", "--array", "layer2", "--json", "a.json")
    results = json.loads(Path("a.json").read_text())["results"]
    assert [(r["name"], r["columns"]) for r in results] == [
        ("a.npz:layer2", 1),
        ("b.npz:layer2", 40),
    ]


def test_a_tie_has_no_winner(run, blobs):
    X, y = blobs(rows=30, columns=4)
    np.savez("a.npz", one=X, two=X, labels=y)
    assert "does best on one and two alike" in run("probe", "a.npz").text


def test_what_the_time_limit_leaves_open_is_not_counted(run, with_splits):
    done = run("probe", "a.npz", "--time-limit", 0, "--report", "a.html")
    assert done.status == 1
    assert " 0+ 0+ " in done.text
    assert Path("a.html").read_text().count("<circle") == 0
    assert "The softmax is undecided (?) on a.npz." in done.text
    assert "1 set of features, with no accuracy: the time limit ran out." in done.text
    assert "Unfinished on a.npz, and not counted: 3 pairs and 3 shuffled pairs." in done.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a.npz", "b.npz"], "b.npz does not exist"),
        (["a.npz", "--array", "z"], "no array 'z'"),
        (["a.npz", "--json", "a.npz"], "a.npz"),
        (["a.npz", "--seed", "-1"], "seed"),
    ],
)
def test_refusals(run, with_splits, arguments, words):
    done = run("probe", *arguments)
    assert (done.status, done.out) == (2, "")
    assert words in done.err
