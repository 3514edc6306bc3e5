"""False certificates, each of which only one of the checker's conditions refuses.

Where it can, a test first verifies the nearest true one, so that nothing else causes the refusal.
"""

from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest

import sepgpu
from sepgpu.data.arrays import to_dataset

LINE, SIDES = [[0], [2], [4], [6]], [0, 0, 1, 1]


def holds(X, y, **fields):
    """Whether these fields verify, under the heading of 1 against 0 or of a softmax."""
    data = to_dataset(X, y)
    heading = {"format": 1, "data": {"fingerprint": data.fingerprint}, "split": None}
    names = {"positive": "1", "negative": "0"}
    if "classes" in fields:
        names = {"kind": "softmax", "positive": None, "negative": None}
    verdict = "not_separable" if "rows" in fields else "separable"
    return sepgpu.verify(data, heading | names | {"verdict": verdict} | fields)


def texts(*numbers):
    return [str(number) for number in numbers]


@pytest.mark.parametrize("unit", ["", "/3", "0" * 20], ids=["short", "fractions", "long"])
@pytest.mark.parametrize("cut", range(1, 6))
def test_a_plane_that_fails_or_touches_on_one_side(cut, unit):
    w, b = f"1{unit}", f"-{cut}{unit}"
    assert holds(LINE, SIDES, w=[w], b=b) == (cut == 3)
    assert holds(LINE, SIDES, classes=["0", "1"], w=[["0"], [w]], b=["0", b]) == (cut == 3)


@pytest.mark.parametrize("side", [0, 1])
def test_a_plane_that_only_rounding_lifts_off_a_row(side):
    sign, y = 2 * side - 1, [side, 1 - side]
    # In floats, 0.1 + 0.2 - 0.3 and 100 × 1.1 - 110 are above 0.
    for third, proved in ((0.29, True), (0.3, False)):
        X = [[0.1, 0.2, third], [0, 0, 1]]
        assert holds(X, y, w=texts(sign, sign, -sign), b="0") == proved
    for x, proved in ((1.11, True), (1.1, False)):
        assert holds([[x, 0], [0, 0]], y, w=texts(100 * sign, 0), b=str(-110 * sign)) == proved


def test_a_weight_that_underflows_still_counts():
    w = [hex(2**1200), "1"]
    for large, proved in ((2.0**100, True), (2.0**300, False)):
        assert holds([[2.0**-1000, -large], [-(2.0**-1000), 0]], [1, 0], w=w, b="0") == proved


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_a_softmax_that_only_rounding_makes_right(order):
    """Each class in turn has score 0, so that either score's rounding may be all that there is."""
    planes = [texts(1, 1, -1, 0), texts(0, 0, 0, 0), texts(0, 0, 0, 2)]
    w, b = [planes[k] for k in order], [["0", "0", "-1"][k] for k in order]
    for third, proved in ((0.29, True), (0.3, False)):
        X = [[0.1, 0.2, third, 0], [0, 0, 1, 0], [0, 0, 1, 1]]
        assert holds(X, [0, 1, 2], classes=texts(*order), w=w, b=b) == proved


@pytest.mark.parametrize(("rows", "rivals"), [([1, 2], ["0", "1"]), ([0, 1], ["1", "2"])])
def test_a_softmax_s_core_that_cancels_on_all_planes_but_the_last(rows, rivals):
    X, y, classes = [[0], [0], [0]], [0, 1, 2], texts(0, 1, 2)
    assert holds(X, y, classes=classes, rows=[1, 2], rivals=["2", "1"])
    assert not holds(X, y, classes=classes, rows=rows, rivals=rivals)


def test_a_core_of_one_row_or_with_a_row_twice():
    X, y = [[0, 1, 5], [0, 1, 5], [0, 1, 5]], [0, 1, 1]
    assert holds(X, y, rows=[0, 1])
    for rows in ([0], [0, 1, 1], [0, 1, 2]):
        assert not holds(X, y, rows=rows)


def test_separated_rows_of_a_plane_that_gets_one_wrong():
    X, y = [[0], [1], [2]], [0, 1, 0]
    core = {"rows": [0, 1, 2]}
    true = {"separation": "overlap", "separated_rows": [], "cancelling": texts(1, 2, 1)}
    assert holds(X, y, **core, **true, separating={"w": ["0"], "b": "0"})
    false = {"separation": "complete", "separated_rows": [0, 1, 2], "cancelling": []}
    assert not holds(X, y, **core, **false, separating={"w": ["2"], "b": "-1"})


