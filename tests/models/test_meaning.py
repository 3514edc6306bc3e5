"""Formulas that were once misread, their relatives, and the advice that goes with them."""

import json
import re
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sepgpu

pytestmark = pytest.mark.smoke

ROOT = Path(__file__).parents[2]
FAULTS = ROOT / "tests" / "cases" / "faults" / "formulas"


def estimates(result):
    return " ".join(c["estimate"] for c in result.coefficients)


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("file", "formula", "rows", "expected"),
    [
        ("threshold.csv", "y ~ I(dose > 0.1)", [4, 5, 6, 7], "finite +inf"),
        ("threshold.csv", "y ~ cut(dose, c(-Inf, 0.1, Inf))", [4, 5, 6, 7], "finite +inf"),
        ("threshold.csv", "y ~ pmax(dose - 0.1, 0)", [4, 5, 6, 7], "finite +inf"),
        ("threshold.csv", "y ~ I(dose == 0.2)", [4, 5], "finite +inf"),
        ("threshold.csv", "y ~ I(log1p(dose) > log1p(0.1))", [4, 5, 6, 7], "finite +inf"),
        ("threshold_false.csv", "y ~ I(dose > 0.1)", [], "finite finite"),
        ("two_columns.csv", "y ~ I(after > before)", [2, 3], "finite +inf"),
        ("two_columns.csv", "y ~ pmax(after - before, 0)", [2, 3], "finite +inf"),
        ("two_shares.csv", "p ~ x", [], "finite finite"),
        ("two_shares.csv", "factor(p) ~ x", [0, 1, 2, 3, 4, 5], "-inf +inf"),
        ("ordered.rds", "y ~ dose", [6, 7], "+inf +inf +inf"),
        ("ordered.rds", "y ~ relevel(dose, 'mid')", [6, 7], "finite finite +inf"),
        ("ordered.rds", "y ~ C(dose, Treatment)", [6, 7], "finite finite +inf"),
        ("relevel.csv", "y ~ relevel(factor(kids), ref=3)", [6, 7], "finite finite finite -inf"),
        ("relevel.csv", "y ~ relevel(factor(kids), '3')", [6, 7], "-inf +inf +inf +inf"),
        ("relevel.csv", "y ~ C(kids, Treatment(3))", [6, 7], "-inf +inf +inf +inf"),
        ("labelled.dta", "vote ~ as.numeric(educ)", [], "finite finite"),
        ("labelled.dta", "vote ~ I(educ >= 3)", [], "finite finite"),
        ("labelled.dta", "vote ~ I(educ > 'secondary')", [8, 9], "finite +inf"),
        ("labelled.dta", "vote ~ educ", [8, 9], "finite finite finite +inf"),
        ("stray.csv", "y ~ factor(cyl)", [12], "finite finite finite +inf"),
        ("stray.csv", "y ~ I(cyl == 'rotary')", [12], "finite +inf"),
        ("stray.csv", "y ~ 1 | cyl", [12], ""),
        ("poly8.csv", "y ~ poly(x, 8)", [], " ".join(["finite"] * 9)),
        ("mlogit_bar.csv", "mode ~ income", [], "finite finite finite finite"),
        ("mixed.csv", "y ~ x + rare + (1|clinic)", [3, 17], "finite finite -inf"),
        ("mixed.csv", "y ~ (1 + x || clinic) + rare - 1", [3, 17], "-inf"),
    ],
)
def test_the_answer_is_about_what_was_meant(file, formula, rows, expected):
    if not file.endswith(".csv"):
        pytest.importorskip("pyreadstat")
    result = sepgpu.check_model(FAULTS / file, formula)
    assert (result.separated_rows, estimates(result)) == (rows, expected)
    assert result.nearly_separated_rows == []
    assert sepgpu.verify(FAULTS / file, result.certificate)


