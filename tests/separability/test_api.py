import dataclasses
import pickle

import numpy as np
import pandas as pd
import planted
import pytest

import sepgpu
from sepgpu.engine import referee
from sepgpu.engine.findings import RULINGS

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]


def test_a_result_is_immutable_and_has_no_truth_value():
    result = sepgpu.check(*XOR)
    with pytest.raises(TypeError, match="verdict"):
        bool(result)
    with pytest.raises((dataclasses.FrozenInstanceError, TypeError)):
        result.verdict = "separable"
    with pytest.raises(ValueError, match="read-only"):
        result.finding.evidence.rows[0] = 1
    result.certificate["rows"].clear()
    assert sorted(pickle.loads(pickle.dumps(result)).certificate["rows"]) == [0, 1, 2, 3]


def test_a_certificate_belongs_to_the_data_as_it_was_checked():
    X, y = XOR[0].copy(), XOR[1]
    result = sepgpu.check(X, y)
    X[0] = 9
    assert sepgpu.verify(*XOR, result)
    assert not sepgpu.verify(X, y, result)


def test_a_certificate_for_one_split_s_rows_verifies_against_the_whole(tmp_path):
    np.savez(tmp_path / "d.npz", x_train=XOR[0], y_train=XOR[1], x_test=XOR[0][:2], y_test=[0, 1])
    data = sepgpu.load(tmp_path / "d.npz")
    assert sepgpu.verify(data, sepgpu.check(data.split("test")))
    assert sepgpu.verify(*data.split("test"), sepgpu.check(data, split="test"))


def test_which_class_is_positive():
    assert sepgpu.check([[0], [1]], ["yes", "no"]).positive == "yes"
    results = sepgpu.check_all([[0], [1], [2]], [10, 9, 100], all_pairs=True, one_vs_rest=True)
    assert [(r.positive, r.negative) for r in results] == [
        ("9", "10"), ("9", "100"), ("10", "100"), ("9", None), ("10", None), ("100", None),
    ]  # fmt: skip
    assert results[100, 9.0] is results[1]
    assert results[9, None].verdict == "not_separable"


def test_chosen_classes():
    X, y = [[0], [1], [2]], [1.0, 2.0, 3.0]
    assert sepgpu.check(X, y, classes=[3.0, 1]).title == "1 vs 3"
    assert [r.title for r in sepgpu.check_all(X, y, classes=[2], one_vs_rest=True)] == [
        "2 vs the rest"
    ]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2], {}, "check_all"),
        ([0, 0, 0], {}, "one class"),
        ([0, 1, 2], {"classes": [0, 5]}, "no class '5'"),
        ([0, 1, 1], {"split": "train"}, "no split"),
        ([0, 1, 1], {"referee": "strict"}, "unknown referee"),
        ([0, 1, 1], {"device": "tpu"}, "unknown device"),
        ([0, 1, 1], {"time_limit": -1}, "time limit"),
    ],
)
def test_bad_usage(y, options, message):
    with pytest.raises(sepgpu.InputError, match=message):
        sepgpu.check([[0], [1], [2]], y, **options)


def test_the_time_limit_ends_in_undecided():
    result = sepgpu.check(*XOR, time_limit=0)
    assert (result.verdict, result.certificate, result.referee) == ("undecided", None, None)
    assert "time limit" in result.reason


def test_results_display_as_tables():
    frame = pd.DataFrame({"dose": [1, 2, 3], "kind": ["<b>", "x", "y"]})
    results = sepgpu.check_all(frame, "kind", explain=True)
    assert results.to_frame()["separating_columns"].tolist() == [["dose"]] * 3
    assert "&lt;b&gt;" in results._repr_html_()
    assert "&lt;b&gt;" in results[0]._repr_html_()


def test_dropped_rows_keep_their_numbers():
    X, y = np.array([[np.nan], [0], [1], [2]]), [0, 0, 1, 0]
    result = sepgpu.check(X, y, drop_missing=True)
    assert result.core_rows == [2, 1, 3]
    assert sepgpu.verify(X, y, result, drop_missing=True)


@pytest.mark.smoke
@pytest.mark.parametrize(
    ("mode", "statuses"),
    [("reduced", {"optimal", "infeasible"}), ("full", {"optimal", "infeasible"}), ("off", {None})],
)
def test_each_referee(mode, statuses):
    X, y = planted.blobs(np.random.default_rng(0), 6, 30, 2, 0.3)
    results = sepgpu.check_all(X, y, referee=mode)
    assert {r.referee for r in results} == statuses
    assert mode == "off" or all(RULINGS[r.referee] == r.verdict for r in results)


@pytest.mark.parametrize(
    ("status", "note"), [("optimal", "contradicts"), ("user_limit", "no ruling")]
)
def test_a_proof_overrules_clarabel(monkeypatch, status, note):
    monkeypatch.setattr(referee, "_status", lambda *_, **__: status)
    result = sepgpu.check(*XOR)
    assert (result.verdict, result.referee) == ("not_separable", status)
    assert note in result.notes[0]