@pytest.mark.parametrize("extent", ["complete", "quasi", "overlap"])
def test_a_wrong_extent(extent):
    plane, nothing = {"w": ["1"], "b": "-3"}, {"w": ["0"], "b": "0"}
    every = {"separated_rows": [0, 1, 2, 3], "separating": plane, "cancelling": []}
    assert holds(LINE, SIDES, **plane, **every, separation=extent) == (extent == "complete")
    none = {"separated_rows": [], "separating": nothing, "cancelling": ["1", "1"]}
    assert holds([[0], [0]], [0, 1], rows=[0, 1], **none, separation=extent) == (
        extent == "overlap"
    )


@pytest.mark.parametrize(
    "change",
    [
        {"lower": np.nextafter(1, 2).item()},
        {"upper": np.nextafter(1, 0).item()},
        {"support_rows": [0, 1, 2], "weights": texts(-1, 2, 1), "upper": 0.5},
        {"support_rows": [0, 1, 2], "weights": texts(0, 1, 1)},
        {"support_rows": [2, 3]},
        {"support_rows": [1, 2, 2], "weights": texts(1, 1, 1)},
        {"support_rows": [1, 2, 2]},
        {"support_rows": [1, 2, 3]},
        {"support_rows": [], "weights": []},
        {"weights": texts(1, 1, 1)},
        {"b": "-2", "lower": 0.0},
    ],
    ids=str,
)
def test_a_false_margin(change):
    plane = {"w": ["1"], "b": "-3"}
    true = plane | {"lower": 1.0, "upper": 1.0, "support_rows": [1, 2], "weights": ["1", "1"]}
    assert holds(LINE, SIDES, **plane, max_margin=true)
    assert not holds(LINE, SIDES, **plane, max_margin=true | change)


def test_a_margin_is_that_of_the_nearest_row_on_either_side():
    """Floats cannot tell which of the two is nearer."""
    for b in (-3 * 2**100 - 1, -3 * 2**100 + 1):
        plane = {"w": [str(2**100)], "b": str(b)}
        widest = plane | {"upper": 1.0, "support_rows": [1, 2], "weights": ["1", "1"]}
        assert holds(LINE, SIDES, **plane, max_margin=widest | {"lower": 0.999})
        for step in (1, -1):
            assert not holds(
                LINE[::step], SIDES[::step], **plane, max_margin=widest | {"lower": 1.0}
            )


def test_a_margin_is_in_the_data_s_units():
    X, plane = [[0.1], [0.4]], {"w": ["4"], "b": "-1"}
    widest = plane | {"upper": 1.0, "support_rows": [0, 1], "weights": ["1", "1"]}
    for lower in (0.149, 0.151):
        assert holds(X, [0, 1], **plane, max_margin=widest | {"lower": lower}) == (lower < 0.15)


def test_a_softmax_has_no_margin(caplog):
    widest = {"w": ["1"], "b": "-3", "lower": 1.0, "upper": 1.0}
    widest |= {"support_rows": [1, 2], "weights": ["1", "1"]}
    layer = {"classes": ["0", "1"], "w": [["0"], ["1"]], "b": ["0", "-3"]}
    assert not holds(LINE, SIDES, **layer, max_margin=widest)
    assert "no two sides" in caplog.text


@pytest.mark.parametrize(
    "change", [{"upper": 2}, {"upper": 0}, {"rows": [2, 2]}, {"rows": [2, 2], "upper": 2}], ids=str
)
def test_a_false_removal(change):
    X, y = [[0], [1], [2]], [0, 1, 0]
    true = {"rows": [2], "w": ["2"], "b": "-1", "lower": 0, "upper": 1, "cores": []}
    assert holds(X, y, rows=[0, 1, 2], removal=true)
    assert not holds(X, y, rows=[0, 1, 2], removal=true | change)


@pytest.mark.parametrize(
    "change",
    [
        {"weights": ["1/2", "1/2"]},
        {"changes": [{"entries": [0, 1], "factors": ["1"]}]},
        {"changes": [{"entries": [0, 1], "factors": ["1", "-1", "7"]}]},
        {"changes": [{"entries": [0, 1], "factors": ["1", "1"]}]},
        {"changes": []},
        {"lines": [0], "weights": ["1"]},
    ],
    ids=str,
)
def test_a_false_proof_of_overlap(change):
    true = {"lines": [0, 1], "weights": ["1", "1"], "pivots": [1], "triangular": 1}
    true["changes"] = [{"entries": [0, 1], "factors": ["1", "-1"]}]
    claim = {"format": 2, "rows": [0, 1], "separation": "overlap", "separated_rows": []}
    claim["separating"] = {"w": ["0"], "b": "0"}
    assert holds([[1], [1]], [0, 1], **claim, overlap=true)
    assert not holds([[1], [1]], [0, 1], **claim, overlap=true | change)