DOSES = np.array([0, 0, 0.1, 0.1, 0.2, 0.2, 1 / 3, 1 / 3])
STORED = {
    "decimal": DOSES.round(2),
    "float64": DOSES,
    "float32": DOSES.astype(np.float32),
    "widened": DOSES.astype(np.float32).astype(np.float64),
    "float16": DOSES.astype(np.float16),
}


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize(
    "term",
    [
        *("I(dose > 0.1)", "I(dose >= 0.2)", "I(!(dose %in% c(0, 0.1)))", "pmax(dose - 0.1, 0)"),
        *("cut(dose, c(-1, 0.1, 1))", "pmax(dose, 0.1)", "ifelse(dose <= 0.1, 0, dose)"),
        *("I(dose > cap)", "pmax(dose - cap, 0)", "pmax(cap, dose)", "I(cap - dose < 0)"),
    ],
)
def test_a_constant_is_compared_at_the_column_s_precision(stored, term):
    table = {"dose": STORED[stored], "cap": [0.1] * 8, "y": [0, 1, 1, 0, 1, 1, 1, 1]}
    result = sepgpu.check_model(table, f"y ~ {term}", referee="off")
    assert result.separated_rows == [4, 5, 6, 7]
    assert result.coefficients[1]["estimate"] == "+inf"


@pytest.mark.parametrize("first", ["decimal", "float64", "float32"])
@pytest.mark.parametrize("second", ["decimal", "float64", "float32"])
def test_a_difference_of_two_columns_is_aliased_with_them(first, second):
    rng = np.random.default_rng(0)
    a, b = (rng.choice(STORED[stored], 60) for stored in (first, second))
    table = {"a": a, "b": b, "y": (a.round(2).astype("f4") == b.round(2).astype("f4"))}
    table["y"] = table["y"] | (rng.random(60) < 0.5)
    result = sepgpu.check_model(table, "y ~ a + b + I(a - b) + I(a - 0.1)", referee="off")
    assert estimates(result) == "finite finite finite aliased aliased"


