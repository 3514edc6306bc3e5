"""What the data's rounding decides shows in every field."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import PCA

import sepgpu
from sepgpu.engine.analyses import rounding

FAULTS = Path(__file__).parents[1] / "cases" / "faults"


def expanded(kind, rows=60, columns=50, gap=0.0):
    """A linear map of 4 columns, in which the classes overlap unless there is a `gap`."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 2
    narrow = rng.normal(size=(rows, 4))
    narrow[:, 0] = np.where(gap, (2 * y - 1) * (gap + np.abs(narrow[:, 0])), narrow[:, 0])
    X = narrow @ rng.normal(size=(4, columns))
    if kind == "sparse":
        return csr_array(X.astype(np.float32)), y
    if kind.startswith("%"):
        return np.array([[float(kind % value) for value in row] for row in X]), y
    return X.astype(kind), y


KINDS = ["float32", "float64", "float16", "%.8g", "sparse"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_linear_map_separates_nothing_new(kind):
    result = sepgpu.check(*expanded(kind))
    assert (result.verdict, result.only_by_rounding) == ("separable", True)
    assert "only by rounding" in repr(result)


@pytest.mark.parametrize("width", [0, 2048], ids=["conjugate gradients", "factors"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_real_gap_is_found_whichever_plane_came_first(kind, width, monkeypatch):
    monkeypatch.setattr(rounding, "DENSE_WIDTH", width)
    X, y = expanded(kind, gap=0.05)
    assert sepgpu.check(X, y).only_by_rounding is False
    # With the labels of the same rows first learnt from the noise, the search must find another.
    real = rounding._clear
    first = sepgpu.check(X, np.arange(len(y)) % 3 == 0).finding.evidence.weights
    monkeypatch.setattr(rounding, "_clear", lambda system, _, *rest: real(system, first, *rest))
    monkeypatch.setattr(rounding.Rounding, "select", lambda _, findings, __: [True] * len(findings))
    assert sepgpu.check(X, y).only_by_rounding is False


def test_typed_decimals_are_no_computation_s_rounding():
    result = sepgpu.check(*expanded("%.2f"))
    assert result.only_by_rounding is False
    assert "more digits could undo it" in result.notes[0]
    assert sepgpu.check([[0], [1], [0]], [0, 1, 1]).only_by_rounding is None


def test_the_tables_and_the_json_say_so(run):
    source = FAULTS / "labels/lowrank_layers.npz"
    done = run("check", source, "--array=expanded", "--softmax", "--all-pairs", "--json=r.json")
    problems = json.loads(Path("r.json").read_text())["problems"]
    assert [(p["verdict"], p["only_by_rounding"]) for p in problems] == [("separable", True)] * 7
    assert "6 separable (6 of them only by rounding)" in done.text
    assert " yes " not in done.text
    assert "highest score? Only by rounding." in done.text
    run("report", "r.json", "--report", "r.html", "--tables", "tables")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "of those only by rounding" in page
    assert ": separable only by rounding</h2>" in page
    assert '"rrrrrr"' in page  # the explorer's letter for each pair
    head, *lines = Path("tables/problems.csv").read_text().splitlines()
    assert head.endswith('"only_by_rounding"')
    assert [line.rpartition(",")[2] for line in lines] == ["True"] * 7


def test_probe_leaves_such_a_yes_out(run):
    done = run("probe", FAULTS / "labels/lowrank_layers.npz", "--json=r.json")
    found = {probe["name"]: probe for probe in json.loads(Path("r.json").read_text())["results"]}
    fields = ["separable_pairs", "shuffled_separable_pairs", "rounding_pairs", "softmax", "margin"]
    assert [found["expanded"][field] for field in fields] == [0, 0, 6, "only_by_rounding", None]
    assert [found["bottleneck"][field] for field in fields] == [0, 0, 0, "not_separable", None]
    assert (done.status, "only the rounding" in done.text) == (0, True)


def estimates(result):
    return {c["term"]: c["estimate"] for c in result.coefficients}


def standardised(rows):
    """Only the first twelve rows break e = a - b, and all have one label."""
    rng = np.random.default_rng(1)
    X, y = rng.normal(20, 4, (rows, 5)).round(2), rng.random(rows) < 0.4
    X[:, 4] = X[:, 0] - X[:, 1]
    X[:12, 4] -= 2
    y[:12] = False
    X = X.astype("float32")
    return pd.DataFrame((X - X.mean(0)) / X.std(0), columns=list("abcde")).assign(y=y)


@pytest.mark.parametrize("rows", [100, 3000, 30_000, 40_000])
def test_the_same_coefficients_are_in_doubt_at_every_size(rows):
    result = sepgpu.check_model(standardised(rows), "y ~ .")
    assert (result.separation, result.nearly_separated_rows) == ("overlap", list(range(12)))
    doubtful = dict.fromkeys(["Intercept", "a", "b", "e"], "in_doubt")
    assert estimates(result) == doubtful | {"c": "finite", "d": "finite"}


@pytest.mark.parametrize(
    "rest", ["c + I(2 * c)", "scale(c) + factor(g)", "c | g", "c + I(c + d) + d | g"]
)
def test_aliases_and_fixed_effects_change_no_doubt(rest):
    frame = standardised(2000).assign(g=np.arange(2000) % 50)
    result = sepgpu.check_model(frame, f"y ~ a + b + scale(e) + {rest}")
    assert result.nearly_separated_rows == list(range(12))
    doubtful = {term for term, estimate in estimates(result).items() if estimate == "in_doubt"}
    assert doubtful - {"Intercept"} == {"a", "b", "scale(e)"}


def test_a_total_in_float32(run):
    formula = "y ~ wage + other + total"
    done = run("model", FAULTS / "formulas/float.dta", formula, "--family=poisson", "--json=r.json")
    model = json.loads(Path("r.json").read_text())["model"]
    assert model["nearly_separated_rows"] == [0, 1, 2, 3]
    assert [c["estimate"] for c in model["coefficients"]] == ["finite", *["in_doubt"] * 3]
    assert "wage in doubt" in done.text


@pytest.mark.parametrize(
    "terms",
    [
        "I(wage / total) + I(other / total)",
        "I(total - wage - other)",
        "sqrt(total) + sqrt(wage + other)",
        "log(total) + log(wage + other)",
        "I(wage / 1000) + I(other / 1000) + I(total / 1000)",
    ],
)
def test_a_formula_hides_none_of_the_data_s_rounding(terms):
    result = sepgpu.check_model(FAULTS / "formulas/float.dta", f"y ~ {terms}", "poisson")
    assert result.nearly_separated_rows == [0, 1, 2, 3]
    assert set(list(estimates(result).values())[1:]) == {"in_doubt"}


def test_a_model_that_only_rounding_separates_says_so():
    X, y = expanded("float32", 20, 18)
    result = sepgpu.check_model(pd.DataFrame(X).add_prefix("x").assign(y=y), "y ~ .")
    assert (result.separation, result.only_by_rounding) == ("complete", True)
    assert "only by rounding" in str(result)
    assert "Firth" not in str(result)


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_principal_components_past_the_rank_are_rounding(kind):
    X, y = expanded(kind)
    assert sepgpu.check(PCA(svd_solver="full").fit_transform(X), y).only_by_rounding is True


def test_long_typed_numbers_and_unlike_units_are_no_rounding():
    days = np.array([[2459000.10, 2459000.35, 2459000.62, 2459001.75, 2459001.91, 2459002.24]]).T
    assert sepgpu.check(days, [0, 0, 0, 1, 1, 1]).only_by_rounding is False
    sixteenths = 100 + np.arange(40)[:, None] / 16
    assert sepgpu.check(sixteenths, np.arange(40) > 20).only_by_rounding is False
    X = (np.random.default_rng(0).lognormal(size=(60, 5)) * [1e9, 1, 1, 1, 1]).astype(np.float32)
    assert sepgpu.check(X, X[:, 1] > X[:, 2]).only_by_rounding is False
