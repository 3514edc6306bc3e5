"""`sepgpu model`, its outputs, its certificates, and the files of other statistical packages."""

import json
from pathlib import Path

import pandas as pd
import pytest

import sepgpu
from sepgpu.models import signs

pytestmark = pytest.mark.smoke

FAULTS = Path(__file__).parents[1] / "cases" / "faults"
TRIAL = """y,dose,site,note
0,1.50,a,=1+1
1,1.50,a,
0,2,b,x
1,3,b,x
1,2,<b>,x
0,4,b,x
"""


@pytest.fixture
def model(run):
    Path("trial.csv").write_text(TRIAL)
    return lambda *more: run("model", "trial.csv", "y ~ dose + relevel(site, 'a')", *more)


def test_the_finding_comes_first_and_every_output_agrees(model, run):
    done = model("--json", "r.json", "--report", "r.html", "--tag", "t.csv", "--certificates", "c")
    assert done.status == 0
    assert done.text.startswith(
        "Quasi-complete separation, in 1 of 6 rows: relevel(site, 'a')[T.<b>]"
    )
    assert done.text.index("+∞") < done.text.index("Separated rows") < done.text.index("Firth")
    found = json.loads(Path("r.json").read_text())["model"]
    assert (found["separation"], found["separated_rows"]) == ("quasi", [4])
    assert Path("c", found["certificate"]).is_file()
    assert pd.read_csv("t.csv").separated.tolist() == [False] * 4 + [True, False]
    assert Path("t.csv").read_text().splitlines()[2] == "1,1.50,a,,False"
    page = Path("r.html").read_text()
    assert "T.&lt;b&gt;" in page
    assert "T.<b>" not in page + sepgpu.check_model("trial.csv", found["formula"])._repr_html_()
    assert run("report", "r.json", "--report", "again.html", "--tables", "tables").status == 0
    assert Path("again.html").read_text() == page
    assert "1 separated row (quasi)" in run("verify", "trial.csv", "c").text
    assert "Resuming" in model("--certificates", "c").err


def test_require_overlap(model, run):
    assert model("--require-overlap").status == 3
    assert run("model", "trial.csv", "y ~ dose", "--require-overlap").status == 0
    assert model("--require-overlap", "--time-limit", 0).status == 1
    rounded = FAULTS / "standardised.csv"
    done = run("model", rounded, "y ~ .", "--require-overlap", "--tag", "t.parquet")
    assert done.status == 3
    assert "but for rounding" in done.text
    assert "finite" not in done.text
    tagged = pd.read_parquet("t.parquet")
    assert (tagged.separated.sum(), tagged.nearly_separated.sum()) == (0, 8)
    assert tagged.before.dtype == float


def test_every_row_shown_has_its_name(run):
    table = pd.read_csv(FAULTS / "standardised.csv", dtype=str)
    table = pd.concat([table] * 3, ignore_index=True)
    table.assign(who=[f"p{k}" for k in table.index]).to_csv("named.csv", index=False)
    done = run("model", "named.csv", "y ~ .", "--id", "who", "--report", "r.html")
    assert '0 "p0", 1 "p1"' in done.text
    assert "and 9 more. --tag marks them all." in done.text
    last = 2 * len(table) // 3 + 7
    assert f"{last} &#34;p{last}&#34;" in Path("r.html").read_text()


def test_nothing_is_called_finite_beside_nearly_separated_rows():
    table = pd.read_csv(FAULTS / "standardised.csv")
    table["rare"] = table.index == len(table) - 1
    result = sepgpu.check_model(table, "y ~ .")
    assert result.separated_rows
    assert result.nearly_separated_rows
    assert "finite estimates stay" not in str(result)
    assert "and the nearly separated ones" in str(result)


def test_the_advice_suits_the_model():
    table = {"y": list("abcabcab"), "g": list("qqqrrrpp")}
    said = str(sepgpu.check_model(table, "y ~ g"))
    assert "Next, choose another reference" in said
    assert "interaction" not in said
    said = str(sepgpu.check_model(table, "y ~ 1 | g", "cumulative", order=list("abc")))
    assert "the fixed effects take its place" in said


