import csv
import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import sepgpu
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.runtime.executor import THREAD_NAME
from sepgpu.probes import suspects
from sepgpu.probes.kernels import basis

FLIPPED = [7, 40, 41]


def flipped(y):
    wrong = y.copy()
    wrong[FLIPPED] = (y[FLIPPED] + 1) % (y.max() + 1)
    return wrong


def test_flips_are_found_where_every_pair_is_a_yes(blobs, device):
    X, y = blobs(rows=90, columns=100, gap=1)
    results = sepgpu.check_all(X, flipped(y), suspects=5, device=device, referee="off")
    assert {result.verdict for result in results} == {"separable"}
    first = {suspect.row: (suspect.label, suspect.suggested) for suspect in results.suspects[:3]}
    assert first == {row: (str(flipped(y)[row]), str(y[row])) for row in FLIPPED}
    scores = results.suspects.to_frame()["score"].tolist()
    assert scores == sorted(scores, reverse=True)
    assert scores[2] > 0.5 > scores[3]


def test_most_flips_among_real_digits_come_first():
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    rows = rng.choice(len(y), 20, replace=False)
    y[rows] = (y[rows] + rng.integers(1, 10, 20)) % 10
    assert len({suspect.row for suspect in sepgpu.find_suspects(X, y, 20)} & set(rows)) >= 18


def test_rows_keep_their_numbers_and_names_when_others_are_dropped(blobs):
    X, y = blobs()
    X[2, 0] = np.nan
    frame = pd.DataFrame(X, index=[f"r{k}" for k in range(len(y))])
    found = sepgpu.find_suspects(frame, flipped(y), 3, drop_missing=True)
    assert {(s.row, s.name) for s in found} == {(row, f"r{row}") for row in FLIPPED}


def test_classes_choose_the_rows_listed_but_not_the_suggestions(blobs):
    X, y = blobs()
    wrong = flipped(y)
    result = sepgpu.check(
        X, wrong, classes=[wrong[7]], one_vs_rest=True, suspects=999, referee="off"
    )
    assert {suspect.row for suspect in result.suspects} == set(np.flatnonzero(wrong == wrong[7]))
    assert {s.row: s.suggested for s in result.suspects}[7] == str(y[7])


@pytest.mark.parametrize("X", [[[0], [1]], [[1], [1]], [[0], [1], [2]], [[1e308], [-1e308]]])
def test_the_smallest_data(X):
    found = sepgpu.find_suspects(X, range(len(X)), 9)
    assert len(found) == len(X)
    assert all(s.suggested != s.label and 0 <= s.score <= 1 for s in found)


@pytest.mark.parametrize(
    ("y", "count", "words"),
    [
        ([0, 1], 0, "suspects= is how many"),
        ([0, 1], True, "how many"),
        ([0, 0], 1, "two classes"),
        ([{"a", "b"}, {"b"}], 1, "tags"),
    ],
)
def test_refusals(y, count, words):
    with pytest.raises(sepgpu.InputError, match=words):
        sepgpu.find_suspects([[0], [1]], y, count)


def test_the_command_lists_saves_and_exports_them(run, blobs):
    X, y = blobs(rows=90)
    ids = [f"=<b>{k}" for k in range(len(y))]
    pd.DataFrame(X).add_prefix("x").assign(label=flipped(y), key=ids).to_csv("a.csv", index=False)
    done = run("check", "a.csv", "--id", "key", "--suspects", 3, "--json", "a.json")
    assert (done.status, "an estimate, not a proof" in done.text) == (0, True)
    assert "=<b>40" in done.text
    saved = json.loads(Path("a.json").read_text())["suspects"]
    assert {(s["row"], s["name"]) for s in saved} == {(row, ids[row]) for row in FLIPPED}
    assert run("report", "a.json", "--tables", "t", "--report", "a.html").status == 0
    rows = list(csv.DictReader(Path("t/suspects.csv").read_text().splitlines()))
    assert [(int(r["row"]), r["name"]) for r in rows] == [
        (s["row"], "'" + s["name"]) for s in saved
    ]
    assert "=&lt;b&gt;40" in Path("a.html").read_text()


def test_images_are_shown_and_damaged_pictures_refused(run):
    for k in range(24):
        folder = Path("images", "dark" if k < 12 or k == 20 else "light")
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 3), (k + 200 * (k >= 12), 9, 9)).save(folder / f"{k}.png")
    run("check", "images", "--suspects", 2, "--json", "a.json", "--report", "a.html")
    document = json.loads(Path("a.json").read_text())
    assert document["suspects"][0]["name"] == "dark/20.png"
    assert Path("a.html").read_text().count('alt="Row ') == 2
    document["suspect_pictures"]["shape"][1] += 1
    Path("a.json").write_text(json.dumps(document))
    assert "suspect_pictures" in run("report", "a.json").err


def test_an_interruption_keeps_the_verdicts(run, blobs, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(suspects, "find", interrupt)
    X, y = blobs()
    np.savez("a.npz", X=X, y=y)
    assert run("check", "a.npz", "--suspects", 3, "--json", "a.json").status == 130
    assert len(json.loads(Path("a.json").read_text())["problems"]) == 3


@pytest.fixture
def endless_fit(monkeypatch):
    """Finding the axes does not return until the test is over, and looks at no clock."""
    over = threading.Event()

    def wait(*_):
        over.wait()
        raise RuntimeError("nobody is waiting for this")

    monkeypatch.setattr(basis, "of", wait)
    yield
    over.set()
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join()


def test_the_time_limit_does_not_wait_for_a_fit(blobs, endless_fit, caplog):
    results = sepgpu.check_all(*blobs(), suspects=3, time_limit=0.5, referee="off")
    assert (results.suspects, len(results)) == (None, 3)
    assert "No suspects are listed: the time limit ran out" in caplog.text
    assert results.notices == (suspects.OUT_OF_TIME,)


def test_the_command_says_when_the_time_left_none(run, blobs, monkeypatch):
    X, y = blobs()
    np.savez("a.npz", X=X, y=flipped(y))
    command = "check", "a.npz", "--suspects", 3, "--time-limit", 600, "--json", "a.json"
    assert run(*command).status == 0
    assert {s["row"] for s in json.loads(Path("a.json").read_text())["suspects"]} == set(FLIPPED)
    monkeypatch.setattr(suspects, "Clock", lambda limit: Clock(0))
    assert run(*command).status == 1
    saved = json.loads(Path("a.json").read_text())
    assert "suspects" not in saved
    assert "No suspects are listed" in saved["data"]["notices"][-1]