def test_a_long_chain_of_choices_is_quick():
    table = {"k": np.arange(60) % 30, "y": np.arange(60) // 30}
    chain = "".join(f"ifelse(k == {k}, 'level {k}', " for k in range(29))
    assert len(sepgpu.check_model(table, f"y ~ {chain}'last'{')' * 29}").coefficients) == 30
    with pytest.raises(sepgpu.InputError, match="not finite"):
        sepgpu.check_model(table, f"y ~ {chain}log(-k){')' * 29}")


def test_exact_columns_are_compared_exactly():
    times = np.array([0, 0, 1, 1]) + 1_700_000_000_000_000_000
    table = {"t": times, "half": [1e6, 1e6, 1e6 + 0.5, 1e6 + 0.5], "y": [0, 1, 1, 1]}
    for term in ("I(t > 1700000000000000000)", "I(half > 1000000.49)"):
        assert sepgpu.check_model(table, f"y ~ {term}").separated_rows == [2, 3]


def test_only_an_ordered_factor_has_polynomial_contrasts():
    levels = list("edcba")
    for ordered, names in ((True, ".L .Q .C ^4"), (False, "[T.d] [T.c] [T.b] [T.a]")):
        table = {"f": pd.Categorical(levels * 2, levels, ordered), "y": [0] * 5 + [1] * 5}
        result = sepgpu.check_model(table, "y ~ f")
        assert [c["term"] for c in result.coefficients[1:]] == [f"f{n}" for n in names.split()]
        assert any("ordered=FALSE" in notice for notice in result.notices) == ordered


def test_a_polynomial_of_high_degree_separates_just_what_its_span_does():
    """The outcome changes 9 times along x, which takes a polynomial of degree 9."""
    x = np.sort(np.random.default_rng(0).normal(size=40))
    table = {"x": x, "y": np.arange(40) // 4 % 2}
    found = [sepgpu.check_model(table, f"y ~ poly(x, {k})", referee="off") for k in (8, 9)]
    assert [result.separation for result in found] == ["overlap", "complete"]


@pytest.mark.parametrize(
    ("file", "formula", "fix"),
    [
        ("mlogit_bar.csv", "mode ~ 1 | income", "Other packages mean something else by the bar"),
        ("mlogit_bar.csv", "mode ~ rural | income | female", "more than one"),
        ("mixed.csv", "y ~ rare | x", r"write \| factor\(x\)"),
        ("mixed.csv", "y ~ x | 1", "another package's model"),
        ("mixed.csv", "y ~ x + (1 | clinics)", "did you mean 'clinic'"),
        ("stray.csv", "y ~ cyl", "stray word"),
        ("stray.csv", "y ~ factor(cyl) + log(cyl)", "stray word"),
        ("relevel.csv", "y ~ relevel(factor(kids), ref=0)", "put it in quotes"),
        ("relevel.csv", "y ~ I(factor(kids) > 1)", "have no order"),
        ("relevel.csv", "y ~ I(kids > '1')", "compare it with a number"),
        ("relevel.csv", "y ~ cut(kids, c(0, 2, 3))", "row 0 is in no interval"),
        ("two_columns.csv", "y ~ max(before, after)", "use pmin, pmax"),
        ("relevel.csv", "y ~ cut(kids, seq(0, 3, 0))", "give a step"),
        ("relevel.csv", "y ~ factor(kids, levels=1:3)", "add '0'"),
        ("hurdle.csv", "I(count > 0) ~ as.numeric(habitat)", r"as.numeric\(factor\(habitat\)\)"),
    ],
)
def test_what_is_unclear_is_refused(file, formula, fix):
    with pytest.raises(sepgpu.InputError, match=fix):
        sepgpu.check_model(FAULTS / file, formula)


def test_the_words_say_how_a_bar_was_read(run):
    hurdle = FAULTS / "hurdle.csv"
    options = "--family", "poisson", "--report", "r.html"
    said = run("model", hurdle, "count ~ depth | habitat", *options).text
    for text in (said, Path("r.html").read_text()):
        assert "fixed effects for habitat" in text
    zero_part = re.search("check (.*) as a binomial", said)[1]
    assert sepgpu.check_model(hurdle, zero_part).separated_rows == [10, 11, 12, 13, 14]
    assert "bar" not in words(sepgpu.check_model(hurdle, "count ~ depth", "poisson"))


def test_the_words_say_that_only_a_mixed_model_s_fixed_part_was_checked():
    table = pd.read_csv(FAULTS / "mixed.csv")
    said = words(sepgpu.check_model(table, "y ~ x + rare + (1|clinic)"))
    assert "Only the fixed part was checked, without (1 | clinic)" in said
    assert "Firth" not in said
    assert "No separation in the fixed part" in words(sepgpu.check_model(table, "y ~ (1|clinic)"))
    table.loc[3, "clinic"] = None
    result = sepgpu.check_model(table, "y ~ rare + (1|clinic)", drop_missing=True)
    assert result.separated_rows == [17]


def test_the_advice_warns_of_columns_that_fewer_rows_would_change():
    warning = "Do not run the formula on fewer rows: that would change "
    for term in ("scale(x)", "poly(x, 2)"):
        said = words(sepgpu.check_model(FAULTS / "refit.csv", f"y ~ {term} + rare"))
        assert warning + term in said
        assert "stay the same" not in said
    said = words(sepgpu.check_model(FAULTS / "refit.csv", "y ~ log(x) + rare"))
    assert "constant or redundant: the finite estimates stay the same" in said


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare", ["rare", "I(1 - rare)"])
def test_the_manual_s_recipe_gives_the_limit_of_maximum_likelihood(rare):
    smf = pytest.importorskip("statsmodels.formula.api")
    manual = (ROOT / "docs" / "models.md").read_text("utf-8")
    recipe = re.search(r"```python\n(import numpy[^`]*statsmodels[^`]*)```", manual)[1]
    table, formula = pd.read_csv(FAULTS / "refit.csv"), f"y ~ scale(x) + {rare}"
    names = {"trial": table, "formula": formula, "result": sepgpu.check_model(table, formula)}
    exec(recipe, names)
    whole = smf.logit(formula, table).fit(disp=0)
    assert names["fit"].params["scale(x)"] == pytest.approx(whole.params["scale(x)"], rel=1e-4)
    assert names["fit"].params["scale(x)"] > 5


WIDE = "y ~ " + "*".join("abcdefghijkl")


@pytest.fixture
def wide():
    """Its twelve-way interaction takes many seconds to make."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 12)), columns=list("abcdefghijkl"))
    return table.assign(y=rng.integers(0, 2, 3000))


def test_the_time_limit_covers_making_the_design(wide, run):
    wide.to_csv("wide.csv", index=False)
    done = run("model", "wide.csv", WIDE, "--time-limit", 0.6, "--json", "r.json")
    assert (done.status, "the time limit of 0.6 s ran out" in done.text) == (1, True)
    saved = json.loads(Path("r.json").read_text())
    assert (saved["model"]["stopped_by"], saved["model"]["separation"]) == ("time_limit", None)
    assert saved["seconds"] < 3
    assert run("report", "r.json", "--report", "r.html").status == 0


@pytest.mark.parametrize("family", ["multinomial", "cumulative", "adjacent", "sequential"])
def test_an_interruption_while_the_design_is_made_is_saved(run, monkeypatch, family):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sepgpu.data.formulas.coding.design", interrupt)
    options = "--family", family, "--order", "bus,car,walk", "--json", "r.json"
    assert run("model", FAULTS / "mlogit_bar.csv", "mode ~ income", *options).status == 130
    assert json.loads(Path("r.json").read_text())["interrupted"]


def test_the_time_limit_covers_making_the_design_in_python(wide):
    result = sepgpu.check_model(wide, WIDE, time_limit=0.6)
    assert (result.separation, result.certificate) == (None, None)
    assert "while the design matrix was being made" in result.reason
    for thread in threading.enumerate():
        if thread.name == "design":
            thread.join(5)
            assert not thread.is_alive()


def test_text_with_value_labels_is_no_ordered_factor(tmp_path):
    table = pd.DataFrame({"y": [0, 1, 0, 1], "sex": list("ffmm")})
    write = pytest.importorskip("pyreadstat").write_sav
    write(table, tmp_path / "t.sav", variable_value_labels={"sex": {"f": "woman", "m": "man"}})
    assert sepgpu.check_model(tmp_path / "t.sav", "y ~ sex").coefficients[1]["term"] == "sex[T.man]"


def test_earlier_certificates_of_models_with_dropped_rows(run):
    """Their polynomials span the same as today's. Their knots came from too few rows."""
    folder = ROOT / "tests" / "models" / "stored" / "gaps"
    assert run("verify", folder / "table.csv", folder / "poly.json").status == 0
    done = run("verify", folder / "table.csv", folder / "bs.json")
    assert (done.status, "Run the model again" in done.text) == (1, True)


def test_earlier_results_of_a_misreading_ask_for_a_new_run(run):
    run("report", ROOT / "tests/models/stored/misread_results.json", "--report", "old.html")
    assert "changed for proportions with two values" in Path("old.html").read_text()
    run("model", FAULTS / "threshold.csv", "y ~ I(dose > 0.1)", "--json", "new.json")
    run("report", "new.json", "--report", "new.html")
    assert "earlier release" not in Path("new.html").read_text()


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("base", ["+inf", "-inf", "-inf"]),
        ("sum", ["+inf", "-inf", "-inf"]),
        ("named", ["+inf", "finite", "+inf"]),
        ("ordinal", ["finite", "finite", "+inf"]),
        ("factor(base)", ["finite", "finite", "+inf"]),
    ],
)
def test_an_r_factor_keeps_its_stored_contrasts(column, expected):
    """The last of three levels has one outcome. R's `glm` runs away in the same directions."""
    source = Path(__file__).parents[1] / "cases/faults/formulas/contrasts.rds"
    result = sepgpu.check_model(source, f"y ~ {column}")
    assert [c["estimate"] for c in result.coefficients] == expected
