"""Saved results that may rest on a reading which has since changed."""

from pathlib import Path

import pytest

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("durations", "durations"), ("sheet_times", "workbook"), ("text_times", "as categories")],
)
def test_they_say_what_has_changed(run, name, cause):
    done = run("report", STORED / f"{name}.json", "--report", "r.html")
    assert done.status == 0
    for text in (" ".join(done.err.split()), Path("r.html").read_text(encoding="utf-8")):
        assert cause in text
        assert "run the check again" in text


def test_others_get_no_notice(run):
    Path("t.csv").write_text("t,y\n" + "09:30,0\n10:30,1\n" * 2)
    assert run("check", "t.csv", "--categorical", "t", "--json", "new.json").status == 0
    for results in ("new.json", STORED / "check.json"):
        done = run("report", results, "--report", "r.html")
        assert done.status == 0
        assert "earlier release" not in done.err + Path("r.html").read_text(encoding="utf-8")
