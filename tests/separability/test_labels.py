"""Tags, one-hot labels, unknown labels and constant ones, from the file to the certificate."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import sepgpu
from sepgpu.bench import peers

CASES = Path(__file__).parents[1] / "cases" / "faults" / "labels"
STORED = Path(__file__).with_name("stored") / "labels"
SAVING = ["--one-vs-rest", "--json", "r.json", "--report", "r.html", "--certificates", "proofs"]
ANALYSES = {"explain": True, "removal": True, "max_margin": True}


def saved():
    return json.loads(Path("r.json").read_text())


def yeses():
    return {p["positive"]: p["verdict"] == "separable" for p in saved()["problems"]}


def separable(X, y):
    """HiGHS's answer, on the rows where `y` is known."""
    known = ~np.isnan(y)
    lines = np.c_[X, np.ones(len(X))][known] * np.where(y[known] == 1, 1, -1)[:, None]
    found = linprog(0 * lines[0], -lines, -np.ones(len(lines)), bounds=(None, None))
    return found.status == 0


def test_a_repeated_label_gives_tags(run):
    source, labels = CASES / "attributes.csv", ["--label=smiling", "--label=hat", "--label=young"]
    assert run("check", source, *labels, *SAVING).status == 0
    assert yeses() == {"smiling": True, "hat": True, "young": False}
    assert saved()["data"]["columns"] == 6
    assert run("verify", source, "proofs").status == 0
    refused = run("verify", source, "proofs", *labels[1:])
    assert refused.status == 1 and "kept only the last --label" in refused.text
    assert "Resuming: 3 of 3" in run("check", source, *labels[::-1], *SAVING).err


def test_labels_of_plus_and_minus_one(run):
    assert run("check", CASES / "attributes_pm1.npz", *SAVING).status == 0
    assert yeses() == {"0": True, "1": True, "2": False}


def test_each_tag_may_be_an_array_of_its_own(run):
    x = np.arange(6)
    arrays = {"x": x[:, None], "low": x < 3, "odd": x % 2 * 2 - 1, "other": x}
    np.savez("a.npz", **{f"{k}_{s}": v for k, v in arrays.items() for s in ("train", "test")})
    assert run("check", "a.npz", "--label", "low", "--label", "odd", *SAVING).status == 0
    assert yeses() == {"low": True, "odd": False}
    assert run("verify", "a.npz", "proofs").status == 0


def test_each_tag_has_its_own_known_rows(run):
    source = CASES / "attributes_partial.npz"
    assert "--drop-missing to check each tag" in run("check", source, *SAVING).err
    done = run("check", source, "--drop-missing", *SAVING)
    assert (done.status, list(yeses().values())) == (0, [False] * 14)
    y = np.load(source)["y"]
    (split,) = saved()["data"]["splits"]
    assert split["known_counts"] == (~np.isnan(y)).sum(0).tolist()
    assert f" 0 {(y[:, 0] == 1).sum()} {(y[:, 0] == 0).sum()} no " in done.text
    assert run("verify", source, "proofs").status == 0


def test_a_cube_has_104_separable_labellings(run):
    source = CASES / "cube_all_labellings.npz"
    done = run("check", source, *SAVING)
    assert (done.status, len(yeses()), sum(yeses().values())) == (0, 256, 104)
    assert "Constant, and so separated by the intercept alone: 2." in done.text
    assert [p["positive"] for p in saved()["problems"] if p.get("constant")] == ["0", "255"]
    assert run("verify", source, "proofs").status == 0
    assert "Resuming: 256 of 256" in run("check", source, *SAVING).err
    assert "No row has this label" in saved()["problems"][0]["notes"][0]
    assert run("report", "r.json").status == 0


@pytest.mark.parametrize(
    ("rows", "form"), [(12, np.array), (40, sparse.csr_array), (700, np.array)]
)
def test_partial_and_constant_tags_agree_with_an_lp(rows, form, device):
    rng = np.random.default_rng(rows)
    X = rng.integers(-9, 10, (rows, 3))
    scores = X @ rng.normal(size=(3, 5)) + rng.normal(size=(rows, 5)) * [0, 0, 1, 3, 20]
    y = np.c_[scores > 0, np.ones(rows), np.zeros(rows)]
    y[rng.random(y.shape) < 0.3] = np.nan
    asked = {"one_vs_rest": True, "drop_missing": True, "device": device, **ANALYSES}
    results = sepgpu.check_all(form(X), y, **asked)
    for result, own in zip(results, y.T, strict=True):
        known = np.flatnonzero(~np.isnan(own))
        assert (result.verdict == "separable") == separable(X, own)
        assert result.reason is None and result.constant == (np.ptp(own[known]) == 0)
        assert sepgpu.verify(form(X), y, result, drop_missing=True)
        named = [result.core_rows, result.support_rows, result.separated_rows]
        assert {row for some in named for row in some or ()} <= set(known)
        if result.removal:
            kept = np.setdiff1d(known, result.removal["rows"])
            assert len(kept) == len(known) - result.removal["upper"]
            assert separable(X[kept], own[kept])
        else:
            w, b = result.hyperplane
            assert ((X[known] @ w + b > 0) == own[known]).all()
        if result.margin:
            alone = sepgpu.check(X[known], own[known], max_margin=True)
            assert result.margin == pytest.approx(alone.margin, rel=1e-5)


