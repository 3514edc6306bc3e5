import json
from pathlib import Path

import pytest

TRIAL = "dose,site,ill\n1,a,0\n2,a,1\n3,a,0\n4,a,1\n2,b,1\n3,b,1\n2,a,0\n"


def saved(name="r.json"):
    return json.loads(Path(name).read_text())


def test_a_no_shows_its_rows_and_does_not_read_as_safe(run):
    Path("t.csv").write_text(TRIAL)
    done = run("check", "t.csv", "--label", "ill", "--no-explain", "--json", "r.json")
    assert done.status == 0
    assert "Identical rows carry different labels: 1 (1) and 6 (0)." in done.text
    assert "does not mean that logistic regression is safe" in done.text
    assert "one-hot" in done.err
    (problem,) = saved()["problems"]
    assert (problem["split"], problem["positive"], problem["negative"]) == (None, "1", "0")
    assert problem["core"]["weights"] == sorted(problem["core"]["weights"], reverse=True)


def test_a_small_table_is_explained_unasked_and_leads_with_the_finding(run):
    Path("t.csv").write_text(TRIAL)
    text = run("check", "t.csv").text
    assert text.index("quasi-complete separation") < text.index("not separable")
    assert "Separated rows: 4 and 5." in text


def test_an_explanation_among_many_classes_speaks_of_two_alone(run):
    Path("t.csv").write_text(TRIAL + "7,a,2\n1,b,2\n")
    text = run("check", "t.csv", "--explain").text
    assert "infinite in a logistic regression of these two classes alone" in text
    assert "`sepgpu model`" in text
    assert "its logistic coefficient is infinite" not in text


def test_row_names_stand_beside_row_numbers(run):
    names = ["", *(f"p{k}" for k in range(7))]
    rows = zip(names, TRIAL.splitlines(), strict=True)
    Path("t.csv").write_text("".join(f"{name},{row}\n" for name, row in rows))
    text = run("check", "t.csv").text
    assert 'Separated rows: 4 "p4" and 5 "p5".' in text
    assert '1 "p1" (1) and 6 "p6" (0)' in text


def test_explain_speaks_of_columns_and_verify_checks_it(run):
    Path("t.csv").write_text(TRIAL)
    done = run("check", "t.csv", "--explain", "--json", "r.json", "--certificates", "c")
    assert "separates 2 rows; its logistic coefficient is infinite" in done.text
    (problem,) = saved()["problems"]
    assert (problem["separation"], problem["separated_rows"]) == ("quasi", [4, 5])
    path = Path("c", problem["certificate"])
    assert run("verify", "t.csv", path).status == 0
    path.write_text(json.dumps(saved(path) | {"separated_rows": [4]}))
    refused = run("verify", "t.csv", path)
    assert (refused.status, "REFUSED" in refused.out) == (1, True)


def test_verify_reads_the_source_as_check_did(run):
    Path("t.csv").write_text(TRIAL)
    run("check", "t.csv", "--label", "site", "--drop", "dose", "--certificates", "c")
    done = run("verify", "t.csv", "c")
    assert (done.status, "as read with --label site --drop dose" in done.out) == (0, True)
    odd = saved("c/b-a.json")
    odd["data"]["reading"] = {"columns": [None, {}]}
    Path("odd.json").write_text(json.dumps(odd))
    assert run("verify", "t.csv", "odd.json").status == 1
    Path("t.csv").write_text(TRIAL + "9,b,0\n")
    assert "other data" in run("verify", "t.csv", "c").out
    Path("broken.json").write_text("{")
    assert run("verify", "t.csv", "broken.json").status == 1
    assert run("verify", "t.csv", "absent.json").status == 2


def test_labels_stay_text(run):
    labels = ["../x", "[red]", "=1+1", "rest", "A", "a", "\x1b[2J", "é" * 300]
    rows = "".join(f"{k}.5,{k * k},{label}\n" for k, label in enumerate(labels))
    Path("t.csv").write_text("u,v,label\n" + rows)
    done = run("check", "t.csv", "--all-pairs", "--one-vs-rest", "--certificates", "c")
    assert "[red]" in done.out
    assert "\x1b" not in done.out
    assert max(map(len, done.out.splitlines())) <= 80
    assert len({path.name.casefold() for path in Path("c").iterdir()}) == 28 + 8
    assert sorted(path.name for path in Path().iterdir()) == ["c", "t.csv"]
    assert run("verify", "t.csv", "c").status == 0


def test_a_run_resumes_from_the_certificates_that_verify(run):
    Path("t.csv").write_text("x,label\n0,a\n1,b\n2,c\n3,b\n")
    run("check", "t.csv", "--certificates", "c")
    Path("c/a-b.json").unlink()
    Path("c/a-c.json").write_text(json.dumps(saved("c/a-c.json") | {"w": ["0"]}))
    done = run("check", "t.csv", "--certificates", "c", "--json", "r.json", "--time-limit", 0)
    assert (done.status, "Resuming: 1 of 3" in done.err) == (1, True)
    assert [p["verdict"] for p in saved()["problems"]] == ["undecided"] * 2 + ["not_separable"]
    assert run("check", "t.csv", "--certificates", "c").status == 0
    assert run("verify", "t.csv", "c").status == 0


def test_numbers_that_float64_merges_are_pointed_out(run):
    Path("t.csv").write_text("t,y\n1700000000.000000001,0\n1700000000.000000002,1\n")
    assert "are read as equal" in run("check", "t.csv").err


def test_a_header_of_three_numbers_is_no_row(run):
    Path("t.csv").write_text("0,1,2\n5,6,0\n7,8,1\n")
    assert "2 rows, 2 columns, 2 classes" in run("check", "t.csv").out


def test_max_margin(run):
    Path("t.csv").write_text("x,label\n0,a\n1,a\n4,b\n9,b\n")
    assert "Support rows: 1 and 2" in run("check", "t.csv", "--max-margin", "--json", "r.json").text
    margin = saved()["problems"][0]["max_margin"]
    assert 1.5 - 1e-12 < margin["lower"] <= 1.5 <= margin["upper"] < 1.5 + 1e-12
    assert (margin["w"], margin["b"]) == ([1.0], pytest.approx(-2.5))


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", [], "empty"),
        ("x,label\n1,a\n2,a\n", [], "one class"),
        ("x,label\n1,a\n,b\n", [], "--drop-missing"),
        ("x,label\n<5,a\n<5,a\n>9,b\n7,b\n", [], "stray word"),
        ('x,labels\n1,"[1, 2]"\n2,"[2, 1]"\n', [], "one list of tags"),
        (",x\n0,a\n1,b\n2,a\n", [], "no column is left"),
        (TRIAL, ["--label", "sick"], "no column 'sick'"),
        (TRIAL, ["--json", "t.csv"], "also uses that file"),
        (TRIAL, ["--json", "."], "a folder"),
        (TRIAL, ["--certificates", "t.csv"], "also uses that file"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(run, content, arguments, message):
    Path("t.csv").write_text(content)
    done = run("check", "t.csv", *arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err.splitlines()[-1]
    assert Path("t.csv").read_text() == content
