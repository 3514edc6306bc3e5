"""A claim is verified only for the rows that it names, and nothing that is proved is lost."""

import dataclasses
import json
import shutil
import threading
from pathlib import Path

import msgspec
import numpy as np
import planted
import pytest

import sepgpu
from sepgpu.cli import certificates
from sepgpu.engine import referee
from sepgpu.engine import run as runs
from sepgpu.engine.analyses import margin
from sepgpu.engine.runtime.clock import Reason, Stopped

FAULTS = Path(__file__).parents[1] / "cases" / "faults"
STORED = Path(__file__).parents[1] / "separability" / "stored"
THREE = "u,v,label\n0,0,a\n1,0,a\n5,0,b\n6,1,b\n0,7,c\n1,8,c\n"


def saved(path):
    return json.loads(Path(path).read_text())


def edit(path, **changes):
    Path(path).write_text(json.dumps(saved(path) | changes))


@pytest.fixture
def three(run):
    Path("t.csv").write_text(THREE)
    assert run("check", "t.csv", "--max-margin", "--certificates", "c").status == 0


@pytest.mark.parametrize("split", [None, "train", "combined"])
def test_a_split_s_proof_cannot_pass_for_other_rows(run, split):
    np.savez("d.npz", x_train=[[0], [1], [2]], y_train=[0, 1, 0], x_test=[[0], [1]], y_test=[0, 1])
    run("check", "d.npz", "--split", "test", "--certificates", "c")
    assert "1 vs 0 (test), separable" in run("verify", "d.npz", "c").out
    edit("c/test-1-0.json", split=split)
    done = run("verify", "d.npz", "c")
    assert (done.status, "made for the test split's rows alone" in done.out) == (1, True)
    assert not sepgpu.verify(sepgpu.load("d.npz"), "c/test-1-0.json")


def test_false_extras_are_refused():
    X, y = np.array([[0], [1], [2]]), [0, 1, 0]
    yes = sepgpu.check(X[:2], y[:2], max_margin=True).certificate
    widest = yes["max_margin"]
    no = sepgpu.check(X, y).certificate
    assert not sepgpu.verify(X, y, no | {"max_margin": widest | {"lower": 0.0}})
    for bounds in ({"upper": np.inf}, {"lower": -np.inf}, {"lower": -1.0}, {"upper": 10**400}):
        assert not sepgpu.verify(X[:2], y[:2], yes | {"max_margin": widest | bounds}), bounds
    assert not sepgpu.verify(X[:2], y[:2], yes | {"max_margin": widest | {"w": ["0"], "lower": 0}})
    assert not sepgpu.verify(X[:2], y[:2], yes | {"rows": [0, 1]})


@pytest.mark.parametrize("columns", [["v", "u"], ["u"], ["u", "v", "w"], ["u", "age"], ["u", "z"]])
def test_false_column_names_are_refused(run, three, columns):
    edit("c/a-b.json", data=saved("c/a-b.json")["data"] | {"columns": columns})
    assert run("verify", "t.csv", "c/a-b.json").status == 1


def test_a_very_long_number_is_refused_by_its_length(run, three):
    edit("c/a-b.json", b="1" * 1_000_000)
    assert "a number of over" in run("verify", "t.csv", "c/a-b.json").out


def test_missing_problems_are_named(run, three):
    assert "MISSING" not in run("verify", "t.csv", "c").out
    shutil.copy("c/a-b.json", "c/a-c.json")
    done = run("verify", "t.csv", "c")
    assert (done.status, "2 of 3 certificates" in done.out) == (1, True)
    assert "named for a vs c, but proves a vs b" in done.out
    Path("c/a-c.json").unlink()
    assert "nothing here proves 1 of the 3 problems of their kinds: a vs c." in (
        run("verify", "t.csv", "c").out
    )


def test_results_in_the_folder_are_passed_over(run, three):
    run("check", "t.csv", "--certificates", "c", "--json", "c/results.json")
    done = run("verify", "t.csv", "c")
    assert (done.status, "3 of 3" in done.out) == (0, True)
    assert run("verify", "t.csv", "c/results.json").status == 2


def test_whatever_is_not_checked_is_named(run, three):
    run("model", "t.csv", "label ~ u", "--json", "c/model.json")
    Path("c/more.json").mkdir()
    shutil.copy("c/a-b.json", "c/a-b.json.bak")
    done = run("verify", "t.csv", "c")
    assert (done.status, "3 of 3" in done.out) == (0, True)
    (line,) = (line for line in done.out.splitlines() if line.startswith("NOT CHECKED"))
    assert all(name in line for name in ("a-b.json.bak", "model.json", "more.json"))
    Path("c/LOUD.JSON").write_text("{}")
    assert run("verify", "t.csv", "c").status == 1