@pytest.mark.parametrize(
    "more", [("--tag", "trial.csv"), ("--tag", "a.csv", "--json", "a.csv"), ("--tag", "a.xyz")]
)
def test_a_bad_place_for_the_tags_is_refused(model, more):
    assert model(*more).status == 2
    assert Path("trial.csv").read_text() == TRIAL


def test_an_interruption_keeps_the_proved_rows(model, run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(signs, "possible", interrupt)
    assert model("--json", "r.json", "--certificates", "c").status == 130
    found = json.loads(Path("r.json").read_text())["model"]
    assert found["separated_rows"] == [4]
    assert [c["estimate"] for c in found["coefficients"]].count("undecided") == 1
    assert run("verify", "trial.csv", "c").status == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c.update(separated_rows=[3]),
        lambda c: c.update(separation="complete"),
        lambda c: c.update(not_finite=[]),
        lambda c: c.update(aliased=c["not_finite"]),
        lambda c: c.update(coefficients=[]),
        lambda c: c.update(format=2),
        lambda c: c["model"].update(formula="y ~ dose"),
        lambda c: c["model"].update(formula="y ~ open('ran', 'w')"),
        lambda c: c["model"].update(family="poisson"),
        lambda c: c["model"].update(order=["1", "0"]),
        lambda c: c["constraints"].update(cancelling=["1"] * 5),
        lambda c: [c["constraints"].pop(k) for k in ("separation", "separated_rows", "separating")],
    ],
)
def test_a_changed_certificate_is_refused(model, run, change):
    certificate = sepgpu.check_model("trial.csv", "y ~ dose + site", "binomial").certificate
    change(certificate)
    Path("c.json").write_text(json.dumps(certificate))
    done = run("verify", "trial.csv", "c.json")
    assert (done.status, "REFUSED" in done.out) == (1, True)
    assert not sepgpu.verify(pd.read_csv("trial.csv"), "c.json")
    assert not Path("ran").exists()


def test_stored_results_and_certificates_keep_opening(run):
    stored = Path(__file__).with_name("stored")
    done = run("verify", stored / "table.csv", stored / "certificates")
    assert (done.status, "3 of 3 certificates verified" in done.text) == (0, True)
    assert run("report", stored / "results.json", "--report", "page.html").status == 0


CODED = pd.DataFrame({"pain": [1.0, 2, 3, 1, 2, 3, 3], "arm": [1.0, 1, 1, 2, 2, 2, 3]})
LABELS = {"pain": {1: "none", 2: "mild", 3: "bad"}, "arm": {1: "placebo", 2: "low", 3: "high"}}
ESTIMATES = {"none|mild": "finite", "mild|bad": "finite", "arm[T.low]": "finite"}
ESTIMATES["arm[T.high]"] = "+inf"


@pytest.mark.parametrize("suffix", ["dta", "sav", "rds", "rda"])
def test_value_labels_and_their_order_are_kept(tmp_path, suffix):
    path = tmp_path / f"trial.{suffix}"
    if suffix in ("dta", "sav"):
        write = getattr(pytest.importorskip("pyreadstat"), f"write_{suffix}")
        write(CODED, path, variable_value_labels=LABELS)
    else:
        frame = pd.DataFrame(
            {k: pd.Categorical(CODED[k].map(v), list(v.values())) for k, v in LABELS.items()}
        )
        write = getattr(pytest.importorskip("rdata"), f"write_{suffix}")
        write(path, frame if suffix == "rds" else {"trial": frame})
    result = sepgpu.check_model(path, "pain ~ arm", "cumulative")
    assert {c["term"]: c["estimate"] for c in result.coefficients} == ESTIMATES
    assert sepgpu.load(path, label="pain").classes == ("bad", "mild", "none")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(sepgpu.InputError, match="damaged"):
        sepgpu.check_model(path, "pain ~ arm")


def test_a_sas_transport_file(tmp_path):
    pytest.importorskip("pyreadstat").write_xport(CODED, tmp_path / "trial.xpt")
    result = sepgpu.check_model(tmp_path / "trial.xpt", "pain ~ C(arm)", "cumulative")
    assert result.separated_rows == [6]
