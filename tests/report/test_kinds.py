"""Softmax and later kinds of problem, tags, and row names, in documents that are made here."""

import csv
import io
import json
from pathlib import Path

import pytest

from sepgpu.report import exports, page, screen
from sepgpu.report.saved import read

TITLE = "One softmax over <b>3</b> classes"
SOFTMAX = {
    "split": None,
    "positive": None,
    "negative": None,
    "kind": "softmax",
    "title": TITLE,
    "classes": ["a", "b", "c"],
    "verdict": "not_separable",
    "referee": "infeasible",
    "seconds": 0.25,
    "certificate": None,
    "separation": "quasi",
    "separated_rows": [4, 5],
    "separating_columns": ["dose"],
    "core": {
        "size": 2,
        "rows": [1, 2],
        "labels": ["b", "a"],
        "weights": [0.5, 0.5],
        "rivals": ["a", "b"],
        "names": ["<i>Ann</i>", "Bo"],
    },
}
LATER = {name: SOFTMAX[name] for name in ("split", "positive", "negative", "certificate")}
LATER |= {"kind": "ordinal", "title": "=grade", "verdict": "separable", "referee": None}
LATER |= {"seconds": 1, "separation": "complete"}


@pytest.fixture
def content():
    return json.loads((Path(__file__).with_name("stored") / "check.json").read_text())


@pytest.fixture
def shown(tmp_path, capsys):
    """What the terminal, the page and the exports make of a document."""

    def shown(content):
        (tmp_path / "r.json").write_text(json.dumps(content))
        document = read(tmp_path / "r.json")
        screen.show(document)
        text = " ".join(capsys.readouterr().out.split())
        return text, page.render(document), exports.render(document)

    return shown


def lines(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("command", ["check", "bench"])
@pytest.mark.parametrize("alone", [True, False])
def test_a_softmax_is_a_paragraph_a_card_and_a_line(content, shown, command, alone):
    content["command"] = command
    content["problems"] = [SOFTMAX] if alone else [*content["problems"], SOFTMAX]
    text, html, files = shown(content)
    assert f"{TITLE}: quasi-complete separation. As a whole: not separable, proved" in text
    assert "own class the highest score? No." in text
    assert (
        "dose separates 2 rows from at least one other class; its coefficient is infinite" in text
    )
    assert ("Separable pairs" in text) != alone
    assert html.count('class="card problem"') == 1
    assert "<b>3</b>" not in html
    assert "Left out" not in html
    [table] = (text for name, text in files.items() if name.endswith("whole-models.csv"))
    assert lines(table)[1] == [TITLE, "softmax", "no", "0.250"]
    assert lines(files["problems.csv"])[-1][-2:] == ["softmax", TITLE]


def test_a_softmax_core_lists_rivals_and_speaks_of_no_mean(content, shown):
    text, html, _ = shown(content | {"problems": [SOFTMAX]})
    assert "row name label rival weight" in text
    assert "1 <i>Ann</i> b a 0.5" in text
    assert "same mean" not in text + html


def test_a_later_kind_needs_only_a_title(content, shown):
    text, html, files = shown(content | {"problems": [LATER]})
    assert "=grade: separable, proved exactly. Complete separation" in text
    assert "=grade: separable" in html
    assert lines(files["01-whole-models.csv"])[1][:3] == ["'=grade", "ordinal", "yes"]


@pytest.mark.slow
def test_the_card_fits_a_phone_beside_the_matrix(content, visit):
    content["problems"].append(SOFTMAX)
    tab = visit(content)
    assert f"{TITLE}: quasi-separated, not separable" in tab.inner_text(".problem h2")
    assert "<i>Ann</i>" in tab.inner_text(".problem table")
    assert tab.locator(".matrix").count() == 1
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_interruption_is_known_by_its_field_and_not_by_its_sentence(content, shown):
    stopped = {"verdict": "undecided", "reason": "of something", "core": None}
    content["problems"][0] |= stopped | {"stopped_by": "interrupted"}
    content["problems"][1] |= stopped | {"stopped_by": "time_limit"}
    text, _, _ = shown(content)
    assert "a vs b: undecided" not in text
    assert "a vs c: undecided, because of something." in text


def test_a_cut_list_says_where_the_rest_is(content, shown):
    whole, _, _ = shown(content | {"problems": [SOFTMAX]})
    longer = SOFTMAX | {"separated_rows": list(range(40)), "core": SOFTMAX["core"] | {"size": 9}}
    cut, _, _ = shown(content | {"problems": [longer]})
    for pointer in ("--json saves these lists in full", "--certificates saves them all"):
        assert (pointer in whole, pointer in cut) == (False, True)


@pytest.mark.slow
def test_names_stand_beside_row_numbers(content, shown, visit):
    entry = content["problems"][0]
    entry["core"]["names"] = entry["twins"]["groups"][0]["names"] = ["<i>Ann</i>", "Bo"]
    for side, name in zip(entry["evidence"]["sides"], ["Bo", "<i>Ann</i>"], strict=True):
        side["names"] = [name]
    text, _, _ = shown(content)
    assert '1 "<i>Ann</i>" (b) and 2 "Bo" (a)' in text
    assert "2 Bo a 0.5" in text
    assert "1 <i>Ann</i> b" in " ".join(visit(content).inner_text(".evidence table").split())


@pytest.mark.slow
@pytest.mark.parametrize("counts", [[1, 5, 4], None])
def test_tags_have_a_table_and_an_explorer(content, shown, visit, counts):
    content["data"]["tags"] = ["cat", "dog", "owl"]
    content["data"]["splits"][0]["tag_counts"] = counts
    for entry, tag in zip(content["problems"][3:], content["data"]["tags"], strict=True):
        entry["positive"] = tag
    _, _, files = shown(content)
    sizes = ["5", "1"] if counts else ["", ""]
    assert lines(files["02-one-tag-against-the-rest.csv"])[2] == ["dog", *sizes, "no"]
    tags = visit(content).locator(".explorer").last
    tags.locator("[data-at='2,-1']").click()
    assert tags.locator(".evidence h2").inner_text().endswith("owl vs the rest: separable")
    assert tags.locator(".histogram").is_visible()