@pytest.mark.parametrize("without", ["", "verdict", "kind"])
@pytest.mark.parametrize("command", [["check", "t.csv"], ["model", "t.csv", "label ~ u"]])
def test_a_certificate_cannot_pass_for_results(run, three, command, without):
    run(*command, "--certificates", "d")
    false = saved(min(Path("d").iterdir())) | {"command": "check", "machine": {}}
    false.pop(without, None)
    Path("c/false.json").write_text(json.dumps(false))
    done = run("verify", "t.csv", "c")
    assert (done.status, "false.json: REFUSED" in done.out) == (1, True)


@pytest.mark.parametrize(
    ("field", "before"),
    [
        ('"verdict"', '"verdict":"not_separable",'),
        ('"lower"', '"lower":1e9,'),
        ('"name"', '"name":"",'),
    ],
)
def test_a_repeated_key_is_refused(run, three, field, before):
    path = Path("c/a-b.json")
    path.write_text(path.read_text().replace(field, before + field))
    done = run("verify", "t.csv", path)
    assert (done.status, "(repeated)" in done.out) == (1, True)
    assert not sepgpu.verify(sepgpu.load("t.csv"), path)


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from objects_in(item)


@pytest.mark.parametrize("kind", ["margin", "removal", "softmax", "overlap", "model"])
def test_an_unknown_field_is_refused_at_any_depth(kind):
    table = {"x": [0, 1, 2, 3, 4, 5], "g": list("aabbcc"), "y": [1, 1, 0, 1, 1, 1]}
    data = sepgpu.load(STORED / "table.csv", label="kind")
    if kind == "model":
        data, good = table, sepgpu.check_model(table, "y ~ g", drop_missing=True).certificate
    elif kind == "overlap":
        data, good = sepgpu.load(STORED / "format-2/table.csv"), saved(STORED / "format-2/1-0.json")
    else:
        asked = {"max_margin" if kind == "margin" else kind: True, "all_pairs": kind != "softmax"}
        certificates = (r.certificate for r in sepgpu.check_all(data, explain=True, **asked))
        good = max(certificates, key=lambda c: len([*objects_in(c)]))
    assert sepgpu.verify(data, good)
    for part in [*objects_in(good)]:
        part["accuracy"] = "1"
        assert not sepgpu.verify(data, good), part
        del part["accuracy"]


@pytest.mark.parametrize(
    "reading", [{"label": 7}, {"drop_missing": "no"}, {"drop": [{"a": 1}]}, {"decimal": ";"}]
)
def test_a_reading_that_cannot_be_applied_is_refused(run, three, reading):
    edit("c/a-b.json", data=saved("c/a-b.json")["data"] | {"reading": reading})
    assert run("verify", "t.csv", "c/a-b.json").status == 1


def test_a_pair_has_no_rivals():
    X, y = [[0], [1], [2]], [0, 1, 0]
    good = sepgpu.check(X, y, removal=True).certificate
    assert not sepgpu.verify(X, y, good | {"rivals": ["0", "0", "0"]})
    assert not sepgpu.verify(X, y, good | {"kind": ""})
    good["removal"]["cores"][0]["rivals"] = []
    assert not sepgpu.verify(X, y, good)


def test_names_that_the_data_cannot_confirm_are_not_vouched_for(run):
    np.savez("d.npz", X=[[0], [1]], y=[0, 1])
    run("check", "d.npz", "--certificates", "c")
    assert "but for" not in run("verify", "d.npz", "c").out
    edit("c/1-0.json", split="test", data=saved("c/1-0.json")["data"] | {"columns": ["age"]})
    said = run("verify", "d.npz", "c").text
    assert "but for its split's name" in said
    assert "but for its columns' names" in said


@pytest.mark.parametrize(
    ("name", "cause"),
    [("spss_stay.sav", "durations"), ("r_usermissing_verdict.rds", "declared missing values")],
)
def test_a_certificate_that_rests_on_a_misreading_asks_for_a_new_run(run, name, cause):
    if name.endswith("sav"):
        pytest.importorskip("pyreadstat")
    source = STORED / "misread" / name
    done = run("verify", source, source.with_suffix(".json"))
    assert done.status == 1
    for words in ("reading has changed in this release", cause, "changelog", "Run the check again"):
        assert words in done.text


@pytest.mark.parametrize(
    "arguments",
    [["check", "u.csv"], ["check", "t.csv", "--drop", "v"], ["bench", "--data", "u.csv"]],
)
def test_proofs_of_other_data_are_not_replaced(run, three, arguments):
    Path("u.csv").write_text(THREE + "9,9,c\n")
    before = {path: path.read_bytes() for path in Path("c").iterdir()}
    done = run(*arguments, "--certificates", "c")
    assert (done.status, "other data" in done.err) == (2, True)
    assert {path: path.read_bytes() for path in Path("c").iterdir()} == before