def test_unknown_tags_in_splits(run):
    x, nan = np.arange(4.0)[:, None], np.nan
    train = [[0, 1, nan, 1], [nan, 1, nan, 1], [1, 1, nan, 0], [nan] * 4]
    test = [[0, 0, 1, nan], [nan, 1, 1, nan], [1, 1, 0, nan], [0, nan, 0, nan]]
    np.savez("a.npz", x_train=x, y_train=train, x_test=x, y_test=test)
    done = run("check", "a.npz", "--split", "train", "--drop-missing", "--max-margin", *SAVING)
    assert done.status == 0 and "known on no row of a.npz's train split: '2'" in done.err
    tested = [p.get("test") for p in saved()["problems"]]
    assert tested == [{"rows": 3, "errors": 1}, {"rows": 3, "errors": 1}, None]
    assert run("verify", "a.npz", "proofs").status == 0


def test_a_constant_tag_is_no_finding_about_the_columns(run):
    np.savez("a.npz", X=np.eye(3) / 3, y=[[1, 0]] * 3)
    done = run("check", "a.npz", "--explain", "--max-margin", "--referee", "full", *SAVING)
    assert done.status == 0 and "Every row has this label" in done.text
    assert not any(words in done.text for words in ("luck", "column 0", "widest", "rounding"))
    for problem in saved()["problems"]:
        assert (problem["referee"], problem["separating_columns"]) == ("optimal", [])
        assert not problem.keys() & {"chance", "max_margin", "evidence"}
    assert run("verify", "a.npz", "proofs").status == 0


def test_the_peers_take_a_constant_tag():
    answers = [peers.solve(name, np.eye(2), np.ones(2))[0] for name in ("highs", "logistic")]
    assert answers == ["separable", "undecided"]


def test_false_certificates_of_such_tags_are_refused():
    X, y = [[0], [1], [2]], [[1, 0, 0, None], [1, 0, 1, None], [1, None, 0, None]]
    data = sepgpu.check_all(X, y, one_vs_rest=True, drop_missing=True)
    always, never, middle = (result.certificate for result in data)
    margin = {"lower": 0, "upper": 1, "w": ["0"], "b": "1", "support_rows": [0], "weights": ["1"]}
    false = [always | {"positive": tag} for tag in "123"] + [never | {"positive": "0"}]
    false += [always | {"b": "0"}, always | {"max_margin": margin}]
    false += [middle | {"positive": tag} for tag in "013"]
    assert not any(sepgpu.verify(data.dataset, certificate) for certificate in false)
    assert all(sepgpu.verify(data.dataset, c) for c in (always, never, middle))


def test_one_hot_labels_give_the_results_of_their_classes():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3 + 1
    X = rng.normal(size=(60, 2)) + 9 * (y == 1)[:, None]
    hot = np.eye(4)[y]  # as Keras codes labels that count from 1
    for asked in ({}, {"softmax": True}):
        expected, found = (sepgpu.check_all(X, labels, **asked) for labels in (y, hot))
        assert [r.certificate for r in found] == [r.certificate for r in expected]
    rest = sepgpu.check_all(X, hot, one_vs_rest=True)
    assert [(r.verdict == "separable", r.constant) for r in rest] == [
        (True, True), (True, False), (False, False), (False, False),
    ]  # fmt: skip
    assert all(sepgpu.verify(X, hot, result) for result in rest)
    expected, found = (sepgpu.find_suspects(X, labels, 5) for labels in (y, hot))
    assert [suspect.row for suspect in found] == [suspect.row for suspect in expected]


@pytest.mark.parametrize(("name", "resumed"), [("one_hot", "3 of 3"), ("constant", "2 of 4")])
def test_earlier_certificates_verify_and_resume(run, name, resumed):
    source = STORED / f"{name}.jsonl"
    assert run("verify", source, STORED / name).status == 0
    shutil.copytree(STORED / name, "proofs")
    assert f"Resuming: {resumed}" in run("check", source, *SAVING).err
    assert run("verify", source, "proofs").status == 0


def test_what_rests_on_an_earlier_reading_asks_for_a_new_run(run):
    done = run("verify", STORED / "partial.jsonl", STORED / "partial")
    assert done.status == 1 and "own known rows: run the check again" in done.text
    for name, change in (("partial", "any one unknown tag"), ("constant", "left out constant")):
        assert run("report", STORED / f"{name}.json", "--report", "r.html").status == 0
        assert change in Path("r.html").read_text()