@pytest.mark.parametrize(
    ("pivots", "change"),
    [
        ([1], {"entries": [0, 0], "factors": ["1", "-1"]}),  # would make any column 0
        ([0, 1], {"entries": [0], "factors": ["1" + "0" * 400]}),  # overflows the residual
    ],
)
def test_separable_rows_do_not_overlap(pivots, change):
    proof = {"lines": [0, 1], "weights": ["1", "1"], "pivots": pivots, "triangular": 0}
    claim = {"format": 2, "separation": "overlap", "separated_rows": []}
    claim |= {"separating": {"w": ["0"], "b": "0"}, "overlap": proof | {"changes": [change]}}
    assert holds([[1], [2]], [0, 1], w=["2"], b="-3")
    assert not holds([[1], [2]], [0, 1], w=["2"], b="-3", **claim)


def test_the_bounds_on_an_irrational_margin_are_the_floats_on_either_side():
    X, y, plane = [[0, 0], [0.2, 0], [0, 0.2]], [0, 1, 1], {"w": ["10", "10"], "b": "-1"}
    near = 0.005**0.5
    floats = [np.nextafter(near, 0).item(), near, np.nextafter(near, 1).item()]
    for lower, upper in product(floats, floats):
        widest = {"lower": lower, "upper": upper, "support_rows": [0, 1, 2], "weights": ["1"] * 3}
        true = Fraction(lower) ** 2 < Fraction(1, 200) < Fraction(upper) ** 2
        assert holds(X, y, **plane, max_margin=plane | widest) == true


@pytest.mark.parametrize(("positive", "negative", "stray"), list(permutations(range(3))))
def test_a_core_with_a_row_of_a_third_class(positive, negative, stray):
    X, y = [[0], [1], [0], [1]], [positive, negative, stray, stray]
    names = {"positive": str(positive), "negative": str(negative)}
    for rows in ([0, 2], [1, 3], [2, 3]):
        assert not holds(X, y, **names, rows=rows)
        for rivals in product(names.values(), repeat=2):
            assert not holds(X, y, classes=[*names.values()], rows=rows, rivals=[*rivals])


@pytest.mark.parametrize("rivals", [["0", "0"], ["1", "1"], ["x", "0"], ["1"], ["1", "0", "2"]])
def test_a_core_with_rivals_that_are_none(rivals):
    X, y, classes = [[0], [0], [5]], [0, 1, 2], texts(0, 1, 2)
    assert holds(X, y, classes=classes, rows=[0, 1], rivals=["1", "0"])
    assert not holds(X, y, classes=classes, rows=[0, 1], rivals=rivals)


def test_weights_of_another_shape():
    w, b = [["0"], ["1"], ["9"]], texts(0, -3, 9)
    for planes, biases in ((3, 2), (2, 3), (3, 3), (1, 2), (1, 1)):
        assert not holds(LINE, SIDES, classes=["0", "1"], w=w[:planes], b=b[:biases])
    assert not holds(LINE, SIDES, classes=["0", "1"], w=["0", "1"], b=b[:2])
    for w, b in (([["1"]], "-3"), (["1"], ["-3"]), ([], "1,-3"), (["1/1", "0"], "-3")):
        assert not holds(LINE, SIDES, w=w, b=b)


def test_a_core_with_a_row_that_was_dropped():
    X, y = [[0], [np.nan], [1], [2]], [0, 1, 1, 0]
    good = sepgpu.check(X, y, drop_missing=True).certificate
    assert sepgpu.verify(X, y, good, drop_missing=True)
    for rows in ([0, 1, 3], [0, 2, 4]):
        assert not sepgpu.verify(X, y, good | {"rows": rows}, drop_missing=True)


def test_a_yes_for_a_class_or_a_split_that_is_not_there(tmp_path):
    path = tmp_path / "d.npz"
    np.savez(path, x_train=[[0], [1], [2]], y_train=[0, 1, 2], x_test=[[0], [1]], y_test=[0, 1])
    data = sepgpu.load(path)
    good = {"format": 1, "data": {"fingerprint": data.split("test").fingerprint}, "split": "test"}
    good |= {"verdict": "separable", "positive": "1", "negative": "0", "w": ["2"], "b": "-1"}
    assert sepgpu.verify(data, good)
    for change in ({"negative": "2"}, {"split": "other"}, {"kind": "rest"}, {"kind": "softmax"}):
        assert not sepgpu.verify(data, good | change), change