@pytest.mark.parametrize(
    "arguments", [["bench", "--data", "t.csv"], ["check", "t.csv", "--explain"]]
)
def test_a_later_run_keeps_the_margin(run, three, arguments):
    widest = saved("c/a-b.json")["max_margin"]
    assert run(*arguments, "--certificates", "c").status == 0
    assert saved("c/a-b.json")["max_margin"] == widest
    assert run("verify", "t.csv", "c").status == 0


def test_a_resumed_run_finishes_the_margin(run, monkeypatch):
    X, y = planted.separable(np.random.default_rng(0), 200, 6)
    np.savez("d.npz", X=X, y=y)
    arguments = ["check", "d.npz", "--certificates", "c", "--json", "r.json"]

    def out_of_time(*_):
        raise Stopped(Reason.TIME_LIMIT)

    with monkeypatch.context() as patch:
        patch.setattr(margin, "_in_floats", out_of_time)
        done = run(*arguments, "--max-margin")
    assert (done.status, "Support rows" in done.out) == (1, False)
    assert "widest" not in run(*arguments).out
    assert run(*arguments, "--max-margin").status == 0
    for found in (saved("r.json")["problems"][0]["max_margin"], saved("c/1-0.json")["max_margin"]):
        assert found["upper"] == pytest.approx(found["lower"], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["interrupted", "time_limit"])
def test_a_proof_is_saved_before_clarabel_returns(run, monkeypatch, ending):
    released = threading.Event()

    def rule(*_, **__):
        if ending == "interrupted":
            raise KeyboardInterrupt
        released.wait()
        return "infeasible"

    monkeypatch.setattr(referee, "_status", rule)
    monkeypatch.setattr(runs, "GRACE_SECONDS", 0)
    Path("t.csv").write_text("x,label\n0,a\n1,b\n2,a\n")
    done = run("check", "t.csv", "--certificates", "c", "--json", "r.json", "--time-limit", 3)
    released.set()
    (problem,) = saved("r.json")["problems"]
    assert (problem["verdict"], problem["stopped_by"]) == ("not_separable", ending)
    assert done.status == (130 if ending == "interrupted" else 1)
    assert run("verify", "t.csv", "c").status == 0


def test_the_margin_of_subnormal_numbers(run):
    done = run("check", FAULTS / "subnormal.csv", "--max-margin", "--certificates", "c")
    assert (done.status, "The widest margin is between" in done.out) == (0, True)
    assert run("verify", FAULTS / "subnormal.csv", "c").status == 0


def test_a_softmax_over_some_classes_has_its_own_certificate(run):
    source, saving = (
        FAULTS / "softmax_cannot.csv",
        ["--softmax", "--explain", "--certificates", "c"],
    )
    run("check", source, *saving)
    assert "these classes alone" in run("check", source, *saving, "--class", 0, "--class", 2).text
    out = run("verify", source, "c").out
    assert "softmax over 3 classes, not separable" in out
    assert "softmax over 2 of the 3 classes (0, 2), separable" in out


def test_an_unfinished_claim_replaces_no_finished_one(run, monkeypatch):
    X, y = planted.blobs(np.random.default_rng(0), 2, 30, 2, 2)
    np.savez("d.npz", X=X, y=y)
    arguments = ["bench", "--data", "d.npz", "--removal", "--certificates", "c"]
    run(*arguments)
    finished, sections = saved("c/1-0.json")["removal"], []
    save = certificates.CertificateFolder.save

    def cut_short(folder, finding):
        sections[:] = [dataclasses.replace(own, unfinished=True) for own in finding.sections]
        save(folder, msgspec.structs.replace(finding, sections=tuple(sections)))

    monkeypatch.setattr(certificates.CertificateFolder, "save", cut_short)
    run(*arguments)
    assert sections
    assert saved("c/1-0.json")["removal"] == finished


@pytest.mark.parametrize(
    "change", [{"margin": 1e9}, {"nearly_separated_rows": []}, {"\ud800": 1}, {"verdict": "\ud800"}]
)
def test_a_field_that_nothing_proves_is_refused(run, three, change):
    edit("c/a-b.json", **change)
    assert run("verify", "t.csv", "c/a-b.json").status == 1


def test_a_certificate_that_took_times_for_categories_names_the_change(run):
    source = STORED / "misread" / "t2.csv"
    assert "--categorical" in run("check", source).err
    done = run("verify", source, source.with_suffix(".json"))
    assert done.status == 1
    for words in ("reading has changed", "read as categories", "--categorical"):
        assert words in done.text
    assert run("verify", source, source.with_suffix(".json"), "--categorical", "t").status == 0
