"""Problems that are no pairs, and what it takes to add a kind or an analysis."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import planted
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sepgpu

FAULTS = Path(__file__).parents[1] / "cases" / "faults"
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def test_pairs_and_one_vs_rest_cannot_answer_for_a_softmax(run):
    others = []
    for name, verdict in (("softmax_fits", "separable"), ("softmax_cannot", "not_separable")):
        source, saving = FAULTS / f"{name}.csv", ["--json", "r.json", "--certificates", name]
        assert run("check", source, "--softmax", *saving, "--report", "r.html").status == 0
        (problem,) = json.loads(Path("r.json").read_text())["problems"]
        assert [problem[k] for k in ("positive", "negative", "verdict")] == [None, None, verdict]
        assert run("verify", source, name).status == 0
        results = sepgpu.check_all(sepgpu.load(source), all_pairs=True, one_vs_rest=True)
        others.append([result.verdict for result in results])
    assert others[0] == others[1]


def test_a_softmax_certificate_has_a_plane_for_each_class():
    X, y = planted.blobs(np.random.default_rng(0), 4, 20, 5, 0.3)
    good = sepgpu.check(X, y, softmax=True).certificate
    w = np.array([[planted.number(text) for text in plane] for plane in good["w"]])
    scores = np.array(planted.exact_rows(X)) @ w.T + [planted.number(b) for b in good["b"]]
    assert np.array(good["classes"])[scores.argmax(axis=1)].tolist() == list(map(str, y))
    shifted = [str(int(b) + 7) for b in good["b"]]
    assert sepgpu.verify(X, y, good | {"b": shifted})
    for change in (
        {"classes": good["classes"][::-1]},
        {"classes": good["classes"][:3]},
        {"classes": ["0", "0", "1", "2"]},
        {"w": good["w"][::-1]},
        {"w": good["w"][1], "b": good["b"][1]},
        {"b": good["b"][:3]},
        {"kind": "pair"},
        {"positive": "0"},
    ):
        assert not sepgpu.verify(X, y, good | change), change


def test_a_softmax_s_core_names_rivals():
    X, y = planted.blobs(np.random.default_rng(0), 3, 30, 2, 3)
    good = sepgpu.check(X, y, softmax=True).certificate
    own = [str(y[row]) for row in good["rows"]]
    for rivals in (None, good["rivals"][1:], own, ["9"] * len(own)):
        assert not sepgpu.verify(X, y, good | {"rivals": rivals})


@given(rngs, st.integers(1, 4), st.integers(3, 4))
def test_a_softmax_is_explained(rng, d, classes):
    n = 3 * classes + 2 * d
    X, y = rng.integers(-1, 2, (n, d)) * rng.integers(0, 2, (n, d)), rng.permutation(n) % classes
    lines, rows = planted.softmax_lines(X, y)
    result = sepgpu.check(X, y, softmax=True, explain=True)
    assert result.separated_rows == np.unique(rows[planted.strict_lines(lines)]).tolist()
    assert sepgpu.verify(X, y, result)


def test_each_tag_is_a_problem_of_its_own():
    X = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 2]]
    tags = [[], ["cat", "odd"], ["dog", "odd"], ["cat", "dog"], ["dog", "cat"]]
    hot = np.array([[tag in own for tag in ("cat", "dog", "odd")] for own in tags])
    for y, names in ((tags, ["cat", "dog", "odd"]), (hot, ["0", "1", "2"])):
        results = sepgpu.check_all(X, y, one_vs_rest=True)
        assert [result.positive for result in results] == names
        assert [result.verdict == "separable" for result in results] == [True, True, False]
        assert results[names[2], None] is results[2]
        assert all(sepgpu.verify(X, y, result) for result in results)
        assert not sepgpu.verify(X, y, results[0].certificate | {"positive": names[1]})
        with pytest.raises(sepgpu.InputError, match="one_vs_rest=True"):
            sepgpu.check_all(X, y)


def test_tags_reach_the_page(run):
    rows = [{"x": k, "labels": ["low"] * (k < 3) + ["odd"] * (k % 2)} for k in range(6)]
    Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    done = run("check", "t.jsonl", "--one-vs-rest", "--report", "r.html", "--certificates", "c")
    assert (done.status, "odd vs the rest: not separable" in done.text) == (0, True)
    assert run("verify", "t.jsonl", "c").status == 0


NEW_KIND = """
from sepgpu.proof.problem import Problem

class Stopping(Problem, frozen=True):
    kind = option = "stopping"
    help = "Each level against the later ones."

    @classmethod
    def pose(cls, data, split, chosen):
        return [cls(split, tuple(chosen))]

    @property
    def planes(self):
        return len(self.members) - 1

    def comparisons(self, data):
        own = [(code, k + 1, 0) for k, code in enumerate(self.members[:-1])]
        return own + [(code, 0, j + 1) for k, code in enumerate(self.members) for j in range(k)]
"""
NEW_ANALYSIS = """
from msgspec import Struct
from sepgpu.engine.analyses.analysis import Analysis

class Count(int): ...

class Counting(Analysis):
    option = help = "count_lines"

    class Fields(Struct, kw_only=True):
        line_count: int | None = None

    def select(self, findings, workspace):
        return [True] * len(findings)

    def compute(self, system, finding, workspace):
        yield Count(len(system))

    def fields(self, finding, data):
        return (count := finding.section(Count)) and self.Fields(line_count=int(count))

    def describe(self, entry, setting):
        if entry.line_count:
            yield f"It has {entry.line_count} lines."
"""


@pytest.mark.slow
def test_a_kind_or_an_analysis_is_one_file_and_its_line_in_a_list(tmp_path):
    package = shutil.copytree(Path(sepgpu.__file__).parent, tmp_path / "sepgpu")
    for folder, code, line in (
        ("proof/kinds", NEW_KIND, "from .new import Stopping; KINDS += (Stopping,)"),
        ("engine/analyses", NEW_ANALYSIS, "from .new import Counting; ANALYSES += (Counting(),)"),
    ):
        (package / folder / "new.py").write_text(code)
        with (package / folder / "__init__.py").open("a") as file:
            file.write(line)
    (tmp_path / "t.csv").write_text("x,label\n0,a\n1,b\n2,c\n3,b\n")

    def python(*words):
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    saving = ["--certificates", "c", "--json", "r.json"]
    out = python("-m", "sepgpu", "check", "t.csv", "--stopping", "--count-lines", *saving)
    assert "stopping: not separable" in out
    assert "It has 7 lines." in out
    assert "1 of 1" in python("-m", "sepgpu", "verify", "t.csv", "c")
    python("-m", "sepgpu", "report", "r.json")
    assert "It has 7 lines." in (tmp_path / "r.html").read_text(encoding="utf-8")
    call = "sepgpu.check([[0], [1], [2]], [0, 1, 2], stopping=True, count_lines=True).line_count"
    assert python("-c", f"import sepgpu; print({call})") == "5\n"
