import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sepgpu
from sepgpu.data.matrix import Matrix
from sepgpu.proof import cores, planes
from sepgpu.proof.lines import Lines

rngs = st.integers(0, 2**32).map(np.random.default_rng)
STORED = Path(__file__).with_name("stored")


def two_sided(X, signs):
    return Lines(Matrix.from_array(X), 1, np.arange(len(X)), (1 + signs) // 2, (1 - signs) // 2)


@given(rngs, st.integers(1, 6), st.integers(-1060, 1000), st.booleans())
def test_signs_are_exact_next_to_the_plane(rng, d, exponent, decimal):
    w = rng.integers(1, 10, d + 1).astype(float)
    X = rng.normal(size=(30, d)).round(1 if decimal else 20)
    X[:, 0] = (-(X[:, 1:] @ w[1:-1] + w[-1]) / w[0]).round(2 if decimal else 20)
    if not decimal:
        X, w[-1] = np.ldexp(X, exponent), np.ldexp(w[-1], exponent)
    exact = [
        sum(Fraction(a) * x for a, x in zip(w, (*row, 1), strict=True))
        for row in planted.exact_rows(X)
    ]
    found = planes.scores(Matrix.from_array(X), np.arange(30), w[None])[0]
    assert np.sign(found).tolist() == [(value > 0) - (value < 0) for value in exact]


@given(rngs, st.integers(2, 8), st.sampled_from([0, 1e-16, 1e-14, 1e-10]))
def test_an_enclosure_never_accepts_what_exact_arithmetic_refuses(rng, d, nudge):
    X, signs = rng.normal(size=(d + 2, d)), np.append(np.ones(d + 1, int), -1)
    weights = np.append(rng.random(d), nudge * rng.choice([-1, 1]))  # at the simplex's edge
    X[-1] = weights @ X[:-1] / weights.sum()
    lines = two_sided(X, signs)
    assert (cores.prove(lines) is None) == (cores.exact_weights(lines.integers()[1]) is None)


def test_an_equation_outside_the_square_system_counts():
    X = np.array([[1 / 3, 2 / 7, 1 / 9], [1 / 3, 2 / 7, np.nextafter(1 / 9, 1)]])
    assert cores.prove(two_sided(X, np.array([1, -1]))) is None


@given(rngs, st.integers(1, 6))
def test_a_corrupted_plane_is_refused(rng, d):
    X, y = planted.separable(rng, 40, d)
    good = sepgpu.check(X, y).certificate
    negated = [str(-int(w)) for w in good["w"]]
    for change in (
        {"w": negated},
        {"w": ["0"] * d, "b": "0"},
        {"w": good["w"] + ["0"]},
        {"w": good["w"][1:]},
        {"b": good["b"] + "0" * 30 if good["b"] != "0" else "1" + "0" * 30},
        {"b": 1.5},
        {"b": "1/0"},
        {"b": "nan"},
        {"b": "1,2"},
        {"positive": good["negative"], "negative": good["positive"]},
        {"negative": good["positive"]},
        {"positive": "7"},
        {"verdict": "not_separable", "rows": list(range(d + 2))},
        {"verdict": "undecided"},
        {"format": 2},
        {"data": None},
    ):
        assert not sepgpu.verify(X, y, good | change), change
    assert not sepgpu.verify(X[::-1], y[::-1], good)
    assert not sepgpu.verify(X, y, [good])


@given(rngs, st.integers(2, 6))
def test_a_corrupted_core_is_refused(rng, d):
    X, y = rng.normal(size=(12 * d, d)), np.arange(12 * d) % 2
    good = sepgpu.check(X, y).certificate
    rows = good["rows"]
    spare = min(set(range(len(y))) - set(rows))
    for changed in ([], rows[1:], [*rows, spare], [*rows[1:], rows[1]], [*rows[1:], len(y)]):
        assert not sepgpu.verify(X, y, good | {"rows": changed})
    assert not sepgpu.verify(X, y, good | {"rows": [rows[0] - len(y), *rows[1:]]})
    assert not sepgpu.verify(X, y, good | {"rows": [float(row) for row in rows]})
    assert sepgpu.verify(X, y, good | {"rows": rows[::-1]})


def test_a_superfluous_row_is_refused():
    X, y = np.array([[0, 0], [0, 0], [5, 1]]), [0, 1, 1]
    good = sepgpu.check(X, y).certificate
    assert good["rows"] == [0, 1]
    assert not sepgpu.verify(X, y, good | {"rows": [0, 1, 2]})


@given(rngs)
def test_a_corrupted_explanation_is_refused(rng):
    X, y = planted.quasi(rng, 15, 3, 4)
    good = sepgpu.check(X, y, explain=True).certificate
    weights = good["cancelling"]
    for change in (
        {"separated_rows": [0, 1, 2]},
        {"separated_rows": [0, 1, 2], "cancelling": ["1", *weights]},
        {"separated_rows": [0, 1, 2, 3, 4], "cancelling": weights[1:]},
        {"cancelling": ["0"] * len(weights)},
        {"cancelling": [str(planted.number(weights[0]) + 1), *weights[1:]]},
        {"separating": {"w": ["0"] * 3, "b": "0"}},
        {"separating": None},
        {"separation": "overlap"},
    ):
        assert not sepgpu.verify(X, y, good | change), change


def test_a_corrupted_margin_is_refused():
    X, y = planted.separable(np.random.default_rng(0), 40, 3)
    good = sepgpu.check(X, y, max_margin=True).certificate
    widest = good["max_margin"]
    for change in (
        {"lower": widest["upper"] * 1.001},
        {"upper": widest["lower"] * 0.999},
        {"lower": float("nan")},
        {"weights": ["0"] * len(widest["weights"])},
        {"support_rows": []},
    ):
        assert not sepgpu.verify(X, y, good | {"max_margin": widest | change}), change


def test_numbers_may_be_fractions_hexadecimal_or_very_long():
    X, y = [[0], [1]], [0, 1]
    good = sepgpu.check(X, y).certificate
    for w, b in (("0x10", "-1/0xA"), ("7/2", "-3"), ("1" + "0" * 5000, "-" + "9" * 5000)):
        assert sepgpu.verify(X, y, good | {"w": [w], "b": b})


@pytest.mark.parametrize("path", sorted(STORED.glob("certificates/*.json")), ids=lambda p: p.name)
def test_certificates_of_format_1_still_verify(path):
    assert json.loads(path.read_text())["format"] == 1
    assert sepgpu.verify(sepgpu.load(STORED / "table.csv", label="kind"), path)


def test_the_manual_s_checker_refuses_empty_claims():
    rows, labels = [[0], [1], [2]], ["a", "b", "a"]
    no = sepgpu.check(rows, labels).certificate
    assert planted.proves(rows, labels, no)
    for change in ({"rows": []}, {"rows": [0]}, {"rows": [0, 1, 7]}, {"verdict": "undecided"}):
        assert not planted.proves(rows, labels, no | change), change
    yes = no | {"verdict": "separable", "w": ["0"], "b": "1"}
    for names in (("x", "y"), ("a", "y"), ("a", "a"), ("x", None)):
        change = dict(zip(("positive", "negative"), names, strict=True))
        assert not planted.proves(rows, labels, yes | change), names


@pytest.mark.parametrize("path", sorted(STORED.glob("format-2/*.json")), ids=lambda p: p.name)
def test_certificates_of_format_2_still_verify(path):
    assert json.loads(path.read_text())["format"] == 2
    assert sepgpu.verify(sepgpu.load(STORED / "format-2" / "table.csv"), path)
